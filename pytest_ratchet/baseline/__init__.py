"""Locks, the files that hold them, and the gate."""
