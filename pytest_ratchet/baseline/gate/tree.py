"""The baselines and waivers of a project, in a commit or on disk.

A tree knows each file by its git blob id, so two trees are compared without parsing what is equal.
"""

import hashlib
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from pytest_ratchet.baseline import files
from pytest_ratchet.baseline.gate import fuzz_cases
from pytest_ratchet.baseline.gate.git import Repository
from pytest_ratchet.baseline.gate.names import Placed, is_within, split
from pytest_ratchet.trace.canonical import fingerprint

EVERY_FILE = f"**/{files.FOLDER}/**"


@dataclass(frozen=True)
class Tree:
    """Files under ``__ratchet__`` folders."""

    blobs: Mapping[str, str]
    """The blob id of each path."""
    read: Callable[[Collection[str]], dict[str, bytes]]
    """Gives the content of many paths at once."""
    earlier: Callable[[str], Iterable[bytes]] = lambda path: ()
    """Gives what a path held before, latest first."""

    @cached_property
    def baselines(self) -> dict[str, str]:
        """The blob id of each baseline, and of each file of fuzz cases."""
        return {path: blob for path, blob in self.blobs.items() if not is_waiver(path)}

    @cached_property
    def waivers(self) -> dict[str, str]:
        """The blob id of each waiver."""
        return {path: blob for path, blob in self.blobs.items() if path not in self.baselines}

    def digest(self, start: str) -> str:
        """A hash that is the same for the same files below *start*, on any machine."""
        return fingerprint(
            [f"{b}{os.fsencode(p[len(start) :]).hex()}" for p, b in sorted(self.blobs.items())]
        )

    def load(self, paths: Collection[str]) -> tuple[list[Placed], dict[str, files.DamagedBaseline]]:
        """The baselines at *paths*, and what is wrong with those that cannot be read."""
        loaded, damaged = [], {}
        for path, content in sorted(self.read(paths).items()):
            try:
                loaded.append(place(path, content))
            except files.NewerBaseline:
                raise
            except files.DamagedBaseline as error:
                # A bad merge on the base must neither block its repair nor unprotect the test.
                readable = (if_readable(path, version) for version in self.earlier(path))
                if last := next(filter(None, readable), None):
                    loaded.append(last)
                else:
                    damaged[path] = error
        return loaded, damaged


def place(path: str, content: bytes) -> Placed:
    """The baseline that the file at *path* holds, or once held."""
    folder, rest = split(path)
    id = fuzz_cases.id_of(rest)
    return Placed(folder, fuzz_cases.parse(id, content, path) if id else files.parse(content, path))


def if_readable(path: str, content: bytes) -> Placed | None:
    """The same, or None for a version that was damaged."""
    try:
        return place(path, content)
    except files.DamagedBaseline:
        return None


def is_waiver(path: str) -> bool:
    """Whether a file at this path is a waiver."""
    folder, _, name = split(path)[1].partition("/")
    return folder == "waivers" and "/" not in name and files.is_baseline(name)


def is_baseline(path: str) -> bool:
    """Whether a file at this path is a baseline."""
    folder, rest = split(path)
    return bool(folder) and files.is_baseline(rest)


def has_locks(path: str) -> bool:
    """Whether a file at this path is a baseline, or holds fuzz cases."""
    folder, rest = split(path)
    return bool(folder) and (files.is_baseline(rest) or bool(fuzz_cases.id_of(rest)))


def committed(
    repository: Repository, commit: str, listing: Mapping[str, str], project: str
) -> Tree:
    """The tree of the folder *project* in *commit*, which has the files in *listing*."""
    blobs = {path: listing[path] for path in _ours(listing, project)}

    def read(paths: Collection[str]) -> dict[str, bytes]:
        contents = repository.blobs(blobs[path] for path in paths)
        return {path: contents[blobs[path]] for path in paths}

    def earlier(path: str) -> list[bytes]:
        commits = repository.history(commit, *path.rsplit("/", 1))
        versions = [edit.after for each in commits[::-1] for edit in each.edits if edit.after]
        return list(map(repository.blobs(versions).__getitem__, versions))

    return Tree(blobs, read, earlier)


def on_disk(repository: Repository, project: str) -> Tree:
    """The tree of the folder *project*, as far as a commit of everything would hold it.

    What git ignores, and what is behind a symbolic link, would not reach the next merge base.
    """
    algorithm = repository.hash_name()
    blobs = {}
    for path in _ours(repository.visible(EVERY_FILE), project):
        if not os.path.islink(path):
            try:
                content = unix_lines(_content(path))
            except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
                continue
            blob = b"blob %d\0%b" % (len(content), content)
            blobs[path] = hashlib.new(algorithm, blob, usedforsecurity=False).hexdigest()
    return Tree(blobs, read_files)


def in_folders(folders: Iterable[str]) -> Tree:
    """The baselines of these folders of tests, without asking git and so without blob ids."""
    places = [f"{folder}/{files.FOLDER}{below}" for folder in folders for below in ("", "/shared")]
    paths = (f"{at}/{name}" for at in places if os.path.isdir(at) for name in os.listdir(at))
    return Tree(
        {path: "" for path in paths if is_baseline(path) and os.path.isfile(path)}, read_files
    )


def read_files(paths: Iterable[str]) -> dict[str, bytes]:
    """The content of files on disk."""
    return {path: _content(path) for path in paths}


def unix_lines(content: bytes) -> bytes:
    """*content* without what a CRLF checkout adds."""
    return content.replace(b"\r\n", b"\n")


def _ours(paths: Iterable[str], project: str) -> list[str]:
    near = (path for path in paths if files.FOLDER in path and is_within(path, project))
    return [path for path in near if has_locks(path) or is_waiver(path)]


def _content(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read()
