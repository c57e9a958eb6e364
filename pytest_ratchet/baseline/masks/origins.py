"""Ignored ids under ``match="effects"``, where the results that they come from are not locked."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from pytest_ratchet.baseline.masks.placeholders import (
    WORD,
    Ignored,
    displayed,
    is_distinctive,
    map_scalars,
    spelling,
    substituted,
)
from pytest_ratchet.baseline.runs import Call, Run
from pytest_ratchet.trace.canonical import Json, encode, tag_of


def with_origins(runs: Mapping[str, Run], fresh: Collection[str]) -> dict[str, Run]:
    """The runs, with each ignored or *fresh* id in an argument named after the step it is from."""
    origins: dict[str, str] = {}
    for run in runs.values():
        origins = _origins(run, fresh) | origins

    def renamed(call: Call) -> Call:
        args = map_scalars(call.shown["args"], lambda item: substituted(item, origins))
        return call._replace(shown=call.shown | {"args": args})

    return {
        name: run._replace(turns=[list(map(renamed, turn)) for turn in run.turns])
        for name, run in runs.items()
    }


def _origins(run: Run, fresh: Collection[str]) -> dict[str, str]:
    first: dict[str, tuple[Call, str]] = {}
    sent: set[str] = set()
    for call in run.calls():
        sent.update(WORD.findall(spelling(call.shown["args"])))
        for key, text in _ignored_in(call.shown.get("result"), "result", fresh):
            if (is_distinctive(text) or text in fresh) and text not in sent:  # an echo is no origin
                first.setdefault(text, (call, key))

    def rank(call: Call) -> bytes:
        known = map_scalars(call.essence, lambda item: "" if spelling(item) in first else item)
        return encode(displayed(known))

    # Writes are numbered by their arguments, as they may come in any order. Reads come and go.
    numbers, calls = {}, Counter[str]()
    for call in sorted((call for call in run.calls() if call.wrote), key=rank):
        calls[call.tool] += 1
        numbers[id(call)] = f"#{calls[call.tool]}"
    return {
        text: f"<{key} from {call.tool}{numbers.get(id(call), '')}>"
        for text, (call, key) in first.items()
    }


def _ignored_in(data: Json, key: str, fresh: Collection[str]) -> Iterator[tuple[str, str]]:
    if isinstance(data, Ignored):
        yield key, spelling(data)
    elif isinstance(data, dict):
        for name in sorted(data):
            yield from _ignored_in(data[name], key if tag_of(data) else name, fresh)
    elif isinstance(data, list):
        for index, item in enumerate(data):
            yield from _ignored_in(item, f"{key}.{index}", fresh)
    elif fresh:
        words = dict.fromkeys([spelling(data), *WORD.findall(spelling(data))])
        for count, word in enumerate(filter(fresh.__contains__, words), 1):
            yield key if count == 1 else f"{key}.{count}", word
