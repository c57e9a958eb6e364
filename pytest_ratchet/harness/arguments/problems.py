"""Refusals, in words that a model can act on. They never quote a value, which may be a secret."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from pytest_ratchet.harness.errors import ToolError
from pytest_ratchet.trace import Category
from pytest_ratchet.trace.text import printable

Path: TypeAlias = tuple[str | int, ...]

_MOST_SHOWN = 10


class Problem(NamedTuple):
    """What is wrong at one place in a value. ``text`` follows the place's name in a sentence."""

    path: Path
    text: str


class Invalid(Exception):
    """A value has problems. It becomes a :class:`ToolError` once it is known whose value it is."""

    def __init__(self, *problems: Problem) -> None:
        self.problems = list(dict.fromkeys(problems))

    def as_arguments(self) -> ToolError:
        """The error for arguments that have these problems."""
        return ToolError(
            f"Invalid arguments: {self.sentences('the arguments')} "
            "The tool did not run. Correct them and call it again.",
            category=Category.INVALID_PARAMS,
            fields=self._fields(),
        )

    def as_result(self) -> ToolError:
        """The error for a result that has these problems."""
        message = f"The tool returned an invalid result: {self.sentences('the result')}"
        return ToolError(message, fields=self._fields())

    def sentences(self, whole: str) -> str:
        """The problems in words. *whole* names the value itself."""
        shown = [f"{place(path) or whole} {text}" for path, text in self.problems[:_MOST_SHOWN]]
        more = ["there are more problems"] if len(self.problems) > _MOST_SHOWN else []
        return "; ".join([*shown, *more]).rstrip(".") + "."

    def _fields(self) -> Iterable[str]:
        return dict.fromkeys(place(path) for path, _ in self.problems[:_MOST_SHOWN] if path)


def place(path: Sequence[str | int]) -> str:
    """A path as people write it: ``lines[0].sku``."""
    parts = (f"[{key}]" if isinstance(key, int) else f".{short(key)}" for key in path)
    return short("".join(parts).removeprefix("."), 200)


def short(text: str, limit: int = 80) -> str:
    """Text from outside, cut to one safe line."""
    return printable(text if len(text) <= limit else f"{text[: limit - 3]}...")


def listed(names: Iterable[str], limit: int = 30) -> str:
    """Names for a message, as many as help."""
    names = list(names)
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(map(short, names[:limit])) + more
