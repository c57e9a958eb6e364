"""Why an entry was written: checked as it is written, and followed back on recall."""

import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.memory import entries
from pytest_ratchet.store import Store
from pytest_ratchet.store.chain import RUN, Record
from pytest_ratchet.store.codec import unpack
from pytest_ratchet.store.errors import Damaged
from pytest_ratchet.store.steps import read_step

INPUT = "input"
_HASH = re.compile("[0-9a-f]{64}")


class Cause(NamedTuple):
    """One link in the chain of causes."""

    kind: Literal["entry", "step", "input"]
    id: str
    """The entry's anchor, the step's hash, or ``"input"``."""
    value: Any
    """The ``MemoryEntry``, the ``Step``, or the run's input."""


def evidence(store: Store, cause: str, run: str | None) -> dict[str, Any]:
    """Check *cause*, for an entry written in the chain *run*, and return what to keep of it.

    The entry holds a copy of its step and input, so recall outlasts the pruning of the run.
    """
    if cause == INPUT:
        return _input_of(store, run) if run else {}
    if _HASH.fullmatch(cause):
        if entries.find(store, cause):
            return {}
        record = _record(store, cause, run)
        if record and record.chain.startswith(RUN):
            data = store.data(record)
            if data["kind"] == "step":
                # At the top level, a large result is the value that the journal already holds.
                return {"result": data.pop("result"), "step": data} | _input_of(store, record.chain)
    raise RatchetError(
        'a memory entry\'s cause must be "input", the hash of a committed step or the anchor of '
        "an entry, and the store holds nothing by that name"
    )


def follow(store: Store, data: dict[str, Any]) -> Iterator[Cause]:
    """An entry, and then each cause back to the user's input."""
    while True:
        yield Cause("entry", data["anchor"], entries.as_entry(data))
        cause = data["cause"]
        if cause in (None, INPUT) or "step" in data:
            break
        if (found := entries.find(store, cause)) is None:
            raise Damaged(f"the memory entry {cause[:12]} is missing. Run `ratchet verify`.")
        data = found
    if "step" in data:
        yield Cause("step", cause, read_step(cause, data["step"] | {"result": data["result"]}))
    if "input" in data:
        yield Cause("input", INPUT, unpack(data["input"]))


def _record(store: Store, hash: str, run: str | None) -> Record | None:
    own = store.records(run, backwards=True) if run else ()
    found = next((record for record in own if record.hash == hash), None)
    return found or store.backend.read(lambda tables: tables.find(hash))


def _input_of(store: Store, run: str) -> dict[str, Any]:
    first = store.record(run, 1)
    return {"input": store.data(first)["input"]} if first else {}
