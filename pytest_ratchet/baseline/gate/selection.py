"""From what a user types, to the baselines that it means."""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pytest_ratchet.baseline import files
from pytest_ratchet.baseline.gate import tree
from pytest_ratchet.baseline.gate.git import Commit, GitError, Repository
from pytest_ratchet.baseline.gate.names import Name, Placed, is_within, real, split
from pytest_ratchet.errors import RatchetError


@dataclass(frozen=True)
class Selection:
    """A test with its cases, a class, a file, a folder, or a shared baseline."""

    folder: str
    id: str
    """What the ids in ``folder`` begin with. It is empty for a folder, and all below it."""

    @classmethod
    def of(cls, text: str) -> Self:
        """What *text* means in the working directory. It need not exist any more."""
        if not text.strip():
            raise RatchetError(
                "name a test, such as tests/test_refund.py::test_small, a file or a folder"
            )
        file, colons, rest = text.partition("::")
        before, marker, shared = f"/{text}".rpartition("/shared/")
        if marker and "@" in shared and not colons:
            return cls(real(before[1:].removesuffix(files.FOLDER)), f"shared/{shared}")
        path = real(file)
        if tree.is_baseline(path) and (baseline := files.read(Path(path))):
            return cls(split(path)[0], baseline.id)
        if colons or path.endswith(".py") or os.path.isfile(path):
            return cls(*Name.read(f"{path}{colons}{rest}", "/"))
        return cls(path, "")

    def holds(self, name: Name) -> bool:
        """Whether *name* is among what is selected."""
        if not self.id:
            return is_within(name.folder, self.folder)
        below = f"{name.id}::".startswith((f"{self.id}::", f"{self.id}["))
        return below and name.folder == self.folder

    def on_disk(self) -> list[Placed]:
        """The selected baselines as they are now."""
        below = [] if self.id else Path(self.folder).rglob(files.FOLDER)
        found = tree.in_folders({self.folder, *(each.parent.as_posix() for each in below)})
        loaded, damaged = found.load(found.baselines)
        for path, error in damaged.items():
            if not self.id or path == Name(self.folder, self.id).path:
                raise error
        # A test that has since been given parameters leaves a baseline that is none of its cases.
        exact = [each for each in loaded if each.baseline.id == self.id]
        return exact or [each for each in loaded if self.holds(each.name)]

    def deleted(self) -> list[Placed]:
        """The selected baselines that went last: since the last commit, or else in one commit."""
        try:
            repository = self.repository()
            commits = repository.history("HEAD", self.folder, tree.EVERY_FILE)
        except GitError:
            return []
        ours = [each for each in last_versions(repository, commits) if self.holds(each[1].name)]
        last = max((when for when, _ in ours), default=0)
        return [placed for when, placed in ours if when == last]

    def repository(self) -> Repository:
        """The repository that holds the selection, or held it."""
        folders = (self.folder, *map(str, Path(self.folder).parents))
        return Repository.around(next(filter(os.path.isdir, folders)))


def last_versions(
    repository: Repository, commits: Sequence[Commit]
) -> Iterator[tuple[float, Placed]]:
    """Each baseline in *commits*, after the number of the one that deleted it, or infinity."""
    last: dict[str, tuple[float, str]] = {}
    for number, commit in enumerate(commits):
        for path, before, after in commit.edits:
            if tree.has_locks(path) and (blob := after or before):
                last[path] = math.inf if after else number, blob
    contents = repository.blobs(blob for _, blob in last.values())
    for path, (when, blob) in sorted(last.items()):
        if placed := tree.if_readable(path, contents[blob]):
            yield when, placed
