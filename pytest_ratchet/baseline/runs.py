"""A run as its locks see it."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, TypeAlias

from pytest_ratchet.trace.canonical import Json


class Call(NamedTuple):
    """A step, redacted and masked."""

    shown: dict[str, Json]
    """Its tool, args, effect, and result or error, as the ``steps`` lock holds them."""
    wrote: bool = False
    transient: bool = False
    free_text: tuple[str, ...] = ()

    @property
    def tool(self) -> str:
        """The tool's name."""
        return str(self.shown["tool"])

    @property
    def essence(self) -> dict[str, Json]:
        """The tool and the arguments, less the free text."""
        return {"tool": self.tool, "args": _without(self.shown["args"], self.free_text)}


class Run(NamedTuple):
    """A trace, redacted and masked."""

    turns: list[list[Call]]
    output: Json
    memory: list[Json]
    events: list[Json]
    scopes: list[str]
    budget: dict[str, float]

    def calls(self) -> Iterator[Call]:
        """Every step, in order."""
        return (call for turn in self.turns for call in turn)


Runs: TypeAlias = Mapping[str, Run]
"""By task, or else by position."""


def _without(data: Json, fields: tuple[str, ...]) -> Json:
    """*data* less some fields. A dotted field is inside another, or inside each item of a list."""
    if fields and isinstance(data, list):
        return [_without(item, fields) for item in data]
    if not fields or not isinstance(data, dict):
        return data
    return {
        key: _without(item, tuple(f[len(key) + 1 :] for f in fields if f.startswith(f"{key}.")))
        for key, item in data.items()
        if key not in fields
    }
