"""What one run of a test showed, as it is handed over."""

import math
import numbers
from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal
from types import MappingProxyType
from typing import Any, NamedTuple

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.trace.canonical import Json, canonical
from pytest_ratchet.trace.model import MemoryWrite, Trace
from pytest_ratchet.trace.secrets import Redactor

_NOTHING: Mapping[str, Any] = MappingProxyType({})


class Observation(NamedTuple):
    """A test's traces, values and metrics. Nothing in it is masked or redacted yet."""

    traces: Sequence[Trace] = ()
    values: Mapping[str, Json] = _NOTHING
    """Canonical, by name."""
    metrics: Mapping[str, tuple[float, str]] = _NOTHING
    """As :func:`metric` gives them, by name."""
    memory: Sequence[MemoryWrite] = ()
    """The entries written outside any run."""
    started: float = 0.0
    ended: float = 0.0
    """The test's running time, in seconds since the epoch."""
    temp: Sequence[str] = ()
    """The folders that hold tests' temporary folders."""
    objects: Mapping[str, Any] = _NOTHING
    """The objects that ``values`` were made from, for masks that go by type."""
    fresh: Collection[str] = ()
    """The ids that the test's cassette knows to be new in every run."""
    secrets: Collection[str] = ()
    """Those that are known from elsewhere, as a variable that the test set for a while is."""

    def redactor(self) -> Redactor:
        """What hides every secret that the test has met."""
        redactor = Redactor(self.secrets)
        for trace in self.traces:
            redactor.learn_trace(trace)
        redactor.learn([*(entry.content for entry in self.memory), dict(self.values)])
        return redactor


def metric(value: Any, better: str) -> tuple[float, str]:
    """Check a metric, and pair its value with its direction."""
    if better not in ("higher", "lower"):
        raise RatchetError(f'better={better!r} cannot be used: better is "higher" or "lower"')
    if isinstance(value, bool) or not isinstance(value, numbers.Real | Decimal):
        raise RatchetError(f"a metric is a number, and this is a {type(value).__name__}")
    if not math.isfinite(value):
        raise RatchetError(f"a metric is a finite number, and this is {value}")
    return steady(float(value)), better


def steady(number: float) -> Json:
    """A measurement without the last digits, which depend on the order that it was summed in."""
    return canonical(number if float(number).is_integer() else float(f"{number:.12g}"))
