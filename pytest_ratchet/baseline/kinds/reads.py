"""For each write, the read tools that succeeded in an earlier turn.

That alone would miss a check that is dropped before only the second of two writes. So where
writes differ in an argument, ``check_policy(order_id)`` says that the read was of the same order,
and ``again`` lists the tools that were otherwise read once more since an earlier write.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from pytest_ratchet.baseline.differences import Terms
from pytest_ratchet.baseline.kinds.calls import Tally
from pytest_ratchet.baseline.kinds.kind import Found, Kind
from pytest_ratchet.baseline.kinds.writes import essence, grouped
from pytest_ratchet.baseline.masks.placeholders import is_ignored, is_scalar, spelling
from pytest_ratchet.baseline.pairing import likeness, pair
from pytest_ratchet.baseline.runs import Call, Run
from pytest_ratchet.baseline.trials import Count, clearly_rose
from pytest_ratchet.trace.canonical import Json

_Field = tuple[str, str]


def _fields(call: Call) -> set[_Field]:
    return {
        (key, spelling(item))
        for key, item in call.essence["args"].items()
        if is_scalar(item) and not is_ignored(item) and not isinstance(item, bool | None)
    }


def _describe(run: Run) -> Json:
    written = {field for call in run.calls() if call.wrote for field in _fields(call)}
    values = Counter(key for key, _ in written)
    telling = {field for field in written if values[field[0]] > 1}
    entries: list[Json] = []
    readers: defaultdict[_Field, set[str]] = defaultdict(set)
    tools: set[str] = set()
    before_a_write: set[str] = set()
    again: set[str] = set()
    for turn in run.turns:
        for call in turn:
            if call.wrote:
                about = {f"{t}({f[0]})" for f in _fields(call) & telling for t in readers[f]}
                entries.append(call.essence | {"reads": sorted(tools | about)})
        if writes := sum(call.wrote for call in turn):
            if again:
                min(entries[-writes:], key=likeness)["again"] = sorted(again)
            before_a_write, again = set(tools), set()
        for call in turn:
            if call.shown["effect"] == "read" and "error" not in call.shown:
                for tool in {call.tool, call.shown.get("fallback_for", call.tool)}:
                    fresh = [f for f in _fields(call) & telling if tool not in readers[f]]
                    if tool in before_a_write and not fresh:
                        again.add(tool)
                    tools.add(tool)
                    for field in fresh:
                        readers[field].add(tool)
    return sorted(entries, key=lambda entry: (likeness(entry), len(entry["reads"])))


def _matched(old: Json, new: Json, terms: Terms) -> list[tuple[Json, Json]]:
    pairs = pair(list(map(essence, old)), list(map(essence, new)), terms)
    return [(old[before], new[after]) for before, after in sorted(pairs.new_of.items())]


def _compare(old: Json, new: Json, terms: Terms) -> Iterator[Found]:
    locked, matched = Tally(old), _matched(old, new, terms)
    if not terms.observed and len(matched) < len(old):
        yield Found("regressed", "the reads before a write are no longer locked")
    repeats = Counter(tool for entry in new for tool in entry.get("again", ()))
    for before, after in matched:
        write = locked.name(before)
        lost = _tools(set(before["reads"]) - set(after["reads"]))
        for tool in before.get("again", ()):
            repeats[tool] -= 1
            if repeats[tool] < 0 and len(matched) == len(old):
                lost.add(tool)
        for tool in sorted(lost):
            yield Found("regressed", f"{tool} no longer runs before {write}")
        for tool in sorted(_tools(_gained(before, after, terms.passing))):
            yield Found("improved", f"{tool} now runs before {write}")
    if terms.trials == 1:
        for tool in sorted(+repeats):
            yield Found("improved", f"{tool} is now read again between writes")


def _gained(before: Json, after: Json, trials: int) -> set[str]:
    """A read that only some trials made is locked once it is clearly more than luck that all do."""
    counts = before.get("sometimes", {})
    return {
        read
        for read in set(after["reads"]) - set(before["reads"])
        if read not in counts or clearly_rose(Count(*counts[read]), Count(trials, trials))
    }


def _tools(reads: set[str]) -> set[str]:
    return {read.partition("(")[0] for read in reads}


def _tighten(old: Json, new: Json, terms: Terms) -> Json:
    if terms.trials == 1 and len(old) == len(new):
        return new
    gains = {id(a): _gained(a, b, terms.passing) for a, b in _matched(old, new, terms)}
    return [
        entry | {"reads": sorted({*entry["reads"], *gains.get(id(entry), ())})} for entry in old
    ]


def _share(values: Sequence[Json]) -> Json:
    shared = []
    for trials in grouped(values):
        for nth in range(max(map(len, trials))):
            entries = [made[nth] for made in trials if nth < len(made)]
            counts = Counter(read for entry in entries for read in entry["reads"])
            total = len(entries)
            extras = {
                "again": sorted(set.intersection(*(set(e.get("again", ())) for e in entries))),
                "sometimes": {read: [n, total] for read, n in counts.items() if n < total},
            }
            reads = sorted(read for read, n in counts.items() if n == total)
            shared.append(
                essence(entries[0]) | {"reads": reads} | {k: v for k, v in extras.items() if v}
            )
    return shared


KIND = Kind(_compare, _describe, masked=True, tighten=_tighten, share=_share)
