"""One module for each framework or service, each behind an extra."""
