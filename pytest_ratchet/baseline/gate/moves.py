"""Carrying baselines across a rename.

A move changes no lock. It adds the old name to the baseline, so the gate judges the test under its
new name against all that the base locked under the old one.
"""

import os
import shlex
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pytest_ratchet.atomic import write_bytes
from pytest_ratchet.baseline import files
from pytest_ratchet.baseline.gate import fuzz_cases
from pytest_ratchet.baseline.gate.names import Name, Placed, real
from pytest_ratchet.baseline.gate.retire import kept_beside, left_behind
from pytest_ratchet.baseline.gate.selection import Selection
from pytest_ratchet.baseline.judge import losses
from pytest_ratchet.baseline.shared import folders
from pytest_ratchet.errors import RatchetError
from pytest_ratchet.trace.text import printable


class Move(NamedTuple):
    """A test's baseline before and after."""

    old: Placed
    new: Placed


def move(source: Selection, target: Selection) -> list[Move]:
    """Move the baselines of *source*. Nothing is written unless all of them can move."""
    if source.id and not target.id:  # as `mv file folder`
        target = Selection(target.folder, source.id)
    _check(source, target)
    present = [each for each in source.on_disk() if _has_to_go(each.name, source, target)]
    leaving = [_planned(old, _destination(old.name, source, target)) for old in present]
    moves = leaving or list(_after_the_fact(source, target))
    if not moves:
        typed = Name(source.folder, source.id).seen_from(real("."))
        raise RatchetError(f"{printable(typed or '.')} has no baseline that is still to be moved")
    abroad = [each for each in moves if each.old.shared_in != each.new.shared_in]
    wanted = {each.new.shared_in for each in moves}
    unused = left_behind([each.old for each in abroad if each.old.shared_in not in wanted])
    for was, now in {(each.old.shared_in, each.new.shared_in) for each in abroad}:
        _copy_all("shared", was, now)
    for was, now in {(each.old.folder, each.new.folder) for each in leaving}:
        _copy_all(fuzz_cases.FOLDER, was, now)
    belongings = dict(_belongings(leaving, source))
    for old, new in belongings.items():
        _copy(old, new)
    for each in moves:
        files.write(Path(each.new.name.path), each.new.baseline)
    # Only now is anything deleted, so that an interrupted move loses nothing.
    originals = {*belongings, *(Path(each.name.path) for each in [*present, *unused])}
    _delete(originals - {Path(each.new.name.path) for each in moves})
    return moves


def _has_to_go(name: Name, source: Selection, target: Selection) -> bool:
    # A folder may be moved into one of its own subfolders.
    arrived = target.holds(name) and source.holds(Name(target.folder, target.id))
    return not arrived and not name.id.startswith("shared/")


def _check(source: Selection, target: Selection) -> None:
    if source == target:
        raise RatchetError("the old and the new name are the same")
    if source.id.startswith("shared/") or target.id.startswith("shared/"):
        raise RatchetError("a shared baseline moves with the tests that use it. Move those.")
    if bool(source.id) != bool(target.id) or ("::" in source.id) != ("::" in target.id):
        raise RatchetError("move a test to a test, a file to a file, or a folder to a folder")


def _destination(name: Name, source: Selection, target: Selection) -> Name:
    folder = target.folder + name.folder.removeprefix(source.folder)
    return Name(folder, target.id + name.id.removeprefix(source.id))


def _planned(old: Placed, name: Name) -> Move:
    """*old* under its new name. An update may have locked the test there already."""
    there = files.read(Path(name.path))
    lost = [c for c in losses(old.baseline, there) if c.lock != "uses"] if there else []
    if lost:
        typed = name.seen_from(real("."))
        retire = shlex.join(["ratchet", "retire", typed, "--reason", "why"])
        raise RatchetError(
            printable(
                f"{typed} has a baseline of its own, and it differs: {lost[0].message}. "
                f"Nothing was moved. To replace that baseline, first give it up: {retire}"
            )
        )
    formerly = tuple(each.seen_from(name.folder) for each in old.trail)
    new = Placed(name.folder, replace(there or old.baseline, id=name.id, formerly=formerly))
    stays = name.folder == old.folder or folders.recorded(there) is not None
    return Move(old, new if stays else _sharing_anew(new))


def _sharing_anew(test: Placed) -> Placed:
    """*test*, sharing where a new test in its folder would."""
    own = Path(test.folder)
    return test._replace(baseline=folders.sharing_in(folders.chosen_for(own), own, test.baseline))


def _after_the_fact(source: Selection, target: Selection) -> Iterator[Move]:
    """Where the files have left already, as with `git mv` of a folder, only the names are told."""
    known = {old.name: old for old in source.deleted() if not old.baseline.shared}
    there = [each for each in target.on_disk() if not each.baseline.shared]
    told = {name for each in there for name in each.trail[:-1]}
    for new in there:
        was = _destination(new.name, target, source)
        old = Placed(was.folder, replace(new.baseline, id=was.id))
        if was not in told and not known.keys().isdisjoint(old.trail):
            formerly = tuple(each.seen_from(new.folder) for each in old.trail)
            moved = Placed(new.folder, replace(new.baseline, formerly=formerly))
            stays = folders.has_shared(Path(new.shared_in))
            yield Move(known.get(was, old), moved if stays else _sharing_anew(moved))
    if source.id and not there:  # the old baseline was deleted before the new test had one
        yield from (_planned(old, _destination(old.name, source, target)) for old in known.values())


def _belongings(moves: Sequence[Move], source: Selection) -> Iterator[tuple[Path, Path]]:
    """Each file that goes along, and where to.

    A file that is named after a baseline goes, such as a recording. With a folder, all do.
    """
    renamed = {Path(old.name.path): Path(new.name.path) for old, new in moves}
    shared = {old.shared_in: new.shared_in for old, new in moves if old.shared_in != new.shared_in}
    places = {was: now for was, now in shared.items() if source.holds(Name(was, ""))}
    for was, now in (places | {old.folder: new.folder for old, new in moves}).items():
        old, new = Path(was, files.FOLDER), Path(now, files.FOLDER)
        for path, owner in kept_beside(old):
            if to := renamed.get(owner):
                yield path, to.parent / path.relative_to(old).with_stem(to.stem)
            elif not source.id:
                yield path, new / path.relative_to(old)


def _copy_all(below: str, source: str, target: str) -> None:
    for path in files.baselines_in(Path(source, files.FOLDER, below)):
        _copy(path, Path(target, files.FOLDER, below, path.name))


def _copy(source: Path, target: Path) -> None:
    if not target.exists():
        write_bytes(target, source.read_bytes())


def _delete(paths: Collection[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)
    for folder in {path.parent for path in paths}:
        with suppress(OSError):
            os.removedirs(folder)
