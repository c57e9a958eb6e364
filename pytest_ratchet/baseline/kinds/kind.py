"""What a kind of lock is made of."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from pytest_ratchet.baseline.differences import Difference, Terms, differences
from pytest_ratchet.baseline.masks.placeholders import ANY, is_scalar
from pytest_ratchet.baseline.model import Status
from pytest_ratchet.baseline.runs import Run
from pytest_ratchet.baseline.wording import changed, looks_volatile, mask_for
from pytest_ratchet.trace.canonical import Json, encode


class Found(NamedTuple):
    """A change, before it is given the name of its lock."""

    status: Status
    message: str
    ignore: str | None = None


def common(values: Sequence[Json]) -> Json:
    """What several values agree on, with a placeholder wherever they do not."""
    first = values[0]
    if len(set(map(encode, values))) == 1:
        return first
    if any(
        is_scalar(value) or isinstance(value, list) != isinstance(first, list) for value in values
    ):
        return ANY
    if isinstance(first, dict):
        keys = {key for value in values for key in value}
        return {key: common([value.get(key, ANY) for value in values]) for key in sorted(keys)}
    if any(len(value) != len(first) for value in values):
        return ANY
    return [common(column) for column in zip(*values, strict=True)]


def _take_new(old: Json, new: Json, terms: Terms) -> Json:
    return new


class Kind(NamedTuple):
    """One kind of lock."""

    compare: Callable[[Json, Json, Terms], Iterable[Found]]
    """The changes from a locked value to another. Between files, "no regression" is transitive."""
    describe: Callable[[Run], Json] | None = None
    """The value for a run, if every run has a lock of this kind."""
    exact: bool = False
    """It is locked only under ``match="exact"``."""
    masked: bool = False
    """Its value can hold placeholders."""
    tighten: Callable[[Json, Json, Terms], Json] = _take_new
    """The value to keep, given the locked one and one that improves on it."""
    share: Callable[[Sequence[Json]], Json] = common
    """The value that all of several passing trials hold to."""


def regression(subject: str, found: Difference, mask: str) -> Found:
    """A difference in words, with the *mask* that would hide it if it looks volatile."""
    return Found("regressed", changed(subject, *found), mask if looks_volatile(*found) else None)


def regressions(subject: str, root: str, found: Iterable[Difference]) -> Iterator[Found]:
    """A regression for each difference. *root* is where a mask's path to it would start."""
    return (regression(subject, each, mask_for(root, each.path)) for each in found)


def must_stay(subject: str, old: Json, new: Json, terms: Terms) -> Iterator[Found]:
    """The comparison for a value that has no better or worse."""
    return regressions(subject, subject, differences(old, new, terms))
