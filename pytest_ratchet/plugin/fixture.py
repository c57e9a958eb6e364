"""What the ``ratchet`` fixture gives a test."""

import functools
import warnings
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import Any, Literal, ParamSpec, TypeVar

import pytest

from pytest_ratchet.baseline.observation import metric
from pytest_ratchet.baseline.settings import Settings
from pytest_ratchet.errors import RatchetError
from pytest_ratchet.plugin.places import place_of
from pytest_ratchet.plugin.recording import RECORDING, Recording
from pytest_ratchet.trace.canonical import canonical
from pytest_ratchet.trace.model import Category, Trace

P = ParamSpec("P")
T = TypeVar("T")


def _brief(method: Callable[P, T]) -> Callable[P, T]:
    """End a misuse's traceback at the test's own line."""

    @functools.wraps(method)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        __tracebackhide__ = True
        try:
            return method(*args, **kwargs)
        except RatchetError as error:
            raise error.with_traceback(None) from error.__cause__

    return call


class Ratchet:
    """Adds to what a marked test locks, and puts an agent under strain."""

    def __init__(self, item: pytest.Item) -> None:
        self._item = item
        self._marked = RECORDING in self._item.stash
        self._recording = self._item.stash[RECORDING] if self._marked else Recording(Settings())
        if not self._marked:
            self._recording.resume()
            item.addfinalizer(self._recording.close)

    @_brief
    def observe(
        self,
        trace: Trace | Iterable[Any],
        *,
        reads: Collection[str] = (),
        failed: Callable[[str], bool] | None = None,
        task: str | None = None,
    ) -> Trace:
        """Lock a run that did not go through a harness: a trace, or a list of chat messages.

        *reads* and *failed* are those of :meth:`Trace.from_messages`. *task* names the run.
        """
        if not isinstance(trace, Trace):
            trace = Trace.from_messages(trace, reads, failed)
        elif reads or failed:
            raise RatchetError("reads= and failed= are for messages, and this is already a Trace")
        trace.require_whole()
        named = trace if task is None else replace(trace, task=task)
        if self._lockable("observe"):
            self._recording.runs.append(lambda: named)
        return named

    @_brief
    def lock(self, name: str, value: object) -> None:
        """Lock any value, as it is now."""
        if self._lockable("lock"):
            _check_name(name, self._recording.values, "value")
            if isinstance(value, Trace):
                raise RatchetError("a Trace is locked with ratchet.observe(trace)")
            self._recording.values[name] = canonical(value, name)
            self._recording.objects[name] = value

    @_brief
    def metric(
        self, name: str, value: float, better: Literal["higher", "lower"] = "higher"
    ) -> None:
        """Lock a number that may only get better."""
        if self._lockable("metric"):
            _check_name(name, self._recording.metrics, "metric")
            self._recording.metrics[name] = metric(value, better)

    @_brief
    def inject(
        self, tool: Any, error: BaseException | type[BaseException] | str, times: int = 1
    ) -> None:
        """Make the next attempts of a tool fail, in place of running its body.

        *tool* is a tool or its name. *error* is an exception, its class, or a category.
        """
        name = getattr(tool, "name", tool)
        if not isinstance(name, str):
            raise RatchetError(f"inject takes a tool or its name, not a {type(tool).__name__}")
        if type(times) is not int or not 1 <= times <= 1_000_000:
            raise RatchetError(f"times={times!r} cannot be used: it is from 1 to 1,000,000")
        self._recording.faults.setdefault(name, []).extend([_fault(error)] * times)

    @_brief
    def fuzz(self, tool: Any, **options: Any) -> None:
        """Try a tool with valid, messy and invalid arguments, and keep a failure as a case."""
        __tracebackhide__ = True
        from pytest_ratchet.integrations.fuzz import fuzz

        fuzz(tool, cases=place_of(self._item).folder / "fuzz", **options)

    @_brief
    def crash_test(self, agent: Any, harness: Any = None, **options: Any) -> Any:
        """Interrupt an agent at every commit point, and fail if resuming it goes wrong.

        *harness* is for an agent that takes a run. It defaults to the test's ``harness`` fixture.
        """
        __tracebackhide__ = True
        from pytest_ratchet.harness.crash import crash_test

        own = getattr(self._item, "funcargs", {}).get("harness")
        return crash_test(agent, own if harness is None else harness, **options)

    def _lockable(self, method: str) -> bool:
        if not self._marked:
            raise RatchetError(f"ratchet.{method} locks nothing without @pytest.mark.ratchet")
        if generated := self._recording.runs.generated:
            text = (
                f"ratchet.{method} locks nothing under @given, whose inputs vary. Assert instead."
            )
            warnings.warn(text, pytest.PytestWarning, stacklevel=4)
        return not generated


def hand_over(item: Any) -> None:
    """Give a marked test its ``ratchet`` directly, unless it has a fixture of its own by that name.

    pytest's way to the same object costs a sixth of all that a marked test does.
    """
    known = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})
    if (found := known.get("ratchet")) and found[-1].func.__module__ == __package__:
        item.funcargs["ratchet"] = Ratchet(item)


def _check_name(name: object, used: Collection[str], noun: str) -> None:
    if not isinstance(name, str) or not name.strip():
        raise RatchetError(f"a {noun}'s name comes first, and is text that is not empty")
    if name in used:
        raise RatchetError(
            f"this test already has a {noun} named {name!r}. Give each its own name."
        )


def _fault(error: Any) -> Any:
    if issubclass(error if isinstance(error, type) else type(error), BaseException):
        return error
    if error not in list(Category):
        raise RatchetError(f"inject takes an exception or one of {', '.join(Category)}: {error!r}")
    return Category(error)
