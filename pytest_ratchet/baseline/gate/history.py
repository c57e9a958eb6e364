"""When each lock came and went, and why, as git has it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from pytest_ratchet.baseline import waivers
from pytest_ratchet.baseline.gate import tree
from pytest_ratchet.baseline.gate.audit import WaiverFile
from pytest_ratchet.baseline.gate.comparison import Loss, compare_trees
from pytest_ratchet.baseline.gate.git import Commit, Edit
from pytest_ratchet.baseline.gate.names import Name
from pytest_ratchet.baseline.gate.selection import Selection, last_versions
from pytest_ratchet.baseline.judge import judge
from pytest_ratchet.errors import RatchetError


class Event(NamedTuple):
    """What one commit did to one lock."""

    commit: Commit
    name: Name
    what: Literal["locked", "tightened", "waived", "lost", "moved"]
    lock: str = ""
    change: str = ""
    reason: str = ""


def events(selection: Selection) -> list[Event]:
    """The history of the selected baselines, oldest first and under their other names too."""
    repository = selection.repository()
    repository.require_history()
    commits = repository.history("HEAD", repository.top, tree.EVERY_FILE)
    trails = [placed.trail for _, placed in last_versions(repository, commits)]
    paths = {name.path for trail in trails if any(map(selection.holds, trail)) for name in trail}
    edits = [e for c in commits for e in c.edits if e.path in paths or tree.is_waiver(e.path)]
    contents = repository.blobs(blob for e in edits for blob in (e.before, e.after) if blob)
    found: list[Event] = []
    later: list[WaiverFile] = []
    for commit in reversed(commits):  # a waiver comes with its loss, or after it
        later[:0] = _added(commit.edits, contents)
        if ours := [edit for edit in commit.edits if edit.path in paths]:
            before = _tree({edit.path: edit.before for edit in ours}, contents)
            after = _tree({edit.path: edit.after for edit in ours}, contents)
            found[:0] = _events(commit, before, after, later)
    return found


def _tree(sides: Mapping[str, str | None], contents: Mapping[str, bytes]) -> tree.Tree:
    blobs = {path: blob for path, blob in sides.items() if blob}
    return tree.Tree(blobs, lambda paths: {path: contents[blobs[path]] for path in paths})


def _added(edits: Iterable[Edit], contents: Mapping[str, bytes]) -> Iterator[WaiverFile]:
    for path, before, after in edits:
        if after and not before and tree.is_waiver(path):
            with suppress(RatchetError):
                yield WaiverFile(path, waivers.parse(contents[after]))


def _events(
    commit: Commit, before: tree.Tree, after: tree.Tree, filed: Sequence[WaiverFile]
) -> Iterator[Event]:
    comparison = compare_trees(before, after, filed)
    for new in comparison.added:
        yield from (Event(commit, new.name, "locked", lock) for lock in new.baseline.locks)
    for loss in comparison.losses:
        yield from _changes(commit, loss)


def _changes(commit: Commit, loss: Loss) -> Iterator[Event]:
    old, new = loss.old, loss.new
    name = (new or old).name
    if name != old.name:
        yield Event(commit, name, "moved", change=f"was {old.name.seen_from(name.folder)}")
    for filed, change in loss.waived:
        yield Event(commit, name, "waived", change.lock, change.message, filed.waiver.reason)
    for change in loss.unwaived:
        yield Event(commit, name, "lost", change.lock, change.message)
    for change in judge(old.baseline, new.baseline).changes if new else ():
        if change.lock not in old.baseline.locks:
            yield Event(commit, name, "locked", change.lock)
        elif change.status != "regressed":
            yield Event(commit, name, "tightened", change.lock, change.message)
