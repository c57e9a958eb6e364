"""Memory entries. Their order counts only among those of one key."""

from collections.abc import Iterator

from pytest_ratchet.baseline.differences import Terms, differences
from pytest_ratchet.baseline.kinds.kind import Found, Kind, regression
from pytest_ratchet.baseline.wording import mask_for
from pytest_ratchet.trace.canonical import Json


def by_key(entries: list[Json]) -> dict[str, list[Json]]:
    """The lock's value for some entries."""
    chains: dict[str, list[Json]] = {}
    for entry in entries:
        chains.setdefault(entry["key"], []).append({k: v for k, v in entry.items() if k != "key"})
    return chains


def _compare(old: Json, new: Json, terms: Terms) -> Iterator[Found]:
    for found in differences(old, new, terms):
        # A mask's path has neither the entry's position nor the word "content".
        inner = found.path[3:] if found.path[2:3] == ("content",) else found.path[2:]
        root = ".".join(map(str, ("memory", *found.path[:1])))
        yield regression("memory", found, mask_for(root, inner))


KIND = Kind(_compare, lambda run: by_key(run.memory), exact=True, masked=True)
