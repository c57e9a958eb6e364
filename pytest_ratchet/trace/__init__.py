"""Traces, and the canonical values that they are made of. Only the standard library is imported."""

from pytest_ratchet.trace.model import (
    Category,
    Effect,
    Event,
    MemoryWrite,
    Note,
    Step,
    StepError,
    Trace,
    Usage,
)

__all__ = [
    "Category",
    "Effect",
    "Event",
    "MemoryWrite",
    "Note",
    "Step",
    "StepError",
    "Trace",
    "Usage",
]
