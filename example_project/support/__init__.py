"""A support agent for a small shop. Its model is scripted, so it needs no API key."""
