"""The writes that happened, with their arguments less free text, in any order.

A write that only some passing trials made is ``optional``.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from pytest_ratchet.baseline.differences import Terms
from pytest_ratchet.baseline.kinds.calls import Tally, added, altered, gone
from pytest_ratchet.baseline.kinds.kind import Found, Kind
from pytest_ratchet.baseline.masks.placeholders import ANY
from pytest_ratchet.baseline.pairing import likeness, pair
from pytest_ratchet.baseline.runs import Run
from pytest_ratchet.baseline.wording import call_text
from pytest_ratchet.trace.canonical import Json, encode


def essence(write: Json) -> Json:
    """A write's tool and arguments alone."""
    return {"tool": write["tool"], "args": write["args"]}


def grouped(values: Sequence[Json]) -> list[list[list[Json]]]:
    """For each distinct write among several trials, the times that each trial made it.

    An argument that is different nearly every time is taken for free text.
    """
    made = Counter(write["tool"] for value in values for write in value)
    seen: defaultdict[tuple[str, str], set[bytes]] = defaultdict(set)
    for write in (write for value in values for write in value):
        for key, item in write["args"].items():
            seen[write["tool"], key].add(encode(item))
    free = {
        (tool, key)
        for (tool, key), items in seen.items()
        if len(items) > max(2, made[tool] / 2) or len(items) == made[tool] > 1
    }
    groups: defaultdict[bytes, list[list[Json]]] = defaultdict(lambda: [[] for _ in values])
    for trial, value in enumerate(values):
        for write in value:
            loose = {key: ANY for tool, key in free if tool == write["tool"]}
            write = write | {"args": write["args"] | loose}
            groups[encode(essence(write))][trial].append(write)
    return [groups[key] for key in sorted(groups)]


def _describe(run: Run) -> Json:
    return sorted((call.essence for call in run.calls() if call.wrote), key=likeness)


def _compare(old: Json, new: Json, terms: Terms) -> Iterator[Found]:
    old, new = (sorted(value, key=lambda write: "optional" in write) for value in (old, new))
    pairs = pair(list(map(essence, old)), list(map(essence, new)), terms)
    seen = Tally(new)
    for index, write in enumerate(old):
        if index in pairs.new_of:
            yield from altered(write["tool"], pairs.found[index])
            if "optional" in new[pairs.new_of[index]] and "optional" not in write:
                yield Found("regressed", f"{call_text(write)} now runs in only some trials")
        elif "optional" not in write:
            yield gone(write, seen)
    yield from (added(new[index], seen) for index in pairs.extra)


def _share(values: Sequence[Json]) -> Json:
    shared = []
    for trials in grouped(values):
        most, always = max(trials, key=len), min(map(len, trials))
        shared += [*most[:always], *(write | {"optional": True} for write in most[always:])]
    return shared


KIND = Kind(_compare, _describe, masked=True, share=_share)
