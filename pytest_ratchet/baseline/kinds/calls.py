"""The words for changed steps. The kinds that hold steps share them, so each is told only once."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from pytest_ratchet.baseline.differences import Difference
from pytest_ratchet.baseline.kinds.kind import Found, regressions
from pytest_ratchet.baseline.pairing import likeness
from pytest_ratchet.baseline.wording import call_text
from pytest_ratchet.trace.canonical import Json


def altered(tool: str, found: Sequence[Difference]) -> Iterator[Found]:
    """How one step differs. Once its arguments have changed, its result is no news."""
    if args := [d._replace(path=d.path[1:]) for d in found if d.path[0] == "args"]:
        return regressions(tool, f"{tool}.args", args)
    return regressions(tool, tool, found)


def now_succeeds(call: Json) -> Found:
    """A refusal that is gone."""
    message = f"{call_text(call)} was refused ({call['error']}) and now succeeds"
    return Found("regressed", message)


def gone(call: Json, new: "Tally") -> Found:
    """A step that is missing."""
    count = new.calls[likeness(call)]
    ending = f"runs only {_times(count)}" if count else "no longer runs"
    return Found("regressed", f"{call_text(call)} {ending}")


def added(call: Json, new: "Tally") -> Found:
    """A step that was not there."""
    count = new.calls[likeness(call)]
    ending = f"now runs {_times(count)}" if count > 1 else "is an extra step"
    return Found("regressed", f"{call_text(call)} {ending}")


class Tally:
    """How often each tool and each call comes up among some steps."""

    def __init__(self, steps: Iterable[Json]) -> None:
        self.tools: Counter[str] = Counter()
        self.calls: Counter[bytes] = Counter()
        for step in steps:
            self.tools[step["tool"]] += 1
            self.calls[likeness(step)] += 1

    def name(self, call: Json) -> str:
        """A step by its tool alone, unless that leaves it in doubt."""
        return call_text(call) if self.tools[call["tool"]] > 1 else str(call["tool"])


def _times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count} times")
