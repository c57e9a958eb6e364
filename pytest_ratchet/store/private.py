"""Making a store's file, so that other users cannot read it and git does not see it."""

import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path


def make_private_file(path: Path) -> None:
    """Create an empty file, unless another process just has."""
    ours = path.parent.name == ".ratchet" or not path.parent.exists()
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    if ours:
        _ignore(path.parent / ".gitignore", "/.gitignore", *_patterns(path.name))
    elif any((folder / ".git").exists() for folder in path.parents):
        _exclude(path)
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))


def _exclude(path: Path) -> None:
    """Ignore a store that lies among the user's files, without changing any that git tracks."""
    command = ["git", "rev-parse", "--git-path", "info/exclude", "--show-prefix"]
    with suppress(OSError, subprocess.CalledProcessError):
        found = subprocess.run(command, cwd=path.parent, capture_output=True, check=True)
        exclude, prefix = os.fsdecode(found.stdout).split("\n")[:2]
        (path.parent / exclude).parent.mkdir(exist_ok=True)
        _ignore(path.parent / exclude, *_patterns(prefix + path.name))


def _patterns(name: str) -> list[str]:
    escaped = re.sub(r"[][*?\\ ]", r"\\\g<0>", name)
    return [f"/{escaped}{suffix}" for suffix in ("", "-wal", "-shm", "-journal")]


def _ignore(file: Path, *patterns: str) -> None:
    with file.open("a+b") as stream:
        stream.seek(0)
        present = stream.read().splitlines()
        if missing := [line for line in map(os.fsencode, patterns) if line not in present]:
            stream.write(b"\n".join([b"", *missing, b""]))
