"""Carrying baselines across a rename.

A move changes no lock. It adds the old name to the baseline, so the gate judges the test under its
new name against all that the base locked under the old one.
"""

import glob
import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pytest_ratchet.atomic import write_bytes
from pytest_ratchet.baseline import files
from pytest_ratchet.baseline.gate.names import Name, Placed, real
from pytest_ratchet.baseline.gate.retire import left_behind
from pytest_ratchet.baseline.gate.selection import Selection
from pytest_ratchet.baseline.waivers import losses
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
    present = [each for each in source.on_disk() if not each.baseline.shared]
    leaving = [_planned(old, _destination(old.name, source, target)) for old in present]
    moves = leaving or list(_after_the_fact(source, target))
    if not moves:
        typed = Name(source.folder, source.id).seen_from(real("."))
        raise RatchetError(f"{printable(typed or '.')} has no baseline that is still to be moved")
    abroad = [each for each in leaving if each.old.folder != each.new.folder]
    unused = left_behind([each.old for each in abroad])
    # Everything is written before anything is deleted, so that an interrupted move loses nothing.
    copied = [path for each in leaving for path in _copy_belongings(each)]
    for old, new in {(each.old.home, each.new.home) for each in abroad}:
        for path in files.baselines_in(old / "shared"):  # no lock lists a tool that is never called
            _copy(path, new / "shared" / path.name)
    for each in moves:
        files.write(Path(each.new.name.path), each.new.baseline)
    if not source.id:
        copied += _copy_the_rest(source, target, {each.old.name.path for each in leaving})
    _delete([*(Path(each.name.path) for each in [*present, *unused]), *copied])
    return moves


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
    return Move(
        old, Placed(name.folder, replace(there or old.baseline, id=name.id, formerly=formerly))
    )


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
            yield Move(old, Placed(new.folder, replace(new.baseline, formerly=formerly)))
    if source.id and not there:  # the old baseline was deleted before the new test had one
        yield from (_planned(old, _destination(old.name, source, target)) for old in known.values())


def _copy_belongings(move: Move) -> Iterator[Path]:
    """Copy the files that are named after a baseline, such as a recording. Yield the originals."""
    old, new = (Path(each.name.path).stem for each in move)
    for path in list(move.old.home.glob(f"*/{glob.escape(old)}.*")):
        if path.stem == old and path.is_file():
            _copy(path, move.new.home / path.parent.name / f"{new}{path.suffix}")
            yield path


def _copy_the_rest(source: Selection, target: Selection, done: set[str]) -> list[Path]:
    """Copy a folder's waivers, and whatever else it keeps beside its baselines."""
    found = [path for path in Path(source.folder).glob(f"**/{files.FOLDER}/**/*") if path.is_file()]
    rest = [
        path for path in found if path.parent.name != files.FOLDER and path.as_posix() not in done
    ]
    for path in rest:
        _copy(path, target.folder / path.relative_to(source.folder))
    return rest


def _copy(source: Path, target: Path) -> None:
    if source.is_file() and not target.exists():
        write_bytes(target, source.read_bytes())


def _delete(paths: Sequence[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)
    for folder in {path.parent for path in paths}:
        with suppress(OSError):
            os.removedirs(folder)
