"""Which folder keeps what a test shares.

It is chosen when the test is locked, and the baseline records it. So nothing that changes around
the test later, such as a new ini file, parts it from its locks.
"""

import os
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from pytest_ratchet.baseline import files
from pytest_ratchet.baseline.model import Baseline

CONFIG_FILES = (
    *("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini"),
    *("pyproject.toml", "tox.ini", "setup.cfg"),
)
"""In the order that pytest tries them."""


def chosen_for(folder: Path) -> Path:
    """For new tests in *folder*: the nearest ``tests``, or else the project's top-level folder."""
    if has_shared(folder):
        return folder
    for each in (folder, *folder.parents):
        if each.name == "tests" or _is_project(each):
            return each
        if (each / ".git").exists():
            break
        if _is_project(each.parent):
            return each
        if each.is_symlink():  # from here, ".." leads somewhere else
            break
    return folder


def recorded(baseline: Baseline | None) -> str | None:
    """The way up to a test's shared baselines, or None if that is still to be chosen."""
    if baseline and (baseline.shared_in or "uses" in baseline.locks):
        return baseline.shared_in
    return None


def above(folder: str | Path, way: str) -> Path:
    """Where a recorded *way* leads from *folder*."""
    return Path(os.path.normpath(os.path.join(folder, way)))


def sharing_in(shared: Path, folder: Path, baseline: Baseline) -> Baseline:
    """The *baseline* of a test in *folder*, with its shared baselines in the folder *shared*."""
    return replace(baseline, shared_in="/".join(".." for _ in folder.relative_to(shared).parts))


def has_shared(folder: Path) -> bool:
    """Whether *folder* keeps any shared baseline."""
    return any(files.baselines_in(folder / files.FOLDER / "shared"))


def sharers(folder: Path, besides: Collection[Path]) -> Iterator[Baseline | None]:
    """The other tests whose shared baselines *folder* keeps. None stands for a damaged one."""
    for home in folder.rglob(files.FOLDER):
        for path in files.baselines_in(home):
            try:
                baseline = None if path in besides else files.read(path)
            except files.DamagedBaseline:
                yield None
            else:
                if baseline and above(home.parent, baseline.shared_in) == folder:
                    yield baseline


def has_sharers(folder: Path, besides: Collection[Path]) -> bool:
    """Whether there is any such test."""
    return any(True for _ in sharers(folder, besides))


def _is_project(folder: Path) -> bool:
    return any(os.path.isfile(folder / name) for name in (*CONFIG_FILES, "setup.py"))
