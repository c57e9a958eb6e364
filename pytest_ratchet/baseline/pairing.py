"""Which step of a run is which step of a lock."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from pytest_ratchet.baseline.differences import Difference, Terms, differences, fits
from pytest_ratchet.baseline.masks.placeholders import (
    has_placeholder,
    is_ignored,
    is_scalar,
    spelling,
)
from pytest_ratchet.trace.canonical import Json, encode

# So many steps are tried against one another at most, which keeps a long trace near linear.
_ATTEMPTS = 20_000


class Pairs(NamedTuple):
    """Two lists of steps, matched up by their indexes."""

    new_of: dict[int, int]
    found: dict[int, list[Difference]]
    """For each old step that has a fellow, how the two differ."""
    extra: list[int]


def pair(old: Sequence[Json], new: Sequence[Json], terms: Terms) -> Pairs:
    """Pair steps by tool and arguments, then what is left by tool, each with the first to fit."""
    pairs = Pairs({}, {}, [])
    reach = max(4, _ATTEMPTS // max(len(old), 1))

    def take(index: int, waiting: dict[int, None], closest: bool) -> None:
        chosen = next(iter(waiting))
        if len(waiting) > 1:
            near = list(islice(waiting, reach))
            fitting = next((n for n in near if fits(old[index], new[n], terms)), None)
            if fitting is not None:
                chosen = fitting
            elif closest:
                chosen = min(near, key=lambda n: _distance(old[index], new[n], terms))
        del waiting[chosen]
        pairs.new_of[index] = chosen
        pairs.found[index] = list(differences(old[index], new[chosen], terms))

    by_call: defaultdict[bytes, dict[int, None]] = defaultdict(dict)
    for index, call in enumerate(new):
        by_call[likeness(call)][index] = None
    for index, call in enumerate(old):
        if waiting := next(filter(None, map(by_call.get, _likenesses(call, terms))), None):
            take(index, waiting, closest=False)

    by_tool: defaultdict[str, dict[int, None]] = defaultdict(dict)
    for index in sorted(index for waiting in by_call.values() for index in waiting):
        by_tool[new[index]["tool"]][index] = None
    for index, call in enumerate(old):
        if index not in pairs.new_of and (waiting := by_tool.get(call["tool"])):
            take(index, waiting, closest=True)
    pairs.extra.extend(sorted(index for waiting in by_tool.values() for index in waiting))
    return pairs


def likeness(call: Json, terms: Terms | None = None) -> bytes:
    """A step's tool and arguments, less what is ignored, to sort and look up by."""
    return encode([call["tool"], _bare(call["args"], terms)])


def _likenesses(call: Json, terms: Terms) -> Iterator[bytes]:
    if terms.bound:
        yield likeness(call, terms)
    yield likeness(call)


def _bare(data: Json, terms: Terms | None) -> Json:
    if isinstance(data, list):
        return [_bare(item, terms) for item in data]
    if terms and has_placeholder(data):
        data = terms.filled(data)
    if is_ignored(data):
        return None
    if is_scalar(data):
        return spelling(data)
    fields = ((key, _bare(item, terms)) for key, item in data.items())
    return {key: item for key, item in fields if item is not None}


def _distance(old: Json, new: Json, terms: Terms) -> int:
    return len(list(islice(differences(old["args"], new["args"], terms.tentative()), 20)))
