"""Which step of a run is which step of a lock."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from itertools import islice

from pytest_ratchet.baseline.differences import Difference, Terms, differences, fits
from pytest_ratchet.baseline.masks.placeholders import (
    has_placeholder,
    is_ignored,
    is_scalar,
    spelling,
)
from pytest_ratchet.trace.canonical import Json, encode

# Trying each step against every other would be quadratic, so the search has an allowance.
_ATTEMPTS = 50_000
# Once a step has no match the verdict is known, and searching on only improves the wording.
_ATTEMPTS_FOR_WORDING = 1_000


class Pairs:
    """Two lists of steps, matched up by their indexes."""

    def __init__(self, old: Sequence[Json], new: Sequence[Json], terms: Terms) -> None:
        self.new_of: dict[int, int] = {}
        self.found: dict[int, list[Difference]] = {}
        """For each old step that has a fellow, how the two differ."""
        self.extra: list[int] = []
        self._old, self._new, self._terms = old, new, terms
        self._attempts = _ATTEMPTS

    def take(self, index: int, waiting: deque[int]) -> None:
        """Pair an old step with the first waiting step that fits, or else with the closest."""
        old, chosen = self._old[index], waiting[0]
        if len(waiting) > 1 and self._attempts > 0:
            tried = []
            for chosen in islice(waiting, self._attempts):
                if fits(old, self._new[chosen], self._terms):
                    break
                tried.append(chosen)
            else:
                self._attempts = min(self._attempts, _ATTEMPTS_FOR_WORDING)
                chosen = min(tried[:50], key=lambda n: _distance(old, self._new[n], self._terms))
            self._attempts -= len(tried)
        waiting.remove(chosen)
        self.new_of[index] = chosen
        self.found[index] = list(differences(old, self._new[chosen], self._terms))


def pair(old: Sequence[Json], new: Sequence[Json], terms: Terms) -> Pairs:
    """Pair steps by tool and arguments, and then what is left by tool."""
    pairs = Pairs(old, new, terms)
    by_call: defaultdict[bytes, deque[int]] = defaultdict(deque)
    for index, call in enumerate(new):
        by_call[likeness(call)].append(index)
    for index, call in enumerate(old):
        if waiting := next(filter(None, map(by_call.get, _likenesses(call, terms))), None):
            pairs.take(index, waiting)

    by_tool: defaultdict[str, deque[int]] = defaultdict(deque)
    for index in sorted(index for waiting in by_call.values() for index in waiting):
        by_tool[new[index]["tool"]].append(index)
    for index, call in enumerate(old):
        if index not in pairs.new_of and (waiting := by_tool.get(call["tool"])):
            pairs.take(index, waiting)
    pairs.extra = sorted(index for waiting in by_tool.values() for index in waiting)
    return pairs


def likeness(call: Json, terms: Terms | None = None) -> bytes:
    """A step's tool and arguments, less what is ignored, to sort and look up by."""
    return encode([call["tool"], _bare(call["args"], terms)])


def _likenesses(call: Json, terms: Terms) -> Iterator[bytes]:
    if terms.bound:
        yield likeness(call, terms)
    yield likeness(call)


def _bare(data: Json, terms: Terms | None) -> Json:
    if type(data) is int:
        return str(data)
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
