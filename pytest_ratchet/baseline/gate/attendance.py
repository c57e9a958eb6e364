"""Which protected tests really ran and passed, and what became of the others."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias, get_args

from pytest_ratchet.baseline.files import DamagedBaseline
from pytest_ratchet.baseline.gate import leftovers
from pytest_ratchet.baseline.gate.names import Name, Placed
from pytest_ratchet.baseline.gate.tree import Tree, is_baseline

Fate: TypeAlias = Literal[
    "failed",
    "xfailed",
    "passed",
    "skipped",
    "unchecked",
    "unmarked",
    "unreached",
    "deselected",
    "broken",
    "gone",
    "uncollected",
    "unused",
]
"""What became of a baseline's test. Where two shards disagree, the earlier word counts."""

ORPHANED: tuple[Fate, ...] = ("gone", "unmarked", "unused")
"""The fates of a baseline that nothing will ever check again."""
_RANK = {fate: rank for rank, fate in enumerate(get_args(Fate))}


class Absence(NamedTuple):
    """A baseline that was not checked."""

    placed: Placed
    fate: Fate
    excused: bool
    """Its own locks, or a waiver, allow for that."""


@dataclass
class Attendance:
    """What one session, or many shards, saw of the tests."""

    fates: dict[str, Fate] = field(default_factory=dict)
    """By the path of the baseline, for the tests that were collected."""
    collectors: dict[str, Fate] = field(default_factory=dict)
    """For a folder, file or class, the fate of any other test in it."""
    ran: int = 0
    """How many tests ran, marked or not."""

    def note(self, fates: Mapping[str, Fate], collectors: Mapping[str, Fate]) -> None:
        """Add what a worker or a shard saw."""
        for known, more in (self.fates, fates), (self.collectors, collectors):
            for key, fate in more.items():
                if key not in known or _RANK[fate] < _RANK[known[key]]:
                    known[key] = fate

    def absences(
        self, tree: Tree, elsewhere: Collection[str] = ()
    ) -> tuple[list[Absence], dict[str, DamagedBaseline]]:
        """The baselines that were not checked, and those that cannot even be read.

        Another run checks the files *elsewhere*. A test that failed has spoken for itself.
        """
        expected = (path for path in tree.baselines if path in self.fates or path not in elsewhere)
        unchecked = (path for path in expected if self.fates.get(path) != "passed")
        loaded, damaged = tree.load(list(filter(is_baseline, unchecked)))
        tests = [(each, self._fate(each.name)) for each in loaded if not each.baseline.shared]
        absences = [
            Absence(each, fate, fate == "skipped" and each.baseline.may_skip is not None)
            for each, fate in tests
            if fate != "failed"
        ]
        # A test that did not pass has not shown which shared things it has.
        unsure = {each.shared_in for each, _ in tests}
        unused = [
            each
            for each in loaded
            if each.baseline.shared
            and each.folder not in unsure
            and each.baseline.locks
            and each.name.path not in self.fates
        ]
        moved = leftovers.of_moved_tests(unused, tree, self.fates)
        retired = leftovers.of_retired_tests(unused, tree, self.fates)
        absences += [
            Absence(each, "unused", each.name in retired)
            for each in unused
            if each.name not in moved
        ]
        return absences, {path: why for path, why in damaged.items() if path not in self.fates}

    def _fate(self, name: Name) -> Fate:
        if fate := self.fates.get(name.path):
            return fate
        if not os.path.isfile(name.test_file):
            return "gone"
        holder = f"{name.folder}/{name.id}"
        while holder and holder not in self.collectors:
            holder = holder.rpartition("::" if "::" in holder else "/")[0]
        return self.collectors.get(holder, "uncollected")
