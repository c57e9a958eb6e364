"""All that is asked of git. No question takes more processes for more files."""

import io
import os
import re
import shlex
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.trace.text import printable

_GIT = ("git", "--no-replace-objects", "-c", "core.warnAmbiguousRefs=true")
_SHALLOW = (
    "this is a shallow clone, which lacks the history that is needed. "
    "Run `git fetch --unshallow`, or give actions/checkout `fetch-depth: 0`."
)


class GitError(RatchetError):
    """git cannot answer, so nothing may be assumed."""


class Edit(NamedTuple):
    """What a commit did to one file. A blob id is None where there was no file."""

    path: str
    before: str | None
    after: str | None


class Commit(NamedTuple):
    """A commit, with its edits to the files that were asked about."""

    id: str
    date: str
    subject: str
    edits: list[Edit]


@dataclass(frozen=True)
class Repository:
    """A git working tree. All paths, its ``top`` too, are absolute and have forward slashes."""

    top: str

    @classmethod
    def around(cls, folder: str) -> "Repository":
        """The repository that holds *folder*."""
        found = _git(folder, "rev-parse", "--show-toplevel")
        if found.returncode:
            raise GitError(
                f"{printable(folder)} is not in a git repository that can be read. "
                f"Work in a `git clone` of the project, or run `git init`. {_complaint(found)}"
            )
        return cls(Path(os.fsdecode(found.stdout.removesuffix(b"\n"))).resolve().as_posix())

    def head(self) -> str | None:
        """The commit that is checked out, or None before the first."""
        return _git(self.top, "rev-parse", "-q", "--verify", "HEAD").stdout.decode().strip() or None

    def hash_name(self) -> str:
        """The algorithm that makes blob ids."""
        return self._ask("rev-parse", "--show-object-format").strip()

    def require_history(self) -> None:
        """Refuse a shallow clone, where the merge base may be missing or, worse, wrong."""
        if self._ask("rev-parse", "--is-shallow-repository").strip() != "false":
            raise GitError(_SHALLOW)

    def merge_bases(self, ref: str) -> list[str]:
        """The merge base of HEAD and *ref*. Criss-cross merges leave more than one."""
        self.require_history()
        found = _git(self.top, "merge-base", "--all", "HEAD", self._commit(ref))
        if found.returncode:
            raise GitError(
                f"HEAD shares no history with {ref!r}. "
                "Name the branch that this one will be merged into; `git branch --all` lists them."
            )
        return found.stdout.decode().split()

    def committed(self, commit: str) -> dict[str, str]:
        """The blob id of each file in *commit*."""
        entries = (line.partition("\t") for line in self._lines("ls-tree", "-rz", commit))
        return {f"{self.top}/{path}": about.rpartition(" ")[2] for about, _, path in entries}

    def visible(self, pattern: str) -> list[str]:
        """The files matching a glob that are tracked, or that ``git add`` would take."""
        found = self._lines("ls-files", "-zco", "--exclude-standard", "--", f":(glob){pattern}")
        return [f"{self.top}/{path}" for path in found]

    def deleted_since(self, commit: str, pattern: str) -> list[str]:
        """The files matching a glob that *commit* has and the working tree does not."""
        options = "-z", "--name-only", "--no-renames", "--diff-filter=D"
        found = self._lines("diff-index", *options, commit, "--", f":(glob){pattern}")
        return [f"{self.top}/{path}" for path in found]

    def blobs(self, ids: Iterable[str]) -> dict[str, bytes]:
        """The content of each blob."""
        wanted = sorted(set(ids))
        if not wanted:
            return {}
        answer = io.BytesIO(self._bytes("cat-file", "--batch", lines=wanted))
        contents = {}
        for blob in wanted:
            _, kind, *size = answer.readline().split()
            if kind != b"blob":
                raise GitError(f"git cannot read object {blob}. Run `git fetch --refetch`.")
            contents[blob] = answer.read(int(size[0]) + 1)[:-1]
        return contents

    def history(self, commit: str, folder: str, pattern: str) -> list[Commit]:
        """The commits up to *commit* that changed a glob's files in *folder*, oldest first."""
        start = re.sub(r"[][*?\\]", r"\\\g<0>", f"{folder}/".removeprefix(f"{self.top}/"))
        # Each option after --raw overrules a setting that users have in their git configuration.
        fields = self._lines(
            *("log", "-z", "--format=%H %as %s", "--reverse", "--topo-order", "-c", "--raw"),
            *("--no-abbrev", "--no-renames", "--no-follow", "--no-show-signature", "--root"),
            *(commit, "--", f":(glob){start}{pattern}"),
        )
        commits: list[Commit] = []
        stream = iter(fields)
        for field in stream:
            if field.lstrip("\n").startswith(":"):
                words = field.split()  # for a merge: each mode, then each blob, then the status
                before, after = (
                    b if b.strip("0") else None for b in (words[len(words) // 2], words[-2])
                )
                commits[-1].edits.append(Edit(f"{self.top}/{next(stream)}", before, after))
            else:
                name, date, subject = field.split(" ", 2)
                commits.append(Commit(name, date, subject, []))
        return commits

    def _commit(self, ref: str) -> str:
        if not ref.strip() or ref.startswith(("-", "^")) or ref != printable(ref):
            raise GitError(f"{ref!r} cannot be a base. Name a branch, such as origin/main.")
        found = _git(self.top, "rev-parse", "--verify", f"{ref}^{{commit}}")
        if found.returncode:
            branch = ref.removeprefix("refs/remotes/").removeprefix("origin/")
            fetch = shlex.quote(f"{branch}:refs/remotes/origin/{branch}")
            raise GitError(
                f"git does not know {ref!r}. If it is a branch, run `git fetch origin {fetch}` "
                f"and name it as {shlex.quote(f'origin/{branch}')}."
            )
        # Anyone may push a tag called origin/main, and git would prefer it to the branch.
        if b"ambiguous" in found.stderr:
            raise GitError(
                f"more than one ref is called {ref!r}. "
                f"Give its full name, from `git show-ref {shlex.quote(ref)}`."
            )
        return found.stdout.decode().strip()

    def _lines(self, *args: str) -> list[str]:
        return [line for line in self._ask(*args).split("\0") if line]

    def _ask(self, *args: str) -> str:
        return os.fsdecode(self._bytes(*args))

    def _bytes(self, *args: str, lines: Iterable[str] = ()) -> bytes:
        done = _git(self.top, *args, lines=lines)
        if done.returncode:
            raise GitError(f"`git {args[0]}` failed. {_complaint(done)}")
        return done.stdout


def _git(folder: str, *args: str, lines: Iterable[str] = ()) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(
            [*_GIT, "-C", folder, *args],
            input="".join(f"{line}\n" for line in lines).encode(),
            capture_output=True,
            # With literal pathspecs a glob would match nothing, and there would be nothing to lose.
            env={**os.environ, "LC_ALL": "C", "GIT_LITERAL_PATHSPECS": "0"},
        )
    except OSError as error:
        raise GitError(
            f"git cannot be run ({error.strerror}). Install it, as with `apt-get install git`."
        ) from None


def _complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    return f"git says: {printable(' '.join(os.fsdecode(done.stderr).split()))}"
