"""The hash chain that the journal, memory, the audit log and the catalog are all made of."""

import json
from hashlib import sha256
from typing import Any, NamedTuple

import orjson

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.trace.text import show

GENESIS = "genesis"
RUN, MEMORY = "run/", "memory/"
"""What the name of a run's chain, and of a memory key's, starts with."""
AUDIT = "audit"
CATALOG = "catalog"
"""The chain that lists other chains' heads, so that none can vanish or shrink unnoticed."""
MAX_NAME = 500
END = 2**62
"""A number past that of any record."""


class Record(NamedTuple):
    """One link of a chain. The first has ``seq`` 1."""

    chain: str
    seq: int
    body: bytes
    hash: str


def genesis(chain: str) -> Record:
    """The head of an empty chain. The name is in it, so records cannot move to another chain."""
    return Record(chain, 0, b"", f"{GENESIS}:{chain}")


def following(head: Record, body: bytes) -> Record:
    """The record that puts *body* after *head*: its hash covers both."""
    chain, seq, _, previous = head
    hash = sha256(previous.encode() + body).hexdigest()
    return tuple.__new__(Record, (chain, seq + 1, body, hash))  # half the cost of Record(...)


def chain_name(prefix: str, name: object, what: str) -> str:
    """The chain for a user's run id or memory key, which every back end must be able to index."""
    if isinstance(name, str) and 0 < len(name) <= MAX_NAME and "\0" not in name:
        try:
            name.encode()
        except UnicodeEncodeError:
            pass
        else:
            return prefix + name
    shown = show(name) if isinstance(name, str) else f"a value of type {type(name).__name__}"
    raise RatchetError(
        f"{what} must be text of 1 to {MAX_NAME} characters with no NUL, not {shown}"
    )


def dumps(data: Any) -> bytes:
    """The stored form of JSON data."""
    try:
        # The slice is a copy of the right size. orjson's own bytes hold on to at least 4 KB.
        return orjson.dumps(data, None, orjson.OPT_APPEND_NEWLINE)[:-1]
    except TypeError:
        # orjson refuses integers past 64 bits and lone surrogates, and would read the integers
        # back as floats. The leading space sends these bytes to the reader that keeps them.
        return b" " + json.dumps(data, separators=(",", ":")).encode()


def loads(body: bytes) -> Any:
    """The JSON data that :func:`dumps` was given."""
    return json.loads(body) if body.startswith(b" ") else orjson.loads(body)
