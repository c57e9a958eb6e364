"""The locks that one run of a test gives, and those that several trials share."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from pytest_ratchet.baseline.facts import Facts
from pytest_ratchet.baseline.kinds import KINDS, kind_of
from pytest_ratchet.baseline.kinds.memory import by_key
from pytest_ratchet.baseline.masks.placeholders import displayed, same
from pytest_ratchet.baseline.model import Lock
from pytest_ratchet.baseline.observation import Observation
from pytest_ratchet.baseline.settings import Match
from pytest_ratchet.trace.canonical import Json

Locks: TypeAlias = Mapping[str, Lock]


def locks_of(facts: Facts, match: Match) -> Locks:
    """The locks on a test's runs, values, metrics and memory."""
    values = {
        f"{name}:{run_name}": kind.describe(run)
        for run_name, run in facts.runs.items()
        for name, kind in KINDS.items()
        if kind.describe and (match == "exact" or not kind.exact)
    }
    if facts.memory:
        values["memory"] = by_key(facts.memory)
    values |= _named(facts.values, facts.metrics)
    return {name: Lock.of(value) for name, value in values.items()}


def already_locked(seen: Observation, locks: Locks) -> Locks | None:
    """The locks of a test's values and metrics, if each is just as it is locked."""
    named = _named(seen.values, seen.metrics)
    if all(name in locks and same(locks[name].value, value) for name, value in named.items()):
        return {name: locks[name] for name in named}
    return None


def without_ignored(locks: Locks) -> Locks:
    """A run's locks as they can be stored when there is no second run to number values by."""
    return {name: Lock.of(displayed(lock.value)) for name, lock in locks.items()}


def shared_by(trials: Sequence[Locks]) -> Locks:
    """The locks that all of several trials hold to."""
    if len(trials) <= 1:
        return trials[0] if trials else {}
    return {
        name: Lock.of(kind_of(name).share([locks[name].value for locks in trials]))
        for name in trials[0]
        if all(name in locks for locks in trials)
    }


def _named(values: Mapping[str, Json], metrics: Mapping[str, tuple[float, str]]) -> Json:
    named = {f"value:{name}": value for name, value in values.items()}
    for name, (value, better) in metrics.items():
        named[f"metric:{name}"] = {"value": value, "better": better}
    return named
