"""Anchored memory."""
