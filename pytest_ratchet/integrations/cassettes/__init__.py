"""Recorded models: a test's HTTP exchanges, kept without secrets and replayed offline."""
