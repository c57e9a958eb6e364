"""Which step of a run is which step of a lock."""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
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

_Keys = Callable[[Json], Iterable[object]]


class Pairs:
    """Two lists of steps, matched up by their indexes."""

    def __init__(self, old: Sequence[Json], new: Sequence[Json], terms: Terms) -> None:
        self.new_of: dict[int, int] = {}
        self.found: dict[int, list[Difference]] = {}
        """For each old step that has a fellow, how the two differ."""
        self.extra = list(range(len(new)))
        self._old, self._new, self._terms = old, new, terms
        self._attempts = _ATTEMPTS

    def match_by(self, old_keys: _Keys, new_keys: _Keys) -> None:
        """Pair the steps that are left, in order, with those that have a key in common."""
        keys = {index: set(new_keys(self._new[index])) for index in self.extra}
        waiting: defaultdict[object, OrderedDict[int, None]] = defaultdict(OrderedDict)
        for index, its_keys in keys.items():
            for key in its_keys:
                waiting[key][index] = None
        for index, call in enumerate(self._old):
            if index in self.new_of:
                continue
            if candidates := next(filter(None, map(waiting.get, old_keys(call))), None):
                fellow = self.new_of[index] = self._choose(call, candidates)
                self.found[index] = list(differences(call, self._new[fellow], self._terms))
                for key in keys.pop(fellow):
                    del waiting[key][fellow]
        self.extra = list(keys)

    def _choose(self, call: Json, candidates: OrderedDict[int, None]) -> int:
        """The first that fits, or else the closest."""
        if len(candidates) == 1 or self._attempts <= 0:
            return next(iter(candidates))
        for index in islice(candidates, self._attempts):
            if fits(call, self._new[index], self._terms):
                return index
            self._attempts -= 1
        self._attempts = min(self._attempts, _ATTEMPTS_FOR_WORDING)
        return min(islice(candidates, 50), key=lambda n: _distance(call, self._new[n], self._terms))


def pair(old: Sequence[Json], new: Sequence[Json], terms: Terms) -> Pairs:
    """Pair steps by tool and arguments, and then what is left by tool."""

    def filled(item: Json) -> Json:
        return terms.filled(item) if has_placeholder(item) else item

    # Best first. A known id tells a step apart even where its argument is ignored.
    def old_keys(call: Json) -> Iterator[object]:
        if terms.bound:
            yield likeness(call, filled)
        ids = [terms.bound.get(item) for item in _masked(call["args"]) if type(item) is str]
        bare = likeness(call, lambda item: item if is_ignored(item) else filled(item))
        yield from ((bare, id) for id in ids)
        yield bare
        yield from ((call["tool"], id) for id in ids)

    def new_keys(call: Json) -> Iterator[object]:
        yield (bare := likeness(call))
        for id in map(spelling, _masked(call["args"])):
            yield from ((bare, id), (call["tool"], id))

    pairs = Pairs(old, new, terms)
    pairs.match_by(old_keys, new_keys)
    pairs.match_by(_tool, _tool)
    return pairs


def likeness(call: Json, reading: Callable[[Json], Json] | None = None) -> bytes:
    """A step's tool and arguments, less what is ignored, to sort and look up by."""
    return encode([call["tool"], _bare(call["args"], reading)])


def _tool(call: Json) -> list[object]:
    return [call["tool"]]


def _masked(data: Json) -> Iterator[Json]:
    if is_ignored(data) or has_placeholder(data):
        yield data
    elif isinstance(data, list | dict):
        for item in data.values() if isinstance(data, dict) else data:
            yield from _masked(item)


def _bare(data: Json, reading: Callable[[Json], Json] | None) -> Json:
    if type(data) is int:
        return str(data)
    if isinstance(data, list):
        return [_bare(item, reading) for item in data]
    if is_ignored(data := reading(data) if reading else data):
        return None
    if is_scalar(data):
        return spelling(data)
    fields = ((key, _bare(item, reading)) for key, item in data.items())
    return {key: item for key, item in fields if item is not None}


def _distance(old: Json, new: Json, terms: Terms) -> int:
    return len(list(islice(differences(old["args"], new["args"], terms.tentative()), 20)))
