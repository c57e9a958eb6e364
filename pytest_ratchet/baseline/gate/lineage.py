"""Which of the base's baselines a baseline or a waiver on the branch is about."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from pytest_ratchet.baseline.gate.names import Name, Placed


class Lineage:
    """Each baseline has at most one origin, so two tests cannot be moved onto one."""

    def __init__(self, base: Iterable[Placed], branch: Iterable[Placed]) -> None:
        self._trails = {old.name: old.trail for old in base}
        self.heirs: dict[Name, list[Placed]] = defaultdict(list)
        """For each of the base's baselines, those of the branch that claim to carry it on."""
        self.unrelated: list[Placed] = []
        """The branch's baselines that have no origin."""
        self._sources: dict[str, set[str]] = defaultdict(set)
        for new in branch:
            if origin := self.origin(new.trail):
                self.heirs[origin].append(new)
                self._sources[new.folder].add(origin.folder)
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
