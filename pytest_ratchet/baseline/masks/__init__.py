"""What is left out of a comparison, and on what evidence."""
