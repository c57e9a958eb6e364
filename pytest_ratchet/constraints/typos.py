"""A declared constraint with a misspelt name would guard nothing, and nobody would know."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from difflib import get_close_matches
from itertools import islice
from typing import Any, Protocol

from pytest_ratchet.constraints.base import Constraint
from pytest_ratchet.errors import RatchetError

_MOST_CHECKED = 100


class Described(Protocol):
    """A tool, as far as this module needs one."""

    @property
    def schema(self) -> dict[str, Any]:
        """The JSON Schema of its parameters."""


def typos(constraints: Iterable[Constraint], tools: Mapping[str, Described]) -> Iterator[str]:
    """Names that are close to a real one. Others may belong to another harness of one file."""
    for each in islice((each for each in constraints if not each.learned), _MOST_CHECKED):
        fields = each.settings()
        paths = [fields.get("argument"), fields.get("of"), *fields.get("same", ())]
        for name in filter(None, [fields.get("tool"), each.partner]):
            yield from _near(each, name, tools)
            for path in filter(None, paths if name in tools else ()):
                with suppress(RatchetError):  # admission reports a tool that has no schema
                    parameters = tools[name].schema.get("properties", ())
                    yield from _near(each, path.partition(".")[0], parameters, cutoff=0)


def _near(
    constraint: Constraint, name: str, known: Collection[str], cutoff: float = 0.8
) -> Iterator[str]:
    if name not in known:
        folded = {each.casefold(): each for each in known}
        for near in get_close_matches(name.casefold(), folded, 1, cutoff):
            yield f'"{constraint}" names {name}, which is unknown. Is it {folded[near]}?'
