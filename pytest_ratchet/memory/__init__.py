"""An agent's memory: for each key, a chain of entries that say why they were written."""

from pytest_ratchet.memory.causes import Cause
from pytest_ratchet.memory.entries import AnchorMismatch, MemoryEntry
from pytest_ratchet.memory.memory import Memory

__all__ = ["AnchorMismatch", "Cause", "Memory", "MemoryEntry"]
