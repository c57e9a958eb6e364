"""A failure, as the executor reasons about it and as a step records it."""

import hashlib
import re
from dataclasses import KW_ONLY, dataclass
from typing import Any

from pytest_ratchet.harness.errors import ToolError, checked_category
from pytest_ratchet.trace import Category

_LONGEST_MESSAGE = 2_000
_QUOTED = re.compile(r"""(?<!\w)(?:'[^']*'|"[^"]*")""")
# Addresses and paths; words with a digit; and words with a capital that does not start them.
_VARYING = re.compile(r"\S*[/@]\S*|[\w.:#-]*\d[\w-]*|[\w-]+[A-Z][\w-]*")
# These quote a name from the code, which tells one bug from another.
_QUOTE_NAMES = (AttributeError, ImportError, KeyError, NameError, TypeError)


@dataclass(frozen=True, slots=True)
class Failure:
    """What an exception means. A classifier returns one, or just a category."""

    category: Category
    message: str = ""
    """What the model is told. By default, the exception's own words."""
    _: KW_ONLY
    no_effect: bool = False
    """The failure proves that nothing happened, so that a write may be tried again."""
    retry_after: float | None = None
    transient: bool = False
    """It says nothing about the call, and may pass by itself."""
    fields: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "category", checked_category(self.category))


def words_of(error: BaseException) -> str:
    """An exception's type and message, at a length that suits a model."""
    try:
        text = str(error)
    except Exception:
        text = ""
    text = text if len(text) <= _LONGEST_MESSAGE else f"{text[:_LONGEST_MESSAGE]}..."
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def fingerprint(tool: str, failure: Failure, error: BaseException | None) -> str:
    """A name for a fault that is the same whatever its line numbers and ids."""
    shape = " ".join(failure.fields) or failure.message[:300]
    if not isinstance(error, _QUOTE_NAMES):
        shape = _QUOTED.sub("#", shape)
    status = re.match(r"HTTP \d+", failure.message)
    parts = tool, failure.category, type(error).__name__, status and status[0]
    text = f"{tuple(map(str, parts))!a}{_VARYING.sub('#', shape)!a}"
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def raise_injected(faults: dict[str, list[Any]], tool: str) -> None:
    """Raise the next fault that a test has injected into *tool*, if there is one."""
    try:
        fault = faults[tool].pop(0)
    except LookupError:
        return
    if not isinstance(fault, str):
        raise fault
    message = f"{tool} failed with an injected {fault}."
    if fault in (Category.TIMEOUT, Category.UNKNOWN):  # neither proves that nothing happened
        raise TimeoutError(message) if fault == Category.TIMEOUT else RuntimeError(message)
    raise ToolError(message, category=fault)
