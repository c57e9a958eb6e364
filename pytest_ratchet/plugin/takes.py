"""One test's cassette, through each execution of the test."""

from typing import NoReturn

import pytest

from pytest_ratchet.baseline.observation import Observation
from pytest_ratchet.errors import RatchetError
from pytest_ratchet.integrations.cassettes import file
from pytest_ratchet.integrations.cassettes.file import Cassette
from pytest_ratchet.integrations.cassettes.switch import switch
from pytest_ratchet.integrations.cassettes.tapes import Circumstances, Heard, Player, Recorder
from pytest_ratchet.plugin.commands import from_cwd, pytest_command
from pytest_ratchet.plugin.places import place_of
from pytest_ratchet.plugin.recording import Recording
from pytest_ratchet.trace.text import printable


class Takes:
    """With ``--ratchet-record``, the first execution that passes is recorded. All others replay.

    A time from *started* on counts as the present.
    """

    def __init__(self, item: pytest.Item, started: float) -> None:
        self.item, self._started, self._place = item, started, place_of(item)
        self._path = self._place.folder / "cassettes" / self._place.baseline.name
        self._name = printable(from_cwd(item.config, str(self._path)))
        self._new: Cassette | None = None
        self._first: Recording | None = None
        """The execution that was recorded, until its second run starts."""
        self.recorder: Recorder | None = None
        """While it records."""

    def begin(self, capture: Recording, earlier: list[Heard]) -> Cassette | None:
        """Start an execution, and return its cassette if it replays one.

        *earlier* is what the test's wider fixtures asked before it.
        """

        def observe() -> Observation:
            return capture.observation()._replace(started=self._started)

        test = Circumstances(capture.settings.ignore, observe)
        if self.item.config.option.ratchet_record and self._new is None:
            self._record(capture, test, earlier)
            return None
        return self._replay(capture, test)

    def _record(self, capture: Recording, test: Circumstances, earlier: list[Heard]) -> None:
        recorder = self.recorder = Recorder(test, capture.violations)
        recorder.heard += earlier
        capture.encore = not self.item.config.option.ratchet_once

        def end() -> None:
            self.recorder = None
            if capture.passed and recorder.is_whole:
                self._new = recorder.cassette()
                if capture.encore:
                    self._first = capture
                else:
                    file.write(self._path, self._new)

        capture.cleanup.callback(end)
        capture.cleanup.enter_context(switch.to(recorder))

    def _replay(self, capture: Recording, test: Circumstances) -> Cassette:
        first, self._first = self._first, None
        miss = ""
        try:
            stored, unusable = self._new or file.read(self._path), ""
        except RatchetError as error:
            stored, unusable = None, f"{error}."
        cassette = stored or Cassette([], [])

        def refuse(problem: str) -> NoReturn:
            __tracebackhide__ = True
            nonlocal miss
            if not miss:  # any others follow from the first
                miss = problem if stored else unusable or "does not exist yet."
                capture.violations.append(self._failure(miss))
                capture.cause = "its cassette has to be recorded (--ratchet-record)"
            # No SDK retries this, and no `except Exception` swallows it.
            pytest.fail(self._failure(miss), pytrace=False)

        def end() -> None:
            if first and capture.passed is not None:
                file.write(self._path, cassette)
                if miss:
                    text = f"In a second run, the new cassette {self._name} {miss}"
                    self.item.warn(pytest.PytestWarning(text))

        capture.cleanup.callback(end)
        player = Player(cassette, test, refuse, fresh=(first or capture).fresh, learn=bool(first))
        capture.cleanup.enter_context(switch.to(player))
        return cassette

    def _failure(self, problem: str) -> str:
        flags = ["--ratchet-record"]
        advice = "To call the model and record it, which leaves the baseline as it is:"
        if not self._place.baseline.exists():
            flags.append("--ratchet-update")
            advice = "To call the model, record it and lock the test:"
        command = pytest_command(self.item.config, self._place.test, *flags)
        return f"The cassette {self._name} {problem}\n\n{advice}\n  {command}"
