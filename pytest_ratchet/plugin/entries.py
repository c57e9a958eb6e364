"""What the ledger is told of each marked test."""

import dataclasses
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import orjson

from pytest_ratchet.plugin.recording import Recording
from pytest_ratchet.report.model import Result, Waived
from pytest_ratchet.report.serial import dump_result, load_result


class Sharing(NamedTuple):
    """What a test that passed has in common with others."""

    id: str
    """The id of its baseline."""
    reported: str
    """``Capture.shared`` as JSON, which most tests have word for word the same."""
    called: tuple[str, ...]
    way: str | None
    """The way up to its shared baselines, if its baseline records one."""


class Entry(NamedTuple):
    """One test's part in the report."""

    result: Result
    waived: Waived | None = None
    sharing: Sharing | None = None

    def dump(self) -> list[Any]:
        """Plain data, which can travel on a pytest report."""
        waived, sharing = self.waived, self.sharing
        return [
            dump_result(self.result),
            waived and dataclasses.astuple(waived),
            sharing and tuple(sharing),
        ]

    @classmethod
    def load(cls, sent: list[Any]) -> Self:
        """The entry that was dumped."""
        result, waived, sharing = sent
        return cls(load_result(result), waived and Waived(*waived), sharing and Sharing(*sharing))


def reported_in(recordings: Iterable[Recording]) -> str:
    """The shared things that some recordings hold, each once."""
    entries = (entry for recording in recordings for entry in recording.shared)
    distinct = {(kind, name, id(held)): (kind, name, held) for kind, name, held in entries}
    return orjson.dumps(list(distinct.values())).decode()
