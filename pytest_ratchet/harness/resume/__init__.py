"""Resuming a run: reading its journal, and answering calls from it."""
