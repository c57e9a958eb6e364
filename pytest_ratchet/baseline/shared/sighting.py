"""Which of the things that tests reported each shared baseline is now."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from pytest_ratchet.baseline import files
from pytest_ratchet.baseline.model import Baseline, Change
from pytest_ratchet.baseline.shared import folders
from pytest_ratchet.baseline.shared.shelf import Shelf
from pytest_ratchet.baseline.shared.things import Describer, Thing, Use, name_in


@dataclass
class User:
    """A test that has a baseline, and what it reported."""

    path: Path
    baseline: Baseline
    things: dict[str, list[Thing]]
    relies_on: set[str]
    """The names of the tools that it called. It relies on any hooks and constraints as well."""
    uses: set[str]
    """What its ``uses`` lock is to hold."""
    changes: list[Change] = field(default_factory=list)
    unplaced: list[Thing] = field(default_factory=list)
    """The things that no baseline in ``uses`` is of."""


def uses_of(baseline: Baseline | None) -> set[str]:
    """The ids in a test's ``uses`` lock."""
    lock = baseline and baseline.locks.get("uses")
    return set(map(str, lock.value)) if lock and isinstance(lock.value, list) else set()


class Sightings:
    """For each stored baseline, the tests that showed it and the state that each saw it in."""

    def __init__(self, folder: Path, shelf: Shelf, uses: Iterable[Use]) -> None:
        self._folder, self._shelf, describer = folder, shelf, Describer()
        self.users = [
            User(
                path,
                baseline,
                describer.things(use.reported),
                {f"tool:{describer.name(tool)}" for tool in use.called},
                uses_of(baseline),
            )
            for use in sorted(uses, key=lambda use: (use.below, use.test))
            for path in [folder.parent.joinpath(use.below, files.FOLDER, files.file_name(use.test))]
            if (baseline := files.read(path))
        ]
        self.of: defaultdict[str, list[tuple[User, Thing]]] = defaultdict(list)
        self._origins = {(thing.name, thing.origin) for thing in describer.known()}
        for user in self.users:
            self._by_uses(user)
        self._named = set(self.of)
        unknown = [(u, t) for u in self.users for t in u.unplaced if not self._by_content(u, t)]
        self._taken = set(self.of) - self._named
        for user, thing in unknown:
            self._by_origin(user, thing)

    @cached_property
    def used_by_others(self) -> set[str]:
        """The shared baselines of the tests that did not run, or did not pass."""
        used: set[str] = set()
        for baseline in folders.sharers(self._folder.parent, {user.path for user in self.users}):
            if baseline is None:  # its own test reports the damage
                return set(self._shelf.stored)
            used |= uses_of(baseline)
        return used

    def _by_uses(self, user: User) -> None:
        shelf, left = self._shelf, {name: list(things) for name, things in user.things.items()}

        def closest(id: str, things: list[Thing]) -> Thing:
            return min(things, key=lambda thing: shelf.closeness(id, thing))

        stored = sorted(id for id in user.uses if id in shelf.stored)
        options = {id: user.things.get(name_in(id)) or [Thing.of(name_in(id), {})] for id in stored}
        for id in sorted(stored, key=lambda id: shelf.closeness(id, closest(id, options[id]))):
            thing = closest(id, left.get(name_in(id)) or options[id])
            if thing in left.get(thing.name, ()):
                left[thing.name].remove(thing)
            elif not shelf.verdict(shelf.now[id], thing).regressed:
                thing = shelf.now[id]  # a floor: the test has a closer baseline for it as well
            self.of[id].append((user, thing))
        for id in sorted(user.uses.difference(stored)):
            if things := left.get(name_in(id)):
                shelf.added.setdefault(id, things.pop(0))
            else:
                user.changes.append(Change("regressed", "uses", f"{id} is gone, with its file"))
        user.unplaced += (thing for each in left.values() for thing in each if not thing.is_empty)

    def _by_content(self, user: User, thing: Thing) -> bool:
        ids = self._shelf.equal(thing, self._shelf.kin(thing))
        if not ids and thing.is_tool and thing.name not in user.relies_on:
            ids = self._shelf.equal(thing)
        for id in ids:
            self.of[id].append((user, thing))
        return bool(ids)

    def _by_origin(self, user: User, thing: Thing) -> None:
        """No lock names a tool that is never called, so go by where it is defined, or was."""
        if thing.is_tool and "uses" in user.baseline.locks:
            shelf = self._shelf
            near = [id for id in shelf.kin(thing) if id not in self._taken]
            if near := near or [id for id in shelf.named(thing) if self._is_spare(id)]:
                self.of[min(near, key=lambda id: shelf.closeness(id, thing))].append((user, thing))

    def _is_spare(self, id: str) -> bool:
        stored = self._shelf.now[id]
        claimed = (stored.name, stored.origin) in self._origins or id in self._named | self._taken
        return not claimed and id not in self.used_by_others
