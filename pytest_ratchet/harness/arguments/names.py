"""Repair of tool names."""

import difflib
import hashlib
import re
from collections.abc import Collection, Iterator
from functools import cached_property

from pytest_ratchet.harness.arguments.problems import listed, short
from pytest_ratchet.harness.errors import ToolError
from pytest_ratchet.trace import Category

_LONGEST = 500
_LONGEST_EXPORTED = 64
# Any other prefix may name another service's tool: "staging.drop_table" is not "drop_table".
_PREFIX = re.compile(r"\A(?:to=)?(?:(?:functions?|tools?|default_api)(?:[.:/]|__))+", re.IGNORECASE)
_DEBRIS = re.compile(r"<[|｜].*|</?\w+>|\(\)\Z|:\d+\Z", re.DOTALL)
_SEPARATORS = re.compile(r"[\s_.:/\\-]+")


def folded(name: str) -> str:
    """A name without its case and separators."""
    return _SEPARATORS.sub("", name).casefold()


def exported(name: str) -> str:
    """A name in the letters and length that model providers allow."""
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if len(safe) <= _LONGEST_EXPORTED and name.isascii():
        return safe
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]
    return f"{safe[: _LONGEST_EXPORTED - len(digest) - 1]}_{digest}"


class Names:
    """The names of a harness's tools, to look up one that is not spelt exactly."""

    def __init__(self, names: Collection[str]) -> None:
        self._names = names

    def repair(self, sent: object) -> tuple[str, tuple[str, ...]]:
        """The one name that *sent* can mean, and the repair. Raises if there is none, or more."""
        if not isinstance(sent, str) or len(sent) > _LONGEST:
            raise self._unknown(short(sent) if isinstance(sent, str) else "")
        if len(names := self._by_export.get(sent, [])) == 1:
            return names[0], ()
        for spelling in _spellings(sent):
            names = (
                [spelling] if spelling in self._names else self._by_fold.get(folded(spelling), [])
            )
            if len(names) == 1:
                return names[0], (f'read the tool name "{short(sent)}" as {names[0]}',)
            if names:
                break
        raise self._unknown(short(sent))

    @cached_property
    def _by_export(self) -> dict[str, list[str]]:
        return _index((exported(name), name) for name in self._names)

    @cached_property
    def _by_fold(self) -> dict[str, list[str]]:
        return _index((folded(name), name) for name in self._names if folded(name))

    def _unknown(self, sent: str) -> ToolError:
        close = difflib.get_close_matches(sent, self._names)
        others = sorted(name for name in self._names if name not in close)
        advice = f"Call one of: {listed([*close, *others])}." if self._names else "There are none."
        return ToolError(f'There is no tool "{sent}". {advice}', category=Category.INVALID_PARAMS)


def _spellings(sent: str) -> Iterator[str]:
    name = _DEBRIS.sub("", sent.strip()).strip(" \t\r\n\"'`")
    yield name
    yield (name := _PREFIX.sub("", name))
    if (half := name[: len(name) // 2]) * 2 == name:  # a stream's chunks, joined twice
        yield half


def _index(pairs: Iterator[tuple[str, str]]) -> dict[str, list[str]]:
    index: dict[str, list[str]] = {}
    for key, name in pairs:
        index.setdefault(key, []).append(name)
    return index
