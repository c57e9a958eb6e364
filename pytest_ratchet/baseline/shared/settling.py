"""The verdicts on what a folder's tests share, once they have all run."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

from pytest_ratchet.baseline import files
from pytest_ratchet.baseline.judge import dated, give_up, is_named, judge
from pytest_ratchet.baseline.model import WORST_FIRST, Baseline, Change, Lock, Verdict
from pytest_ratchet.baseline.shared.shelf import Shelf
from pytest_ratchet.baseline.shared.things import Describer, Thing, Use, name_in

Action: TypeAlias = Literal["check", "update", "accept"]


class Outcome(NamedTuple):
    """A shared baseline that did not simply hold, or a test whose ``uses`` lock did not."""

    id: str
    path: Path
    verdict: Verdict
    old: Baseline | None
    new: Baseline | None
    """What to write, if anything. It needs a waiver if it is weaker than ``old``."""


def settle(
    folder: Path, uses: Iterable[Use], action: Action = "check", only: Collection[str] = ()
) -> list[Outcome]:
    """Judge what the tests of a ``__ratchet__`` folder share. Nothing is written here.

    A shared baseline moves when all its tests agree. A test that differs from the others is moved
    to another baseline, so that no two tests can pull one file back and forth.
    """
    return list(
        _Settlement(folder, sorted(uses, key=lambda use: use.test), action, only).outcomes()
    )


@dataclass
class _Test:
    baseline: Baseline
    things: dict[str, list[Thing]]
    called: set[str]
    uses: set[str]
    changes: list[Change] = field(default_factory=list)
    unplaced: list[Thing] = field(default_factory=list)


class _Settlement:
    def __init__(
        self, folder: Path, uses: list[Use], action: Action, only: Collection[str]
    ) -> None:
        self._folder, self._action, self._only = folder, action, only
        self._shelf, describer = Shelf(folder), Describer()
        self._tests = [
            _Test(
                baseline,
                describer.things(use.reported),
                {f"tool:{describer.name(tool)}" for tool in use.called},
                _uses(baseline),
            )
            for use in uses
            if (baseline := files.read(folder / files.file_name(use.test)))
        ]
        self._sightings: defaultdict[str, list[tuple[_Test, Thing]]] = defaultdict(list)

    def outcomes(self) -> Iterator[Outcome]:
        for test in self._tests:
            self._sight(test)
        for id, sightings in sorted(self._sightings.items()):
            if moved := self._move(id, sightings):
                yield moved
            for test, thing in sightings:
                self._part(id, test, thing)
        of_tests = [outcome for test in self._tests if (outcome := self._place(test))]
        for id, thing in sorted(self._shelf.added.items()):
            new = Baseline(id, thing.locks)
            verdict = judge(Baseline(id, {}), new)
            yield self._outcome(id, verdict, None, None if self._action == "check" else dated(new))
        yield from of_tests

    def _sight(self, test: _Test) -> None:
        """Say which of the things that a test reported each of its shared baselines is now."""
        shelf, left = self._shelf, {name: list(things) for name, things in test.things.items()}

        def closest(id: str, things: list[Thing]) -> Thing:
            return min(things, key=lambda thing: shelf.closeness(id, thing))

        stored = sorted(id for id in test.uses if id in shelf.stored)
        options = {id: test.things.get(name_in(id)) or [Thing.of(name_in(id), {})] for id in stored}
        for id in sorted(stored, key=lambda id: shelf.closeness(id, closest(id, options[id]))):
            thing = closest(id, left.get(name_in(id)) or options[id])
            if thing in left.get(thing.name, ()):
                left[thing.name].remove(thing)
            elif len(stored) > 1 and self._is_floor(id, test, thing):
                thing = shelf.now[id]
            self._sightings[id].append((test, thing))
        for id in sorted(test.uses.difference(stored)):
            if things := left.get(name_in(id)):
                shelf.added.setdefault(id, things.pop(0))
            else:
                test.changes.append(
                    Change("regressed", "uses", f"{id} is gone, and so is its file")
                )
        for thing in (thing for things in left.values() for thing in things if not thing.is_empty):
            test.unplaced.append(thing)
            # No lock names a tool that no test calls, so it is known by where it is defined.
            if thing.is_tool and "uses" in test.baseline.locks and (kin := shelf.kin(thing)):
                id = min(kin, key=lambda id: shelf.closeness(id, thing))
                self._sightings[id].append((test, thing))

    def _is_floor(self, id: str, test: _Test, thing: Thing) -> bool:
        """Whether a test keeps a baseline, and has a tighter one for the same thing as well."""
        others = [i for i in test.uses if i in self._shelf.stored and name_in(i) == thing.name]
        kept = not self._shelf.verdict(self._shelf.now[id], thing).regressed
        return kept and self._shelf.equal(thing, others) is not None

    def _move(self, id: str, sightings: list[tuple[_Test, Thing]]) -> Outcome | None:
        """The change to a shared baseline, if there is one that all its tests have seen."""
        shelf, old = self._shelf, self._shelf.stored[id]
        things = list({thing.digest: thing for _, thing in sightings}.values())
        least = (a for a in things if not any(shelf.verdict(a, b).regressed for b in things))
        weakest = next(least, None)
        if weakest is None or weakest.digest == shelf.now[id].digest:
            return None
        verdict = shelf.verdict(shelf.now[id], weakest)
        if any(shelf.verdict(shelf.now[id], t).regressed != verdict.regressed for t in things):
            return None
        # Tests that did not run may build their harness in another way. A tool is the same in all.
        gone = not weakest.locks
        if (gone or not (verdict.regressed or weakest.is_tool)) and id in self._used_by_others:
            return None
        if not verdict.changes and (len(things) > 1 or self._action == "check"):
            return None
        shelf.now[id] = weakest
        new = None
        if self._action == "accept" or (self._action == "update" and not verdict.regressed):
            new = give_up(old, replace(old, locks=weakest.locks), self._only)
        return self._outcome(id, verdict, old, new)

    def _part(self, id: str, test: _Test, thing: Thing) -> None:
        """Deal with a test that differs from a shared baseline even after that has moved."""
        verdict = self._shelf.verdict(self._shelf.now[id], thing)
        if verdict.changes and id in test.uses:
            test.changes += [change._replace(lock="uses") for change in verdict.changes]
            if verdict.regressed and self._accepts("uses", *verdict.lost):
                test.uses.remove(id)
            if not thing.is_empty and (not verdict.regressed or id not in test.uses):
                test.unplaced.append(thing)
                test.called.add(thing.name)

    def _place(self, test: _Test) -> Outcome | None:
        old, before = test.baseline, _uses(test.baseline)
        if self._accepts("uses"):
            test.uses &= self._shelf.stored.keys() | self._shelf.added.keys()
        for thing in test.unplaced:
            if not thing.is_tool or thing.name in test.called:
                test.uses.add(self._shelf.place(thing))
            elif not self._shelf.equal(thing):
                self._shelf.place(thing)
        if test.uses == before and not test.changes:
            return None
        new = dated(replace(old, locks={**old.locks, "uses": Lock.of(sorted(test.uses))}), old)
        changes = sorted(test.changes, key=lambda change: WORST_FIRST.index(change.status))
        verdict = Verdict(tuple(changes)) if changes else judge(old, new)
        refused = self._action == "check" or (verdict.regressed and self._action == "update")
        return self._outcome(old.id, verdict, old, None if refused else new)

    def _accepts(self, *locks: str) -> bool:
        named = not self._only or any(is_named(lock, self._only) for lock in locks)
        return self._action == "accept" and named

    def _outcome(
        self, id: str, verdict: Verdict, old: Baseline | None, new: Baseline | None
    ) -> Outcome:
        path = self._folder / files.file_name(id)
        return Outcome(id, path, verdict, old, None if new == old else new)

    @cached_property
    def _used_by_others(self) -> set[str]:
        """The shared baselines of the tests that did not run, or did not pass."""
        ran = {files.file_name(test.baseline.id) for test in self._tests}
        used: set[str] = set()
        for path in files.baselines_in(self._folder):
            if path.name not in ran:
                try:
                    used |= _uses(files.read(path))
                except files.DamagedBaseline:  # its own test reports it
                    return set(self._shelf.stored)
        return used


def _uses(baseline: Baseline | None) -> set[str]:
    lock = baseline and baseline.locks.get("uses")
    return set(lock.value) if lock else set()
