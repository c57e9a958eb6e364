"""Judging what tests share, once, when they have all run."""

import functools
import os
import posixpath
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import orjson
import pytest

from pytest_ratchet.baseline import files
from pytest_ratchet.baseline.model import Verdict
from pytest_ratchet.baseline.shared import Outcome, Use, folders, settle
from pytest_ratchet.errors import RatchetError
from pytest_ratchet.plugin import failures, locking
from pytest_ratchet.plugin.entries import Sharing
from pytest_ratchet.plugin.options import action_of
from pytest_ratchet.plugin.places import from_root
from pytest_ratchet.report.model import Finding, Report, Result


class Shared:
    """The contracts, hook chains and constraints that tests reported, by ``__ratchet__`` folder."""

    def __init__(self, config: pytest.Config, report: Report) -> None:
        self._config, self._report = config, report
        self._tests: defaultdict[str, dict[str, tuple[Use, Result]]] = defaultdict(dict)
        self._parsed: dict[str, Any] = {}
        self._locate = functools.cache(self._located)

    def add(self, result: Result, sharing: Sharing) -> None:
        """Take in one test's part."""
        if sharing.reported not in self._parsed:
            self._parsed[sharing.reported] = orjson.loads(sharing.reported)
        folder, below = self._locate(posixpath.dirname(result.file), sharing.way)
        use = Use(sharing.id, self._parsed[sharing.reported], sharing.called, below)
        self._tests[folder][result.file] = use, result

    def settle(self) -> Iterator[tuple[Result, str]]:
        """Judge and write them all. Yields each result that fails by it, with the text to show."""
        for folder, tests in sorted(self._tests.items()):
            try:
                yield from self._settle(folder, tests)
            except RatchetError as error:
                self._report.findings.append(Finding(f"{folder}/shared", str(error)))

    def _located(self, home: str, way: str | None) -> tuple[str, str]:
        """Where the tests of the ``__ratchet__`` folder *home* share, and the way back down."""
        root = self._config.rootpath
        own = folders.above(root / home, "..")
        shared = folders.chosen_for(own) if way is None else folders.above(own, way)
        return from_root(shared / files.FOLDER, root), from_root(own, shared)

    def _settle(
        self, folder: str, tests: dict[str, tuple[Use, Result]]
    ) -> Iterator[tuple[Result, str]]:
        config, uses = self._config, [use for use, _ in tests.values()]
        path, regressed = Path(os.path.normpath(config.rootpath / folder)), {}
        for outcome in settle(path, uses, action_of(config), config.option.ratchet_lock):
            file = from_root(outcome.path, config.rootpath)
            result = tests[file][1] if file in tests else self._result(folder, outcome)
            yield from self._conclude(result, outcome)
            if outcome.verdict.regressed and result.status == "regressed":
                regressed[outcome.path] = result
        if regressed:
            _propose(settle(path, uses, "accept"), regressed)

    def _result(self, folder: str, outcome: Outcome) -> Result:
        result = Result(
            posixpath.join(posixpath.dirname(folder), outcome.id),
            file=f"{folder}/{files.file_name(outcome.id)}",
            protected=outcome.old is not None,
            shared=True,
        )
        self._report.results.append(result)
        return result

    def _conclude(self, result: Result, outcome: Outcome) -> Iterator[tuple[Result, str]]:
        config, left = self._config, outcome.verdict
        # A test that update has refused keeps its file byte for byte.
        refused = result.verdict == "regressed" and not result.written
        if outcome.new and not refused:
            if waived := locking.write(config, result, outcome.old, outcome.new):
                self._report.waived.append(waived)
            left = locking.left_after_writing(config, left)
        whole = Verdict((*result.changes, *outcome.verdict.changes))
        result.verdict, result.changes = whole.status, whole.changes
        if left.status in ("new", "regressed") and result.outcome != "failed":
            tests = posixpath.dirname(result.file.rpartition("/shared/")[0])
            result.outcome, result.changes = "failed", left.changes
            result.remedy = failures.remedy(
                config, left, tests if result.shared else result.id, *left.lost
            )
            yield result, failures.failure_text(config, result)


def _propose(accepted: list[Outcome], regressed: dict[Path, Result]) -> None:
    """Give each result what an accept would write, for ``ratchet review``."""
    added = {each.id: each.new for each in accepted if each.new and not each.old}
    for outcome in accepted:
        if not (new := outcome.new) or not (result := regressed.get(outcome.path)):
            continue
        if not result.shared:
            uses = new.locks["uses"]
            if result.proposed:  # the test has changes of its own as well
                own = files.parse(result.proposed.encode(), result.file)
                new = replace(own, locks={**own.locks, "uses": uses}, shared_in=new.shared_in)
            for id in added.keys() & uses.value:
                result.proposed_shared[files.file_name(id)] = files.dump(added[id]).decode()
        result.proposed = files.dump(new).decode()
