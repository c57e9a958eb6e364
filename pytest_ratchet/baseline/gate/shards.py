"""What a shard tells ``ratchet gate``, and the checks on it."""

import posixpath
from collections.abc import Iterator, Mapping
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from pytest_ratchet.baseline.gate import tree
from pytest_ratchet.baseline.gate.attendance import Attendance, Fate
from pytest_ratchet.baseline.gate.git import Repository
from pytest_ratchet.errors import RatchetError
from pytest_ratchet.trace.canonical import Json
from pytest_ratchet.trace.text import printable


class Shard(BaseModel, frozen=True, strict=True):
    """One session's evidence. Its paths lead on from the top of the repository."""

    format: Literal[1] = 1
    commit: str | None
    project: str
    files: str
    """A hash of the baselines and waivers that the session ran against."""
    interrupted: bool
    ran: int
    fates: dict[str, Fate]
    collectors: dict[str, Fate]

    @classmethod
    def of(cls, project: str, attendance: Attendance, *, interrupted: bool) -> Self:
        """The evidence of the session that has just run in the folder *project*."""
        repository = Repository.around(project)
        top = repository.top
        return cls(
            commit=repository.head(),
            project=project.removeprefix(top),
            files=tree.on_disk(repository, project).digest(top),
            interrupted=interrupted,
            ran=attendance.ran,
            fates={path.removeprefix(top): fate for path, fate in attendance.fates.items()},
            collectors={key.removeprefix(top): fate for key, fate in attendance.collectors.items()},
        )

    @classmethod
    def read(cls, evidence: Mapping[str, Json], name: str) -> Self:
        """The evidence in the report called *name*."""
        try:
            return cls.model_validate(evidence)
        except ValidationError:
            why = evidence.get("error", "Write it with this release's `pytest --ratchet-report`.")
            raise RatchetError(printable(f"{name} cannot serve as a shard: {why}")) from None


def merged(shards: Mapping[str, Shard], repository: Repository) -> tuple[str, Attendance]:
    """The project's folder here, and what all the shards saw of its tests."""
    top, attendance = repository.top, Attendance()
    for shard in shards.values():
        attendance.ran += shard.ran
        attendance.note(
            {top + path: fate for path, fate in shard.fates.items()},
            {top + key: fate for key, fate in shard.collectors.items()},
        )
    return posixpath.commonpath([top + shard.project for shard in shards.values()]), attendance


def objections(shards: Mapping[str, Shard], repository: Repository) -> Iterator[tuple[str, str]]:
    """Each shard that cannot vouch for this checkout, and why."""
    head, top = repository.head(), repository.top
    projects = {shard.project for shard in shards.values()}
    digests = {each: tree.on_disk(repository, top + each).digest(top) for each in projects}
    for name, shard in shards.items():
        if shard.commit != head:
            yield name, f"is from another commit: {shard.commit!s:.12}, and HEAD is {head!s:.12}"
        elif shard.files != digests[shard.project]:
            yield name, "ran against other baselines or waivers than those of this checkout"
        if shard.interrupted:
            yield name, "was interrupted before its last test"
