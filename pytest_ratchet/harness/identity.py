"""When two calls are the same call."""

from functools import cached_property
from typing import Any, TypeAlias

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.harness.groups import AnyTool
from pytest_ratchet.trace.canonical import canonical, encode

Key: TypeAlias = tuple[str, str, bytes]


class Identity:
    """A call's tool and arguments, however they were spelt.

    Calls are the same if they share a key: for what the tool was given, or for what the model
    asked before hooks changed it. Keys are made only when there is something to compare with.
    """

    def __init__(self, name: str, tool: AnyTool | None, args: Any, asked: Any = None) -> None:
        self.name, self.tool, self.args, self.asked = name, tool, args, asked

    @cached_property
    def keys(self) -> frozenset[Key]:
        """The keys of exactly this call."""
        return self._keys(())

    @cached_property
    def effects(self) -> frozenset[Key]:
        """The keys of this write in any wording, since a model words each attempt anew."""
        if self.tool is None or self.tool.idempotent or not self.tool.free_text:
            return self.keys
        return self._keys(self.tool.free_text)

    def _keys(self, ignored: tuple[str, ...]) -> frozenset[Key]:
        given = self._spelling(self.args, ignored)
        asked = given if self.asked is None else self._spelling(self.asked, ignored)
        return frozenset([(self.name, "given", given), (self.name, "asked", asked)])

    def _spelling(self, args: Any, ignored: tuple[str, ...]) -> bytes:
        if self.tool is not None and isinstance(args, dict):
            try:
                return self.tool.key({k: args[k] for k in args.keys() - ignored})
            except RatchetError:  # an unavailable tool can lack a schema
                pass
        return encode(canonical(args))
