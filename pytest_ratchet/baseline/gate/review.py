"""The changes that the last run left for ``ratchet review``."""

import json
import posixpath
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from pytest_ratchet.atomic import write_bytes
from pytest_ratchet.baseline import files
from pytest_ratchet.baseline.gate.names import Placed, real
from pytest_ratchet.baseline.gate.tree import place
from pytest_ratchet.baseline.judge import give_up
from pytest_ratchet.errors import RatchetError

FILE = "review-1.json"
"""Its name in pytest's cache. The number is the format's version."""


class Proposal(NamedTuple):
    """A loss that can be accepted without running the test again."""

    test: str
    lines: list[str]
    path: str
    """The baseline's file."""
    old: str
    new: str | None
    """The baseline's text before and after. There is none after, if it is to be given up."""
    shared: Mapping[str, str] = {}
    """The new shared baselines that the test is then held to, by their files' names."""

    def accept(self, reason: str) -> None:
        """Write the waiver and the baseline, unless the file has changed since the run."""
        from pytest_ratchet.baseline import waivers
        from pytest_ratchet.baseline.gate.retire import retire

        old = place(self.path, self.old.encode())
        new = None if self.new is None else files.parse(self.new.encode(), self.path)
        # After a run of the gate, the file may be weaker already and lack only its waiver.
        if files.read(Path(self.path)) not in (old.baseline, new):
            raise RatchetError("its baseline has changed since that run. Run pytest again.")
        if new is None:
            retire([old], reason)
        else:
            shared = Path(Placed(old.folder, new).shared_in, files.FOLDER)
            for name, text in self.shared.items():
                if not (path := shared / name).exists():
                    write_bytes(path, text.encode())
            waivers.relock(Path(self.path), old.baseline, give_up(old.baseline, new), reason)


def save(file: Path, proposals: Iterable[Proposal]) -> None:
    """Keep *proposals* in place of the last ones."""
    # Relative paths keep a copy of a project from writing into the original.
    start = real(file.parent)
    kept = [tuple(each._replace(path=posixpath.relpath(each.path, start))) for each in proposals]
    if kept:
        write_bytes(file, json.dumps(kept).encode())
    else:
        file.unlink(missing_ok=True)


def load(file: Path) -> list[Proposal]:
    """The proposals that were kept."""
    try:
        kept = [Proposal(*each) for each in json.loads(file.read_bytes())]
        start = real(file.parent)
        return [each._replace(path=posixpath.normpath(f"{start}/{each.path}")) for each in kept]
    except FileNotFoundError:
        return []
    except (TypeError, ValueError):
        raise RatchetError(f"{file} is damaged. Run pytest again.") from None
