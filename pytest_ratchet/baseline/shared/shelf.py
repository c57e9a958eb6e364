"""The shared baselines of one folder."""

from collections.abc import Iterable
from pathlib import Path

from pytest_ratchet.baseline import files
from pytest_ratchet.baseline.judge import judge
from pytest_ratchet.baseline.model import Baseline, Verdict
from pytest_ratchet.baseline.shared.things import Thing, name_in
from pytest_ratchet.trace.canonical import fingerprint


class Shelf:
    """The shared baselines in a ``__ratchet__`` folder, and those that are to be added to it."""

    def __init__(self, folder: Path) -> None:
        found = filter(None, map(files.read, files.baselines_in(folder / "shared")))
        self.stored = {baseline.id: baseline for baseline in found}
        self.added: dict[str, Thing] = {}
        self.now = {id: Thing.in_file(baseline) for id, baseline in self.stored.items()}
        """What each stored one holds, or would hold once its changes were taken in."""
        self._ids: dict[str, list[str]] = {}
        for id in self.stored:
            self._ids.setdefault(name_in(id), []).append(id)
        self._verdicts: dict[tuple[str, str], Verdict] = {}

    def verdict(self, old: Thing, new: Thing) -> Verdict:
        """The verdict on one state of a thing, against another."""
        key = old.digest, new.digest
        if key not in self._verdicts:
            self._verdicts[key] = judge(Baseline("", old.locks), Baseline("", new.locks))
        return self._verdicts[key]

    def closeness(self, id: str, thing: Thing) -> tuple[int, int, bool]:
        """How far a thing is from a stored baseline. The least is the closest."""
        changes = self.verdict(self.now[id], thing).changes
        losses = sum(change.status == "regressed" for change in changes)
        return losses, len(changes), self.now[id].origin != thing.origin

    def named(self, thing: Thing) -> list[str]:
        """The stored baselines that have a thing's name."""
        return self._ids.get(thing.name, [])

    def kin(self, thing: Thing) -> list[str]:
        """Those that have its origin as well."""
        return [id for id in self.named(thing) if self.now[id].origin == thing.origin]

    def equal(self, thing: Thing, ids: Iterable[str] | None = None) -> list[str]:
        """Those, among *ids* or all of its name, that hold no more and no less than the thing."""
        ids = self.named(thing) if ids is None else ids
        return [id for id in ids if not self.verdict(self.now[id], thing).changes]

    def place(self, thing: Thing) -> str:
        """The id of the baseline for a thing. One is added if there is none."""
        if found := self.equal(thing, self.kin(thing)):
            return found[0]
        # An id comes from the content, so that two branches which add the same thing agree.
        digest = thing.digest
        while (id := f"shared/{thing.name}@{digest}") in self.stored:
            digest = fingerprint(digest)[:8]
        self.added.setdefault(id, thing)
        return id
