"""The base's files against the branch's. Nothing here knows of git or of a test run."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from pytest_ratchet.baseline import files
from pytest_ratchet.baseline.gate.audit import WaiverFile, covering
from pytest_ratchet.baseline.gate.lineage import Lineage, with_new_ids
from pytest_ratchet.baseline.gate.names import Name, Placed, split, trail
from pytest_ratchet.baseline.gate.tree import Tree
from pytest_ratchet.baseline.judge import losses
from pytest_ratchet.baseline.model import Change


class Loss(NamedTuple):
    """What became of one of the base's baselines. ``new`` is None if it was deleted."""

    old: Placed
    new: Placed | None
    unwaived: list[Change]
    waived: list[tuple[WaiverFile, Change]]

    def restated(self) -> Placed:
        """The base's locks, under the name that their baseline has now."""
        if self.new is None:
            return self.old
        return Placed(self.new.folder, replace(self.new.baseline, locks=self.old.baseline.locks))


@dataclass
class Comparison:
    """All that differs between two trees."""

    losses: list[Loss] = field(default_factory=list)
    """One for each baseline that changed, if only by moving or tightening."""
    added: list[Placed] = field(default_factory=list)
    damaged: dict[str, files.DamagedBaseline] = field(default_factory=dict)


def compare_trees(base: Tree, branch: Tree, added: Sequence[WaiverFile]) -> Comparison:
    """Judge each baseline that differs, with the waivers that the branch has *added*."""
    news, damaged = branch.load(_differing(branch, base))
    olds, _ = base.load([path for path in _differing(base, branch) if path not in damaged])
    retired = {Name(split(path)[0], waiver.test) for path, waiver in added if waiver.retired}
    olds = with_new_ids(olds, news, retired)
    lineage = Lineage(olds, news)
    tests = [old for old in olds if not old.baseline.shared]
    filed = _by_origin(added, lineage)
    found = [
        min(
            _losses(old, lineage.successors[old.name], filed[old.name]),
            key=lambda loss: (len(loss.unwaived), loss.new is None or loss.new.name != old.name),
        )
        for old in tests
    ]
    shared = {old.name: old for old in olds if old.baseline.shared}
    carried = _carried(found, [name for name in shared if name.path not in branch.blobs])
    shared |= _loaded(base, carried.keys() - shared.keys())
    for name, old in sorted(shared.items()):
        successors = [*lineage.successors[name], *_loaded(branch, carried[name]).values()]
        found += _losses(old, successors, filed[name])
    return Comparison(found, lineage.unrelated, damaged)


def _differing(tree: Tree, other: Tree) -> list[str]:
    return [path for path, blob in tree.baselines.items() if other.blobs.get(path) != blob]


def _loaded(tree: Tree, names: Iterable[Name]) -> dict[Name, Placed]:
    loaded, _ = tree.load([name.path for name in names if name.path in tree.blobs])
    return {each.name: each for each in loaded}


def _carried(tests: Iterable[Loss], deleted: Iterable[Name]) -> dict[Name, set[Name]]:
    """For each shared baseline, the copies that carry it on where its tests have moved to."""
    carried, destinations = defaultdict(set), defaultdict(set)
    for old, new, *_ in tests:
        if new and new.shared_in != old.shared_in:
            destinations[old.shared_in].add(new.shared_in)
            for name in old.uses:
                if (copy := Name(new.shared_in, name.id)) in new.uses:
                    carried[name].add(copy)
    for name in deleted:  # no lock lists a tool that is never called
        carried[name] |= {Name(folder, name.id) for folder in destinations[name.folder]}
    return carried


def _by_origin(added: Iterable[WaiverFile], lineage: Lineage) -> dict[Name, list[WaiverFile]]:
    by_origin = defaultdict(list)
    for each in added:
        for origin in _subjects(each, lineage):
            by_origin[origin].append(each)
    return by_origin


def _subjects(filed: WaiverFile, lineage: Lineage) -> Iterator[Name]:
    # A waiver may have been written before its folder was renamed.
    for folder in lineage.sources(split(filed.path)[0]):
        if filed.waiver.test.startswith("shared/"):
            yield Name(folder, filed.waiver.test)
        elif origin := lineage.origin(trail(folder, filed.waiver.formerly, filed.waiver.test)):
            yield origin
            return


def _losses(old: Placed, successors: Sequence[Placed], filed: Sequence[WaiverFile]) -> list[Loss]:
    return [_loss(old, new, filed) for new in successors] or [_loss(old, None, filed)]


def _loss(old: Placed, new: Placed | None, filed: Sequence[WaiverFile]) -> Loss:
    loss = Loss(old, new, [], [])
    before, after = old.baseline.locks, new.baseline.locks if new else {}
    changes = losses(old.baseline, new and new.baseline)
    # The reason for giving a test up is no reason for it to come back weaker.
    filed = [each for each in filed if new is None or not each.waiver.retired]
    ways = {
        name: covering(name, before.get(name), after.get(name), filed)
        for name in {change.lock for change in changes}
    }
    for change in changes:
        loss.waived.extend((each, change) for each in ways[change.lock])
        if not ways[change.lock]:
            loss.unwaived.append(change)
    return loss
