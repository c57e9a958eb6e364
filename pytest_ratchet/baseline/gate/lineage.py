"""Which of the base's baselines a baseline or a waiver on the branch is about."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from pytest_ratchet.baseline.gate.names import Name, Placed
from pytest_ratchet.baseline.model import Lock
from pytest_ratchet.baseline.shared.things import name_in


class Lineage:
    """Each baseline has at most one origin, so two tests cannot be moved onto one."""

    def __init__(self, base: Iterable[Placed], branch: Iterable[Placed]) -> None:
        olds = {old.name: old for old in base}
        self._trails = {name: old.trail for name, old in olds.items()}
        self.successors: dict[Name, list[Placed]] = defaultdict(list)
        """For each of the base's baselines, those of the branch that claim to carry it on."""
        self.unrelated: list[Placed] = []
        """The branch's baselines that have no origin."""
        self._sources: dict[str, set[str]] = defaultdict(set)
        for new in branch:
            if origin := self.origin(new.trail):
                self.successors[origin].append(new)
                self._sources[new.folder].add(origin.folder)
                self._sources[new.shared_in].add(olds[origin].shared_in)
            else:
                self.unrelated.append(new)

    def origin(self, trail: Sequence[Name]) -> Name | None:
        """The baseline of the base from which these names lead on."""
        known = [(at, name) for at, name in enumerate(trail, 1) if name in self._trails]
        # A name may have been used twice, so the whole way to it counts first.
        exact = (name for at, name in known[::-1] if self._trails[name] == tuple(trail[:at]))
        return next(exact, known[0][1] if known else None)

    def sources(self, folder: str) -> list[str]:
        """*folder*, then the folders from which a baseline was moved into it."""
        return [folder, *sorted(self._sources[folder] - {folder})]


def with_new_ids(
    base: Sequence[Placed], branch: Sequence[Placed], retired: Collection[Name]
) -> list[Placed]:
    """*base*, with the id that each shared baseline got when it was deleted and made again.

    Such an id comes from the first content, so the same thing may come back under another.
    """
    olds, news = ({each.name for each in side if each.baseline.shared} for side in (base, branch))
    gone, added = _alone(olds.difference(news, retired)), _alone(news - olds)
    ids = {gone[thing]: added[thing].id for thing in gone.keys() & added.keys()}

    def renamed(old: Placed) -> Placed:
        locks = dict(old.baseline.locks)
        if any(name in ids for name in old.uses):
            locks["uses"] = Lock.of(sorted(ids.get(name, name.id) for name in old.uses))
        id = ids.get(old.name, old.baseline.id)
        return Placed(old.folder, replace(old.baseline, id=id, locks=locks))

    return list(map(renamed, base))


def _alone(names: Iterable[Name]) -> dict[tuple[str, str], Name]:
    """The names that are the only one for their thing in their folder."""
    found = defaultdict(list)
    for name in names:
        found[name.folder, name_in(name.id)].append(name)
    return {thing: name for thing, (name, *others) in found.items() if not others}
