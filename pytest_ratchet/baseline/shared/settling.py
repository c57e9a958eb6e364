"""The verdicts on what tests share, once they have all run."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

from pytest_ratchet.baseline import files
from pytest_ratchet.baseline.judge import HELD, dated, give_up, is_named, judge
from pytest_ratchet.baseline.model import Baseline, Lock, Verdict
from pytest_ratchet.baseline.shared import folders
from pytest_ratchet.baseline.shared.shelf import Shelf
from pytest_ratchet.baseline.shared.sighting import Sightings, User, uses_of
from pytest_ratchet.baseline.shared.things import Thing, Use

Action: TypeAlias = Literal["check", "update", "accept"]


class Outcome(NamedTuple):
    """A shared baseline that some test showed, or a test whose ``uses`` lock did not just hold."""

    id: str
    path: Path
    verdict: Verdict
    old: Baseline | None
    new: Baseline | None
    """What to write, if anything. It needs a waiver if it is weaker than ``old``."""


def settle(
    folder: Path, uses: Iterable[Use], action: Action = "check", only: Collection[str] = ()
) -> list[Outcome]:
    """Judge what tests share in a ``__ratchet__`` folder. Nothing is written here.

    A shared baseline moves when all its tests agree. A test that differs from the others is given
    another baseline, so that no two tests can pull one file back and forth.
    """
    return list(_Settlement(folder, uses, action, only).outcomes())


class _Settlement:
    def __init__(
        self, folder: Path, uses: Iterable[Use], action: Action, only: Collection[str]
    ) -> None:
        self._folder, self._action, self._only = folder, action, only
        self._shelf = Shelf(folder)
        self._sightings = Sightings(folder, self._shelf, uses)

    def outcomes(self) -> Iterator[Outcome]:
        for id, sightings in sorted(self._sightings.of.items()):
            things = list({thing.digest: thing for _, thing in sightings}.values())
            if (agreed := self._agreed(id, things)) is not None:
                yield self._move(id, agreed)
            elif any(thing.locks for thing in things):
                yield self._outcome(id, HELD, self._shelf.stored[id], None)
            for user, thing in sightings:
                self._part(id, user, thing)
        of_tests = list(filter(None, map(self._place, self._sightings.users)))
        for id, thing in sorted(self._shelf.added.items()):
            new = dated(Baseline(id, thing.locks))
            verdict = judge(Baseline(id, {}), new)
            yield self._outcome(id, verdict, None, None if self._action == "check" else new)
        yield from of_tests

    def _agreed(self, id: str, things: list[Thing]) -> Thing | None:
        """The weakest state that tests saw a shared thing in, if they all saw it move that way."""
        verdict, locked = self._shelf.verdict, self._shelf.now[id]
        least = (a for a in things if not any(verdict(a, b).regressed for b in things))
        weakest = next(least, locked)
        lost = verdict(locked, weakest).regressed
        if weakest.digest == locked.digest or any(
            verdict(locked, t).regressed != lost for t in things
        ):
            return None
        if not verdict(locked, weakest).changes:  # only its origin or wording is out of date
            return weakest if len(things) == 1 else None
        # Tests that did not run may build their harness in another way. A tool is the same in all.
        speaks_for_all = weakest.locks and (lost or weakest.is_tool)
        return weakest if speaks_for_all or id not in self._sightings.used_by_others else None

    def _move(self, id: str, thing: Thing) -> Outcome:
        old, new = self._shelf.stored[id], None
        verdict = self._shelf.verdict(self._shelf.now[id], thing)
        self._shelf.now[id] = thing
        if self._may_write(verdict):
            new = give_up(old, replace(old, locks=thing.locks), self._only)
        return self._outcome(id, verdict, old, new)

    def _part(self, id: str, user: User, thing: Thing) -> None:
        """Deal with a test that differs from a shared baseline even after that has moved."""
        verdict = self._shelf.verdict(self._shelf.now[id], thing)
        if verdict.changes and id in user.uses:
            user.changes += [change._replace(lock="uses") for change in verdict.changes]
            if verdict.regressed and self._accepts("uses", *verdict.lost):
                user.uses.remove(id)
            if not thing.is_empty and not (verdict.regressed and id in user.uses):
                user.unplaced.append(thing)
                user.relies_on.add(thing.name)

    def _place(self, user: User) -> Outcome | None:
        """Find a baseline for each thing that has none, and bring ``uses`` up to date."""
        old, shelf = user.baseline, self._shelf
        if self._accepts("uses"):
            user.uses = {id for id in user.uses if id in shelf.stored or id in shelf.added}
        for thing in user.unplaced:
            if not thing.is_tool or thing.name in user.relies_on:
                user.uses.add(shelf.place(thing))
            elif not shelf.equal(thing):
                shelf.place(thing)
        new = old
        if user.path.parent != self._folder and not old.shared_in:
            new = folders.sharing_in(self._folder.parent, user.path.parents[1], old)
        if user.uses != uses_of(old) or user.changes:
            new = dated(replace(new, locks={**old.locks, "uses": Lock.of(sorted(user.uses))}), old)
        if new is old:
            return None
        verdict = Verdict.of(user.changes) if user.changes else judge(old, new)
        outcome = self._outcome(old.id, verdict, old, new if self._may_write(verdict) else None)
        return outcome._replace(path=user.path)

    def _may_write(self, verdict: Verdict) -> bool:
        return self._action == "accept" or (self._action == "update" and not verdict.regressed)

    def _accepts(self, *locks: str) -> bool:
        named = not self._only or any(is_named(lock, self._only) for lock in locks)
        return self._action == "accept" and named

    def _outcome(
        self, id: str, verdict: Verdict, old: Baseline | None, new: Baseline | None
    ) -> Outcome:
        path = self._folder / files.file_name(id)
        return Outcome(id, path, verdict, old, None if new == old else new)
