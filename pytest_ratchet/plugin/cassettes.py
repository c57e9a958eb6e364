"""Recorded models, for tests with ``cassette=True``. The rest is imported once there is one."""

import os
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_ratchet.baseline.files import FOLDER, file_name
from pytest_ratchet.baseline.settings import Settings
from pytest_ratchet.errors import RatchetError
from pytest_ratchet.plugin.recording import Recording

if TYPE_CHECKING:
    from pytest_ratchet.integrations.cassettes.tapes import Heard
    from pytest_ratchet.plugin.takes import Takes

_USUAL_KEYS = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY")
_CLOCK = (time.time,)


class Cassettes:
    """Puts a cassette around each execution of such a test, fixtures included."""

    def __init__(self, config: pytest.Config) -> None:
        self._recording = config.option.ratchet_record
        self._started = _CLOCK[0]()
        self._takes: Takes | None = None
        self._keys: list[str] = []
        """The variables that have stand-ins, while a test replays."""
        self._by_fixture: dict[str, list[Heard]] = {}

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        """Lend keys to a module that has cassettes, as it may build a client when imported."""
        if self._recording or not isinstance(collector, pytest.Module):
            return (yield)
        with _lent(_keys_for(collector.path, collector.config.rootpath)):
            return (yield)

    def pytest_ratchet_start(
        self, item: pytest.Item, settings: Settings, capture: Recording
    ) -> None:
        """Record or replay until the execution is over."""
        __tracebackhide__ = True
        if not settings.cassette:
            self._takes = None
            return
        try:
            from pytest_ratchet.plugin.takes import Takes
        except ModuleNotFoundError as error:
            if str(error.name).partition(".")[0] != "vcr":
                raise
            text = "cassette=True needs vcrpy: pip install 'pytest-agent-ratchet[record]'"
            raise pytest.fail.Exception(text, pytrace=False) from None
        if self._takes is None or self._takes.item is not item:
            self._takes = Takes(item, self._started)
        names = getattr(item, "fixturenames", ())
        earlier = [each for name in names for each in self._by_fixture.get(name, ())]
        if cassette := self._takes.begin(capture, earlier):
            self._keys += (*_USUAL_KEYS, *cassette.variables)
            capture.cleanup.callback(self._keys.clear)
            capture.cleanup.enter_context(_lent(self._keys))

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[Any]) -> Generator[None, Any, Any]:
        """What a wider fixture asks goes in every cassette whose test may be its first user."""
        __tracebackhide__ = True
        recorder = self._takes and self._takes.recorder
        if not (recorder or self._keys) or fixturedef.scope == "function":
            return (yield)
        heard = recorder.heard if recorder else []
        name, before = fixturedef.argname, len(heard)
        with _teardown_aside(fixturedef, [*self._keys], live=bool(recorder)):
            value = yield
        self._by_fixture[name] = heard[before:]
        fixturedef.addfinalizer(lambda: self._by_fixture.pop(name, None))
        return value


@contextmanager
def _teardown_aside(
    fixture: pytest.FixtureDef[Any], keys: list[str], *, live: bool
) -> Iterator[None]:
    """Around a wide fixture's set-up. Which test sees its teardown depends on the selection."""
    from pytest_ratchet.integrations.cassettes.switch import switch

    def begin() -> None:
        teardown.enter_context(_lent(keys))
        teardown.enter_context(switch.aside(live=live))

    teardown = ExitStack()
    fixture.addfinalizer(teardown.close)  # finalizers run last in, first out
    try:
        yield
    finally:
        fixture.addfinalizer(begin)


def _keys_for(module: Path, root: Path) -> set[str]:
    stem = file_name(f"{module.name}::test").partition(".")[0]
    if not (paths := list((module.parent / FOLDER / "cassettes").glob(f"{stem}.*.json"))):
        return set()
    from pytest_ratchet.integrations.cassettes.file import read

    names = set(_USUAL_KEYS)
    for path in paths:
        with suppress(RatchetError):  # its own test reports that
            names.update(cassette.variables if (cassette := read(path)) else ())
    # A stand-in would start a live test that is skipped for want of a key, or shadow the real key.
    source = module.read_text(errors="replace")
    own = source if "skipif" in source or "setdefault" in source else ""
    with suppress(OSError):
        own += (root / ".env").read_text(errors="replace")
    return {name for name in names if name not in own}


@contextmanager
def _lent(names: Iterable[str]) -> Iterator[None]:
    """SDKs refuse to work without a key, even where no request leaves the machine."""
    lent = {name: f"ratchet-stand-in-for-{name}" for name in names if not os.environ.get(name)}
    os.environ.update(lent)
    try:
        yield
    finally:
        for name, value in lent.items():
            if os.environ.get(name) == value:
                del os.environ[name]
