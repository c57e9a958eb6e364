"""A test's own settings: the options of its marker."""

import dataclasses
import difflib
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeAlias

from pytest_ratchet.errors import RatchetError

Match: TypeAlias = Literal["exact", "effects"]
Mask: TypeAlias = str | Callable[..., Any]
"""A glob such as ``**.request_id``, or one of syrupy's matchers or filters."""


# Hashed by identity, since a mask need not be hashable.
@dataclass(frozen=True, slots=True, eq=False)
class Settings:
    """The options of a marker. Make them with :meth:`of`, which checks them."""

    match: Match = "exact"
    ignore: tuple[Mask, ...] = ()
    slack: float = 0
    """The share by which a budget may be passed."""
    tags: tuple[str, ...] = ()
    trials: int = 1
    pending: bool = False
    cassette: bool = False
    may_skip: str | None = None
    real_store: bool = False

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """Check a marker's options, and fill in the defaults that depend on other options."""
        given = {name: _checked(name, value) for name, value in options.items()}
        match = given.setdefault("match", "effects" if given.get("cassette") else "exact")
        given.setdefault("slack", 1 if match == "effects" else 0)
        return cls(**given)


def _is_text(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip())


_FLAG = ("True or False", lambda value: isinstance(value, bool))
_RULES: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "match": ('"exact" or "effects"', lambda value: value in ("exact", "effects")),
    "ignore": (
        'a list of globs such as "**.request_id", or of syrupy matchers and filters',
        lambda masks: all(_is_text(mask) or callable(mask) for mask in masks),
    ),
    "slack": (
        "a number from 0 up, where 0.5 allows half as much again",
        lambda value: type(value) in (int, float) and 0 <= value < math.inf,
    ),
    "tags": ("a list of names", lambda tags: all(map(_is_text, tags))),
    "trials": ("a whole number from 1 to 1000", lambda n: type(n) is int and 1 <= n <= 1000),
    "may_skip": ("the reason, as text", lambda value: value is None or _is_text(value)),
    "pending": _FLAG,
    "cassette": _FLAG,
    "real_store": _FLAG,
}


def _checked(name: str, value: Any) -> Any:
    if name not in _RULES:
        names = [field.name for field in dataclasses.fields(Settings)]
        near = difflib.get_close_matches(name, names, 1)
        hint = f"Did you mean {near[0]}?" if near else f"The options are {', '.join(names)}."
        raise RatchetError(f"the ratchet marker has no option {name!r}. {hint}")
    checked = value
    if name in ("ignore", "tags"):
        checked = tuple(value) if isinstance(value, list | tuple | set | frozenset) else (value,)
    expected, holds = _RULES[name]
    if not holds(checked):
        raise RatchetError(f"{name}={value!r} cannot be used: {name} is {expected}")
    return checked
