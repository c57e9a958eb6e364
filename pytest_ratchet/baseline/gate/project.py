"""Which part of a repository is the project.

A pull request can change pytest's configuration, so the answer is taken from the base.
"""

import configparser
import fnmatch
import posixpath
import shlex
import tomllib
from collections.abc import Mapping
from typing import Any

from pytest_ratchet.baseline.gate.names import is_within
from pytest_ratchet.baseline.shared.folders import CONFIG_FILES


def configured(contents: Mapping[str, bytes]) -> dict[str, list[str]]:
    """The folders that these files configure pytest for, each with its ``testpaths``."""
    folders: dict[str, list[str]] = {}
    ours = [path for path in contents if posixpath.basename(path) in CONFIG_FILES]
    for path in sorted(ours, key=lambda path: CONFIG_FILES.index(posixpath.basename(path))):
        folder, name = posixpath.split(path)
        try:
            options = _options(name, contents[path].decode("utf-8-sig"))
            if options is not None:
                paths = options.get("testpaths", [])
                folders.setdefault(folder, shlex.split(paths) if isinstance(paths, str) else paths)
        except (ValueError, AttributeError, configparser.Error):
            continue  # a template or a fixture, which pytest could not read either
    return folders


def enclosing(folder: str, projects: Mapping[str, list[str]]) -> str:
    """The nearest of *projects* at or above *folder*, or *folder* itself if there is none."""
    return max((each for each in projects if is_within(folder, each)), key=len, default=folder)


def nested(project: str, projects: Mapping[str, list[str]]) -> list[str]:
    """The projects inside *project* that its ``testpaths`` leave out."""
    patterns = [posixpath.normpath(f"{project}/{p}") for p in projects.get(project) or ["."]]
    inside = [folder for folder in projects if folder != project and is_within(folder, project)]
    return [folder for folder in inside if not any(_overlaps(folder, p) for p in patterns)]


def _overlaps(folder: str, pattern: str) -> bool:
    pairs = zip(folder.split("/"), pattern.partition("/**")[0].split("/"), strict=False)
    return all(name == part or fnmatch.fnmatch(name, part) for name, part in pairs)


def _options(name: str, text: str) -> Any:
    default: dict[str, str] | None = {} if name.lstrip(".").startswith("pytest.") else None
    if name == "pyproject.toml":
        table = tomllib.loads(text).get("tool", {}).get("pytest")
        return table.get("ini_options", table) if table else None
    if name.endswith(".toml"):
        return tomllib.loads(text).get("pytest", default)
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_string(text)
    section = "tool:pytest" if name == "setup.cfg" else "pytest"
    return parser[section] if parser.has_section(section) else default
