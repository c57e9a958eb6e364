"""The waivers of a branch: which are new, which were tampered with, and what they cover."""

import posixpath
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from pytest_ratchet.baseline import waivers
from pytest_ratchet.baseline.gate.tree import Tree, unix_lines
from pytest_ratchet.baseline.judge import weakens
from pytest_ratchet.baseline.model import Lock
from pytest_ratchet.errors import RatchetError


class WaiverFile(NamedTuple):
    """A waiver, with the path of its file."""

    path: str
    waiver: waivers.Waiver


class Audit(NamedTuple):
    """How the branch's waivers stand to the base's."""

    added: list[WaiverFile]
    """The sound waivers that the branch adds. Only these can cover a loss."""
    rejected: dict[str, str]
    """Why each of the other new files is not one."""
    disturbed: dict[str, tuple[str, bytes]]
    """The base's waivers that were removed or edited: which of the two, and their content."""


def audit(base: Tree, branch: Tree, spent: Callable[[], Collection[str]]) -> Audit:
    """Sort the waivers. *spent* gives the seals of all that the base has ever had."""
    old_names = {posixpath.basename(path) for path in base.waivers}
    new = [path for path in branch.waivers if posixpath.basename(path) not in old_names]
    added: list[WaiverFile] = []
    rejected = {}
    used = {*spent()} if new else set()
    for path, content in sorted(branch.read(new).items()):
        try:
            added.append(WaiverFile(path, _sound(path, content, used)))
            used.add(waivers.seal_in(path))
        except RatchetError as error:
            rejected[path] = str(error)
    return Audit(added, rejected, _disturbed(base, branch))


def covering(
    name: str, old: Lock | None, new: Lock | None, filed: Sequence[WaiverFile]
) -> list[WaiverFile]:
    """The waivers that lead a lock from *old* to *new*, or none if there is no such way.

    Before, between and after waivers the lock may only be tightened, as an update does.
    """
    steps = [
        (each, *each.waiver.locks[name].locks()) for each in filed if name in each.waiver.locks
    ]
    ways: list[tuple[Lock | None, list[WaiverFile]]] = [(old, [])]
    for lock, way in ways:  # breadth first: the list grows as it is read
        if way and not weakens(name, lock, new):
            return way
        for step in [step for step in steps if not weakens(name, lock, step[1])]:
            steps.remove(step)
            ways.append((step[2], [*way, step[0]]))
    return []


def _sound(path: str, content: bytes, used: Collection[str]) -> waivers.Waiver:
    waiver = waivers.parse(content)
    if waiver.seal in used:
        raise RatchetError("has been used before, and cannot cover a new loss")
    if waiver.seal != waivers.seal_in(path):
        raise RatchetError(
            "was edited or renamed, and no longer records a change that was accepted"
        )
    return waiver


def _disturbed(base: Tree, branch: Tree) -> dict[str, tuple[str, bytes]]:
    # A waiver is known by its file's name, so that it may move with its folder.
    places: dict[str, list[str]] = {}
    for path in branch.waivers:
        places.setdefault(posixpath.basename(path), []).append(path)
    suspect = [path for path, blob in base.waivers.items() if branch.waivers.get(path) != blob]
    disturbed = {}
    for path, content in sorted(base.read(suspect).items()):
        found = [path] if path in branch.waivers else places.get(posixpath.basename(path), [])
        if unix_lines(content) not in map(unix_lines, branch.read(found).values()):
            disturbed[found[0] if found else path] = ("edited" if found else "removed", content)
    return disturbed
