"""The gate itself: the files against the merge base, and the run against the files."""

import os
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from typing import NamedTuple

from pytest_ratchet.baseline import files, waivers
from pytest_ratchet.baseline.gate import project, tree
from pytest_ratchet.baseline.gate.attendance import Attendance
from pytest_ratchet.baseline.gate.audit import Audit, audit
from pytest_ratchet.baseline.gate.comparison import Comparison, Loss, compare_trees
from pytest_ratchet.baseline.gate.git import Repository
from pytest_ratchet.baseline.gate.names import Placed, is_within
from pytest_ratchet.baseline.gate.renames import renamed
from pytest_ratchet.baseline.gate.wording import Problem, WaivedLoss, Wording
from pytest_ratchet.baseline.shared.folders import CONFIG_FILES


class Outcome(NamedTuple):
    """The gate's verdict. It passes if there are no problems, and no test failed."""

    problems: list[Problem]
    waived: list[WaivedLoss]
    moved: dict[str, str]
    unwaived: list[Loss]


class Base:
    """A merge base, and the project as that commit defines it."""

    def __init__(self, repository: Repository, commit: str, folder: str) -> None:
        self._repository, self._commit = repository, commit
        listing = repository.committed(commit)
        configs = {path: listing[path] for path in listing if path.endswith(CONFIG_FILES)}
        contents = repository.blobs(configs.values())
        self._projects = project.configured({path: contents[b] for path, b in configs.items()})
        self._project = folder
        self.folder = folder
        """Its files are compared. It is wider than the project if that may have been moved."""
        self.tree = tree.committed(repository, commit, listing, folder)
        if not self.tree.baselines:
            gone = filter(tree.is_baseline, repository.deleted_since(commit, tree.EVERY_FILE))
            self.folder = posixpath.commonpath([folder, *gone])
        elif _projects_at([folder]):
            # A configuration file that the branch adds moves pytest's root folder, not the gate's.
            self.folder = self._project = project.enclosing(folder, self._projects)
        if self.folder != folder:
            self.tree = tree.committed(repository, commit, listing, self.folder)
        self.spent = cache(self._spent)

    def judge(self, branch: tree.Tree) -> tuple[Audit, Comparison]:
        """Compare the *branch*'s files with these."""
        audited = audit(self.tree, branch, self.spent)
        return audited, compare_trees(self.tree, branch, audited.added)

    def of_other_projects(self, branch: tree.Tree, comparison: Comparison) -> set[str]:
        """The baselines whose tests another run checks."""
        new = {posixpath.dirname(path) for path in branch.baselines.keys() - self.tree.blobs.keys()}
        above = {path[:at] for path in new for at, mark in enumerate(path) if mark == "/"}
        here = _projects_at([folder for folder in above if is_within(folder, self._project)])
        # Only where the base protects nothing may the branch say that a project begins.
        folders = project.nested(self._project, self._projects) + [
            folder
            for folder in project.nested(self._project, here)
            if not any(is_within(path, folder) for path in self.tree.baselines)
        ]

        def is_theirs(path: str) -> bool:
            return not is_within(path, self._project) or any(is_within(path, f) for f in folders)

        # Nor does a test escape by being moved into one.
        ours = (new for old, new, *_ in comparison.losses if new and not is_theirs(old.folder))
        return set(filter(is_theirs, branch.baselines)) - {new.name.path for new in ours}

    def _spent(self) -> set[str]:
        pattern = f"**/{files.FOLDER}/{waivers.FOLDER}/*"
        commits = self._repository.history(self._commit, self.folder, pattern)
        return {waivers.seal_in(edit.path) for commit in commits for edit in commit.edits}


class Gate:
    """The gate of the project in *folder*. Making it fails if git cannot find the merge base."""

    def __init__(self, folder: str, wording: Wording) -> None:
        self.repository, self.wording = Repository.around(folder), wording
        make = partial(Base, self.repository, folder=folder)
        self.bases = [make(commit) for commit in self.repository.merge_bases(wording.ref)]

    def branch(self, base: Base) -> tree.Tree:
        """The files on disk that *base* is compared with."""
        return tree.on_disk(self.repository, base.folder)

    def verdict(self, attendance: Attendance, unlocked: Sequence[Placed] = ()) -> Outcome:
        """Judge the working tree. *unlocked* are new tests, which may be old ones renamed."""
        say = self.wording
        problems = [] if attendance.ran else [Problem("the gate", "no test ran at all")]
        losses: list[Loss] = []
        for base in self.bases:
            branch = self.branch(base)
            audited, comparison = base.judge(branch)
            elsewhere = base.of_other_projects(branch, comparison)
            absences, damaged = attendance.absences(branch, elsewhere)
            lost = [loss for loss in comparison.losses if loss.unwaived]
            gone = [loss.old for loss in lost if loss.new is None]
            gone += [absence.placed for absence in absences if absence.fate == "gone"]
            passing = [n for n in comparison.added if attendance.fates.get(n.name.path) == "passed"]
            renames = renamed(gone, [*passing, *unlocked])
            # Shared baselines follow their tests, so the suggested move is all there is to say.
            leaving = {each.shared_in for each in gone if each.name in renames}
            lost = [
                loss
                for loss in lost
                if loss.new or not (loss.old.baseline.shared and loss.old.folder in leaving)
            ]
            problems += [
                *(say.damaged(*each) for each in (damaged | comparison.damaged).items()),
                *(problem for loss in lost for problem in say.lost(loss, renames)),
                *(say.absent(each, renames) for each in absences if not each.excused),
                *say.tampered(audited),
                *map(say.unseen, _unseen(attendance.fates, branch)),
            ]
            losses += comparison.losses
        return Outcome(
            list(dict.fromkeys(problems)),
            list(dict.fromkeys(each for loss in losses for each in say.waived(loss))),
            say.moved(losses),
            [loss for loss in losses if loss.unwaived],
        )


def _projects_at(folders: Sequence[str]) -> dict[str, list[str]]:
    paths = (f"{folder}/{name}" for folder in folders for name in CONFIG_FILES)
    return project.configured(tree.read_files(filter(os.path.isfile, paths)))


def _unseen(checked: Mapping[str, str], branch: tree.Tree) -> Iterator[str]:
    return filter(os.path.lexists, sorted(checked.keys() - branch.blobs.keys()))
