"""What the gate says: the test, the lock, and the command to type next."""

from __future__ import annotations

import posixpath
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from pytest_ratchet.baseline.files import DamagedBaseline, EditedBaseline
from pytest_ratchet.baseline.gate.attendance import ORPHANED, Absence, Fate
from pytest_ratchet.baseline.gate.names import Name, Placed, split
from pytest_ratchet.baseline.gate.renames import widest_move

if TYPE_CHECKING:  # these bring pydantic, which a run without the gate does not need
    from pytest_ratchet.baseline.gate.audit import Audit, WaiverFile
    from pytest_ratchet.baseline.gate.comparison import Loss

_RUN_ALL = "The gate needs every protected test. For shards, use `ratchet gate`."
_HOOKS = "Look for a hook that replaces its call or edits its report."
_ABSENT: dict[Fate, tuple[str, str]] = {
    "gone": ("has a baseline, but the test is gone", ""),
    "unmarked": ("has a baseline, but the test is no longer marked", ""),
    "unused": ("is locked, but no test uses it any more", ""),
    "skipped": ("was skipped", 'If it cannot run here, add may_skip="why" and accept that.'),
    "xfailed": ("is expected to fail (xfail or pending)", "Take that away, and make it pass."),
    "unchecked": ("was reported as passed, but did not hold its baseline", _HOOKS),
    "unreached": ("was never reached, as the run ended early", _RUN_ALL),
    "deselected": ("was deselected", _RUN_ALL),
    "broken": ("could not be collected", "Mend the error in its file."),
    "uncollected": (
        "was not collected",
        "Look at the paths given, testpaths, norecursedirs, --ignore and collect_ignore.",
    ),
}


class Problem(NamedTuple):
    """One reason for the gate to fail."""

    test: str
    message: str
    lock: str = ""
    remedy: str = ""
    path: str = ""


class WaivedLoss(NamedTuple):
    """A loss that a waiver of the branch covers."""

    test: str
    reason: str
    locks: tuple[str, ...]
    date: str
    path: str


@dataclass(frozen=True)
class Wording:
    """Names things from pytest's *root* folder, and words commands for the folder *cwd*."""

    root: str
    cwd: str
    ref: str = ""
    sharded: bool = False

    def lost(self, loss: Loss, renamed: Mapping[Name, Name]) -> Iterator[Problem]:
        """What a baseline lost without a waiver."""
        old, new = loss.old, loss.new
        if new is None:
            locks = ", ".join(change.lock for change in loss.unwaived)
            remedy = self._move(old, renamed) or f"If that is meant: {self._accept}"
            yield self._problem(old, "its baseline was deleted", locks, remedy)
            return
        remedy = f"If that is meant: {self._accept}"
        for message in dict.fromkeys(change.message for change in loss.unwaived):
            locks = ", ".join(c.lock for c in loss.unwaived if c.message == message)
            moved = "" if new.name == old.name else f" (it was {self.name(old.name)})"
            message = f"weaker than at the merge base{moved}, with no waiver: {message}"
            yield self._problem(new, message, locks, remedy)

    def absent(self, absence: Absence, renamed: Mapping[Name, Name]) -> Problem:
        """A baseline that was not checked."""
        placed, (message, remedy) = absence.placed, _ABSENT[absence.fate]
        if absence.fate in ORPHANED:
            retire = shlex.join(["ratchet", "retire", self._typed(placed.name), "--reason", "why"])
            remedy = self._move(placed, renamed) or f"To give it up: {retire}"
        elif self.sharded and absence.fate in ("deselected", "uncollected"):
            remedy = "No shard ran it. Is a shard's report missing?"
        locks = ", ".join(placed.baseline.locks) if placed.baseline.shared else "passes"
        return self._problem(placed, message, locks, remedy)

    def damaged(self, path: str, error: DamagedBaseline) -> Problem:
        """A baseline that cannot be read."""
        test, locks = self.path(path), ""
        if isinstance(error, EditedBaseline):
            test, locks = self.name(Name(split(path)[0], error.id)), ", ".join(error.locks)
        return Problem(test, str(error).replace(path, self.path(path)), locks, "", self.path(path))

    def unseen(self, path: str) -> Problem:
        """A baseline that no commit would hold."""
        message = (
            "is ignored by git, a symbolic link, or outside the project, so it protects nothing"
        )
        check = shlex.join(["git", "check-ignore", "-v", posixpath.relpath(path, self.cwd)])
        remedy = f"Commit it as a plain file. This shows a rule that ignores it: {check}"
        return Problem(self.path(path), message, "", remedy, self.path(path))

    def tampered(self, audited: Audit) -> Iterator[Problem]:
        """The waivers that are not as they should be."""
        for path, (what, _) in audited.disturbed.items():
            message, remedy = f"is an old waiver, and was {what}", f"To restore it: {self._accept}"
            yield Problem(self.path(path), message, "", remedy, self.path(path))
        for path, why in audited.rejected.items():
            remedy = f"Delete that waiver, then: {self._accept}"
            yield Problem(self.path(path), why, "", remedy, self.path(path))

    def waived(self, loss: Loss) -> Iterator[WaivedLoss]:
        """What a baseline lost under each waiver, in the gate's words and not the waiver's."""
        by_path: dict[str, tuple[WaiverFile, list[str]]] = {}
        for filed, change in loss.waived:
            by_path.setdefault(filed.path, (filed, []))[1].append(change.message)
        for (path, waiver), lines in by_path.values():
            test = self.name((loss.new or loss.old).name)
            yield WaivedLoss(
                test, waiver.reason, tuple(dict.fromkeys(lines)), waiver.date, self.path(path)
            )

    def moved(self, losses: Sequence[Loss]) -> dict[str, str]:
        """The old name of each test that was moved, by its new name."""
        return {
            self.name(new.name): self.name(old.name)
            for old, new, *_ in losses
            if new and new.name != old.name and not old.baseline.shared
        }

    def name(self, name: Name) -> str:
        """A test's id, as pytest shows it."""
        return name.seen_from(self.root)

    def path(self, path: str) -> str:
        """A file's path, as pytest shows it."""
        return posixpath.relpath(path, self.root)

    @property
    def _accept(self) -> str:
        here = posixpath.relpath(self.root, self.cwd)
        where = [] if here == "." else [here]
        return shlex.join(["pytest", *where, "--ratchet-accept", "why", "--ratchet-base", self.ref])

    def _move(self, old: Placed, renamed: Mapping[Name, Name]) -> str:
        if old.name not in renamed:
            return ""
        names = map(self._typed, widest_move(old.name, renamed[old.name]))
        move = shlex.join(["ratchet", "move", *names])
        return f"{self.name(renamed[old.name])} behaves the same. If it was renamed: {move}"

    def _typed(self, name: Name) -> str:
        typed = name.seen_from(self.cwd)
        return f"./{typed}" if typed.startswith("-") else typed

    def _problem(self, placed: Placed, message: str, locks: str, remedy: str) -> Problem:
        return Problem(self.name(placed.name), message, locks, remedy, self.path(placed.name.path))
