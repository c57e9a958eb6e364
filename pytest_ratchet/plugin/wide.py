"""Fixtures of class scope and wider.

Such a fixture is set up inside whichever test comes first. What it does belongs to every marked
test that uses it, or a baseline would depend on the selection and order of tests.
"""

from collections.abc import Generator
from typing import Any

import pytest

from pytest_ratchet.baseline.settings import Settings
from pytest_ratchet.plugin.recording import Recording
from pytest_ratchet.trace import capture


class WideFixtures:
    """Gives each a recording of its own."""

    def __init__(self) -> None:
        self._real_store: dict[str, bool] = {}
        self._live: dict[pytest.FixtureDef[Any], Recording] = {}
        self._temp: pytest.TempPathFactory | None = None

    def temp(self) -> tuple[str, ...]:
        """The folder that holds pytest's temporary folders, once there may be any."""
        return (str(self._temp.getbasetemp()),) if self._temp else ()

    def claim(self, item: pytest.Item, real_store: bool) -> None:
        """Note a marked test's fixtures. One gets the real store only if all its tests ask."""
        for name in getattr(item, "fixturenames", ()):
            self._real_store[name] = real_store and self._real_store.get(name, True)

    def used_by(self, item: pytest.Item) -> list[Recording]:
        """What a test's wider fixtures have recorded, in the order of its fixtures."""
        names = list(getattr(item, "fixturenames", ()))
        used = [f for f, held in self._live.items() if f.argname in names and not held.is_empty]
        return [self._live[f] for f in sorted(used, key=lambda f: names.index(f.argname))]

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[Any]) -> Generator[None, Any, Any]:
        """Record the set-up and the teardown."""
        __tracebackhide__ = True
        name = fixturedef.argname
        if name == "tmp_path_factory":
            self._temp = yield
            return self._temp
        outer = capture.current
        if fixturedef.scope == "function" or (outer is None and name not in self._real_store):
            return (yield)
        real_store = self._real_store.get(name, bool(outer and outer.real_store))
        recording = self._live[fixturedef] = Recording(Settings(real_store=real_store), self.temp)
        # Finalizers run last to first, so these two enclose the fixture's own.
        fixturedef.addfinalizer(lambda: self._live.pop(fixturedef).close())
        recording.resume()
        try:
            return (yield)
        finally:
            recording.pause()
            fixturedef.addfinalizer(recording.resume)
