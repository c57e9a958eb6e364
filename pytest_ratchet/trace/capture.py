"""Where the runtime meets a marked test, without either importing the other."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

from pytest_ratchet.trace.canonical import Json
from pytest_ratchet.trace.model import MemoryWrite, Trace


@dataclass(slots=True)
class Capture:
    """What the runtime hands to the marked test that is running, and what it takes from it."""

    real_store: bool = False
    runs: list[Callable[[], Trace]] = field(default_factory=list)
    """Each run's trace so far, in the order that the runs were opened or observed."""
    shared: list[tuple[str, str, Json]] = field(default_factory=list)
    """Things locked once for all tests, as (kind, name, description). Repeats are allowed."""
    memory: list[MemoryWrite] = field(default_factory=list)
    """Memory entries written outside any run."""
    violations: list[str] = field(default_factory=list)
    """Failures outside any run that the code under test may have swallowed."""
    faults: dict[str, list[Any]] = field(default_factory=dict)
    """For each tool, the exceptions or categories that its next attempts fail with."""
    stores: dict[str, Any] = field(default_factory=dict)
    """The throwaway that stands for each store address."""
    on_direct_write: Callable[[str], None] | None = None
    """Told the name of each write tool that is called as a plain function."""
    cleanup: ExitStack = field(default_factory=ExitStack)
    """Closed when the test is over."""


# A context variable would lose the test in threads and go stale under a shared event loop.
current: Capture | None = None
