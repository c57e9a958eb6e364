"""Where a test's baseline is."""

import functools
import os
from pathlib import Path
from typing import NamedTuple

import pytest

from pytest_ratchet.baseline.files import FOLDER, file_name
from pytest_ratchet.trace.secrets import Redactor

_REDACTOR = pytest.StashKey[Redactor]()


class Place(NamedTuple):
    """The names of one test. Those that are text start from pytest's root folder."""

    test: str
    """Its id in reports."""
    id: str
    """Its baseline's id."""
    path: str
    """Its own file."""
    file: str
    """Its baseline's file."""
    folder: Path
    """The ``__ratchet__`` folder beside it."""

    @property
    def baseline(self) -> Path:
        """Its baseline's file."""
        return self.folder / self.file.rpartition("/")[2]


def place_of(item: pytest.Item) -> Place:
    """The names of a test. They do not come from its node id, which plugins rewrite."""
    names = []
    for node in item.iter_parents():
        if isinstance(node, pytest.File):
            break
        names.append(node.name)
    name = "::".join(reversed(names))
    path, home, folder = _beside(item.path, item.config.rootpath)
    id = f"{item.path.name}::{_without_secrets(item, name) if '[' in name else name}"
    return Place(f"{path}::{name}", id, path, f"{home}/{file_name(id)}", folder)


def from_root(path: Path, root: Path) -> str:
    """A path as reports give it."""
    return os.path.relpath(path, root).replace(os.sep, "/")


def _without_secrets(item: pytest.Item, name: str) -> str:
    stash = item.config.stash
    if _REDACTOR not in stash:
        stash[_REDACTOR] = Redactor()
    hidden = stash[_REDACTOR].text(name)
    if hidden == name:
        return name
    # Two cases may differ in nothing but their secrets.
    indices = item.callspec.indices.values() if hasattr(item, "callspec") else ()
    return f"{hidden}#{'.'.join(map(str, indices))}"


@functools.lru_cache(maxsize=64)
def _beside(path: Path, root: Path) -> tuple[str, str, Path]:
    folder = path.parent / FOLDER
    return from_root(path, root), from_root(folder, root), folder
