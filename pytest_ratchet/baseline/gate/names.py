"""Where a baseline is, and where it has been.

Paths are absolute, with forward slashes, so that nothing depends on pytest's root folder. They are
text because a gate handles many thousands.
"""

import posixpath
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, Self

from pytest_ratchet.baseline import files
from pytest_ratchet.baseline.gate import fuzz_cases
from pytest_ratchet.baseline.model import Baseline
from pytest_ratchet.baseline.shared import folders
from pytest_ratchet.baseline.shared.sighting import uses_of

_INSIDE = f"/{files.FOLDER}/"


class Name(NamedTuple):
    """A baseline's id, with the folder of tests that it belongs to."""

    folder: str
    id: str

    @classmethod
    def read(cls, text: str, start: str) -> Self:
        """The name of the test that *text* leads to from the folder *start*."""
        file, colons, rest = text.partition("::")
        folder, file = posixpath.split(posixpath.normpath(posixpath.join(start, file)))
        return cls(folder, file + colons + rest)

    def seen_from(self, start: str) -> str:
        """The name as it is typed in the folder *start*."""
        way = posixpath.relpath(self.folder, start)
        return self.id if way == "." else f"{way}/{self.id}"

    @property
    def path(self) -> str:
        """The baseline's file."""
        return f"{self.folder}{_INSIDE}{fuzz_cases.file_name(self.id) or files.file_name(self.id)}"

    @property
    def test_file(self) -> str:
        """The file that holds the test."""
        return f"{self.folder}/{self.id.partition('::')[0]}"


class Placed(NamedTuple):
    """A baseline, with the folder of tests that it belongs to."""

    folder: str
    baseline: Baseline

    @property
    def name(self) -> Name:
        """What it is called now."""
        return Name(self.folder, self.baseline.id)

    @property
    def home(self) -> Path:
        """Its ``__ratchet__`` folder."""
        return Path(self.folder, files.FOLDER)

    @property
    def trail(self) -> tuple[Name, ...]:
        """Every name that it has had, the present one last."""
        return trail(self.folder, self.baseline.formerly, self.baseline.id)

    @property
    def shared_in(self) -> str:
        """The folder that keeps its shared baselines: its own, or one above."""
        way = self.baseline.shared_in
        return folders.above(self.folder, way).as_posix() if way else self.folder

    @property
    def uses(self) -> list[Name]:
        """The shared baselines that it relies on."""
        return [Name(self.shared_in, id) for id in sorted(uses_of(self.baseline))]


def trail(folder: str, formerly: Iterable[str], id: str) -> tuple[Name, ...]:
    """The names that a baseline or a waiver in *folder* lists, the present one last."""
    return (*(Name.read(text, folder) for text in formerly), Name(folder, id))


def real(path: str | Path) -> str:
    """Any path in the form that the gate uses."""
    return Path(path).resolve().as_posix()


def top_of(folder: Path) -> Path | None:
    """The top of the working tree that holds *folder*, found without running git."""
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)


def split(path: str) -> tuple[str, str]:
    """The folder of tests, and the rest of the path below its ``__ratchet__``."""
    folder, _, rest = path.rpartition(_INSIDE)
    return folder, rest


def is_within(path: str, folder: str) -> bool:
    """Whether *path* is *folder*, or is anywhere below it."""
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")
