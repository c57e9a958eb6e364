"""Locks, and what counts as losing one. Nothing here imports pytest or the runtime."""

from pytest_ratchet.baseline.comparing import compare
from pytest_ratchet.baseline.model import Baseline, Change, Lock, Verdict

__all__ = ["Baseline", "Change", "Lock", "Verdict", "compare"]
