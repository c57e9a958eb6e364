"""Watching a session for what becomes of each test, in every process."""

import functools
import json
import os
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from pytest_ratchet.baseline.gate.attendance import Attendance, Fate
from pytest_ratchet.baseline.gate.names import is_within, real, split
from pytest_ratchet.plugin.places import place_of
from pytest_ratchet.report.model import Result

_OUTPUT = "ratchet_census"
# With any of these, a run is about some of the tests, or runs none.
_NARROWING = ("lf", "stepwise", "ratchet_tag", "collectonly", "setuponly", "setupplan")
# With these too, unless they are in addopts and so part of what a full run is.
_FILTERS = ("keyword", "markexpr", "deselect", "ignore", "ignore_glob")
_COLLECTORS: dict[str, Fate] = {"failed": "broken", "skipped": "skipped"}


class Census:
    """A plugin that fills an :class:`Attendance`. With xdist, the controller's is the whole."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._items: list[pytest.Item] = []
        self._real = functools.cache(lambda folder: real(config.rootpath / folder))
        self.attendance = Attendance()
        self.failed: dict[str, None] = {}
        """The ids of the tests and collectors that failed, marked or not."""
        self.interrupted = False
        self.dropped = False
        """Some plugin has deselected a marked test."""
        typed = config.args_source is pytest.Config.ArgsSource.ARGS
        self.paths = [real(config.invocation_params.dir / a) for a in config.args if typed]
        """The paths on the command line."""
        # These make a file's collector leave tests out, so it cannot tell that one is gone.
        self._filtered = getattr(config.option, "lf", False) or any("::" in a for a in config.args)

    def path(self, file: str) -> str:
        """The gate's path for a baseline's file, which is given from pytest's root folder."""
        folder, rest = split(f"./{file}")
        return f"{self._real(folder)}/__ratchet__/{rest}"

    @functools.cached_property
    def narrowed(self) -> bool:
        """Whether the run has picked tests by anything but their folder."""
        option, addopts = self._config.option, " ".join(self._config.getini("addopts"))
        filters = (getattr(option, name) or [] for name in _FILTERS)
        texts = (text for each in filters for text in ([each] if isinstance(each, str) else each))
        return (
            self.dropped
            or any(getattr(option, name, None) for name in _NARROWING)
            or any(text not in addopts for text in texts)
            or not all(map(os.path.isdir, self.paths))
        )

    def takes_in(self, path: str) -> bool:
        """Whether *path* is below the paths on the command line, or there are none."""
        return not self.paths or any(is_within(path, each) for each in self.paths)

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        """Note the files that were read, and whatever was skipped or broken as a whole."""
        report = yield
        whole = isinstance(collector, pytest.File) and not self._filtered
        if fate := _COLLECTORS.get(report.outcome, "gone" if whole else None):
            _, colons, inside = collector.nodeid.partition("::")
            place = Path(self._real(collector.path.parent), collector.path.name).as_posix()
            self.attendance.collectors[place + colons + inside] = fate
        return report

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        """Keep each test, since hooks can drop one without a word."""
        self._items.append(item)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """Note each test's fate, should it never run."""
        selected, fates = set(map(id, session.items)), self.attendance.fates
        for item in self._items:
            path = self.path(place_of(item).file)
            if item.get_closest_marker("ratchet") is None:
                if os.path.lexists(path):
                    fates[path] = "unmarked"
            elif id(item) not in selected:
                fates[path], self.dropped = "deselected", True
            else:
                fates[path] = "unreached"
        self._items.clear()

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        """Note an error."""
        if report.failed:
            self.failed[report.nodeid or "."] = None

    def pytest_keyboard_interrupt(self) -> None:
        """Note that the run ended early."""
        self.interrupted = True

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Count the tests, marked or not."""
        if report.failed:
            self.failed[report.nodeid] = None
        self.attendance.ran += report.when == "call" or report.skipped

    def pytest_ratchet_result(self, result: Result) -> None:
        """Note what became of a marked test, or of something that tests share."""
        held = result.verdict in ("held", "improved") or result.written
        fate: Fate = "unchecked" if result.outcome == "passed" and not held else result.outcome
        self.attendance.note({self.path(result.file): fate}, {})

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        """On an xdist worker, hand the collection over."""
        if (output := getattr(self._config, "workeroutput", None)) is not None:
            seen = [self.attendance.fates, self.attendance.collectors, self.dropped]
            output[_OUTPUT] = json.dumps(seen)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        """Take in what a worker collected."""
        if text := getattr(node, "workeroutput", {}).get(_OUTPUT):
            fates, collectors, dropped = json.loads(text)
            self.attendance.note(fates, collectors)
            self.dropped |= dropped
