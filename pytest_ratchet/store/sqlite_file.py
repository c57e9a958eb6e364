"""Opening a SQLite store: private, ignored by git, and never at another file's expense."""

import os
import re
import sqlite3
import subprocess
from contextlib import suppress
from pathlib import Path

from pytest_ratchet.store.errors import Damaged, StoreError
from pytest_ratchet.store.sql import SqlTables

# SQLite's own waits grow to 100 ms, and a process that waits so long loses every race.
_BUSY_TIMEOUT = 0.003
# Up to this size, reading every page takes about as long as opening the file.
_CHECK_BELOW = 2**21


def connect(path: Path, *, create: bool) -> sqlite3.Connection | None:
    """A connection to the store at *path*, or None if there is none and it is not to be made."""
    if path.is_dir():
        raise StoreError(f"the store {path} is a folder. Name a file, such as {path / 'store.db'}")
    if not path.exists():
        if not create:
            return None
        _make_file(path)
    connection = sqlite3.connect(path, _BUSY_TIMEOUT, isolation_level=None, check_same_thread=False)
    try:
        if _is_empty(connection, path):
            if not create:
                connection.close()
                return None
            _make_tables(connection, path)
        SqlTables(connection.execute).check_version(str(path))
        if create:
            if path.stat().st_size < _CHECK_BELOW:
                check(connection, path)
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute(
                "PRAGMA fullfsync = ON"
            )  # or macOS leaves a sync in the disk's cache
    except BaseException:
        connection.close()
        raise
    return connection


def check(connection: sqlite3.Connection, path: Path) -> None:
    """Read every page, and compare each index with its table."""
    ((finding,),) = connection.execute("PRAGMA integrity_check(1)").fetchall()
    if finding != "ok":
        raise damaged(path, finding.splitlines()[-1])


def damaged(path: Path, finding: object) -> Damaged:
    """The error for a file that SQLite cannot make sense of."""
    return Damaged(
        f"the store {path} is damaged, or is not a store ({finding}). It was left untouched. "
        "Restore it from a backup, or name another file."
    )


def _is_empty(connection: sqlite3.Connection, path: Path) -> bool:
    tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
    if tables and "ratchet_schema" not in tables:
        raise StoreError(
            f"{path} is another program's database, not a store. It was left untouched."
        )
    if path.stat().st_size == 1:  # which SQLite takes for an empty database
        raise damaged(path, "file is not a database")
    return not tables


def _make_file(path: Path) -> None:
    ours = path.parent.name == ".ratchet" or not path.parent.exists()
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    if ours:
        _ignore(path.parent / ".gitignore", "/.gitignore", *_patterns(path.name))
    elif any((folder / ".git").exists() for folder in path.parents):
        _exclude(path)
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))


def _make_tables(connection: sqlite3.Connection, path: Path) -> None:
    if path.stat().st_mode & 0o077:
        with suppress(PermissionError):  # another user made the file, to share it
            path.chmod(0o600)
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        if _is_empty(connection, path):
            SqlTables(connection.execute).create()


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
