"""Waivers: committed records that named locks were given up, and why."""

import codecs
import itertools
import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError, field_validator

from pytest_ratchet.atomic import write_bytes
from pytest_ratchet.baseline import files
from pytest_ratchet.baseline.gate.names import top_of
from pytest_ratchet.baseline.judge import losses
from pytest_ratchet.baseline.model import Baseline, Lock, today
from pytest_ratchet.errors import RatchetError
from pytest_ratchet.trace.canonical import fingerprint
from pytest_ratchet.trace.secrets import Redactor
from pytest_ratchet.trace.text import printable

FOLDER = "waivers"
FORMAT = 1


class _Model(BaseModel, strict=True, extra="forbid"):
    pass


class Held(_Model):
    """What a lock held."""

    value: Any


class GivenUp(_Model):
    """One lock on both sides of the change. A side is None where there was no such lock."""

    before: Held | None
    after: Held | None

    def locks(self) -> tuple[Lock | None, Lock | None]:
        """Both sides as locks."""
        sides = self.before, self.after
        before, after = (None if side is None else Lock.of(side.value) for side in sides)
        return before, after


class Waiver(_Model):
    """The content of a waiver's file."""

    format: Literal[1] = 1
    test: str
    """The id of the baseline."""
    formerly: list[str]
    """The ids that the baseline had before it was moved."""
    reason: str
    date: str
    retired: bool
    """The whole baseline was given up."""
    changes: list[str]
    """What was given up, in words."""
    salt: str
    """Tells apart two waivers of the same change on the same day."""
    locks: dict[str, GivenUp]

    @field_validator("reason")
    @classmethod
    def _not_empty(cls, reason: str) -> str:
        if not _says_something(reason):
            raise ValueError("it is empty")
        return reason

    @property
    def seal(self) -> str:
        """The hash that ends the file's name. It leaves out the reason, which review may mend."""
        return fingerprint(self.model_dump(exclude={"reason"}))[:16]

    @property
    def file_name(self) -> str:
        """The file's name, in a ``waivers`` folder."""
        words = re.sub(r"[^a-z0-9_]+", "-", self.test.lower().partition(".py::")[2] or self.test)
        return f"{self.date}-{words[:40].strip('-')}-{self.seal}.json"


def seal_in(path: str) -> str:
    """The seal that a waiver's path claims."""
    return path.removesuffix(".json").rpartition("-")[2]


def parse(content: bytes) -> Waiver:
    """The waiver in a file's bytes. An error's message follows the file's name."""
    try:
        return Waiver.model_validate_json(content.removeprefix(codecs.BOM_UTF8))
    except ValidationError as error:
        first = error.errors()[0]
    if first["loc"] == ("format",):
        raise RatchetError(f"is not in format {FORMAT}, so it may need a newer release")
    place = "".join(f"{part}: " for part in first["loc"][:3])
    raise RatchetError(printable(f"is not a waiver in UTF-8 ({place}{first['msg']})"))


def check_reason(reason: str) -> str:
    """The reason as a waiver keeps it, without secrets. An empty one is refused."""
    if not _says_something(reason):
        raise RatchetError("a waiver needs a reason: say why the locks are given up")
    return Redactor().text(reason.strip().encode(errors="replace").decode())


def waive(
    folder: Path,
    old: Baseline,
    new: Baseline | None,
    reason: str,
    *,
    only: Collection[str] = (),
    spent: Collection[str] = (),
) -> tuple[Path, Waiver] | None:
    """Write a waiver for what *new* loses, in the ``__ratchet__`` *folder*. None if nothing is.

    *only* limits it to the locks of these names. *spent* are seals that it must not have.
    """
    reason = check_reason(reason)
    lost = [change for change in losses(old, new) if not only or change.lock in only]
    if not lost:
        return None
    locks = {c.lock: GivenUp(before=_held(old, c.lock), after=_held(new, c.lock)) for c in lost}
    # Two folders may hold tests of the same name.
    where = ascii(folder.relative_to(top_of(folder) or folder).as_posix())
    # The salt is not random, so that one accept gives the same bytes on any number of workers.
    for attempt in itertools.count():
        waiver = Waiver(
            test=old.id,
            formerly=list(old.formerly),
            reason=reason,
            date=today(),
            retired=new is None,
            changes=list(dict.fromkeys(change.message for change in lost)),
            salt=fingerprint([where, reason, attempt])[:8],
            locks=locks,
        )
        path = folder / FOLDER / waiver.file_name
        if not path.exists() and waiver.seal not in spent:
            break
    write_bytes(path, f"{json.dumps(waiver.model_dump(), indent=2, ensure_ascii=False)}\n".encode())
    return path, waiver


def relock(
    path: Path, old: Baseline | None, new: Baseline, reason: str
) -> tuple[Path, Waiver] | None:
    """Replace the baseline at *path*, and return the waiver that this took, with its path."""
    # The waiver goes first: cut off between the two writes, nothing is lost without a record.
    written = waive(path.parents[1 if new.shared else 0], old, new, reason) if old else None
    files.write(path, new)
    return written


def _held(baseline: Baseline | None, name: str) -> Held | None:
    lock = baseline.locks.get(name) if baseline else None
    return lock and Held(value=lock.value)


def _says_something(reason: str) -> bool:
    return any(character.isprintable() and not character.isspace() for character in reason)
