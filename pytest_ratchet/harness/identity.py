"""When two calls are the same call."""

from contextlib import suppress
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

    def meet(self, tool: AnyTool) -> None:
        """Read the arguments as *tool* does from now on."""
        self.tool = tool
        for made in ("keys", "effects"):
            vars(self).pop(made, None)

    @cached_property
    def keys(self) -> frozenset[Key]:
        """The keys of exactly this call."""
        return self._keys(())

    @cached_property
    def effects(self) -> frozenset[Key]:
        """The keys of this write in any wording, since a model words each attempt anew."""
        if self.tool is None or self.tool.idempotent or not self.tool.free_text:
            return self.keys
        return self.keys | self._keys(self.tool.free_text)

    def _keys(self, ignored: tuple[str, ...]) -> frozenset[Key]:
        given = self._spellings(self.args, ignored)
        asked = given if self.asked is None else self._spellings(self.asked, ignored)
        keys = [(self.name, "given", spelling) for spelling in given]
        return frozenset(keys + [(self.name, "asked", spelling) for spelling in asked])

    def _spellings(self, args: Any, ignored: tuple[str, ...]) -> list[bytes]:
        if ignored and isinstance(args, dict):
            args = {name: value for name, value in args.items() if name not in ignored}
        # The literal one matches a record whose tool is gone, or was when it was read.
        spellings = [encode(canonical(args))]
        if self.tool is not None and isinstance(args, dict):
            with suppress(RatchetError):  # an unavailable tool can lack a schema
                spellings.append(self.tool.key(args))
        return spellings
