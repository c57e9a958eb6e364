"""Memory entries and events. Their order counts only among those of one key or one name."""

from collections.abc import Callable, Iterator

from pytest_ratchet.baseline.differences import Terms, differences
from pytest_ratchet.baseline.kinds.kind import Found, Kind, regressions
from pytest_ratchet.baseline.runs import Run
from pytest_ratchet.trace.canonical import Json


def by_label(entries: list[Json], label: str) -> dict[str, list[Json]]:
    """The entries, grouped under the value of their field *label*."""
    groups: dict[str, list[Json]] = {}
    for entry in entries:
        groups.setdefault(entry[label], []).append({k: v for k, v in entry.items() if k != label})
    return groups


def _kind(name: str, label: str, entries: Callable[[Run], list[Json]]) -> Kind:
    def compare(old: Json, new: Json, terms: Terms) -> Iterator[Found]:
        return regressions(name, name, differences(old, new, terms))

    return Kind(compare, lambda run: by_label(entries(run), label), exact=True, masked=True)


MEMORY = _kind("memory", "key", lambda run: run.memory)
EVENTS = _kind("events", "name", lambda run: run.events)
