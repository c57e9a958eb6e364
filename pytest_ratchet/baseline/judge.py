"""The one comparison of baselines: of a file with a run, and of a file with another file."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from pytest_ratchet.baseline.differences import Terms
from pytest_ratchet.baseline.kinds import KINDS, kind_of
from pytest_ratchet.baseline.kinds.kind import Found
from pytest_ratchet.baseline.kinds.settings import uncovered
from pytest_ratchet.baseline.model import WORST_FIRST, Baseline, Change, Lock, Verdict, today
from pytest_ratchet.trace.canonical import encode
from pytest_ratchet.trace.text import printable, show

HELD = Verdict()

_MOST_FOR_A_LOCK = 25
_ORDER = {kind: place for place, kind in enumerate(KINDS)}
# Fingerprints are no signatures: a lock in a file can hold anything, and then it promises nothing.
_MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


def judge(old: Baseline | None, new: Baseline, terms: Terms | None = None) -> Verdict:
    """The verdict on *new*. Unless *terms* say that it is a run, it is taken for a file."""
    if old is None:
        return Verdict((Change("new", "passes", "nothing is locked yet"),))
    names = differing(old.locks, new.locks)
    if not names:
        return HELD
    terms = replace(terms or Terms(), bound={}, unmasked=_unmasked(old, new))
    runs = _runs(old), _runs(new)
    changes = []
    for name in sorted(names, key=_place):
        subject = name.partition(":")[2]
        of_run = bool(subject and kind_of(name).describe)
        before, after = old.locks.get(name), new.locks.get(name)
        if of_run and not all(subject in side for side in runs):
            found = [_whole_run(subject, before)]
        else:
            found = _changes(name, before, after, terms)
            if of_run and len(runs[0] | runs[1]) > 1:
                found = [f._replace(message=f"{f.message} (run {subject})") for f in found]
        changes += [Change(status, name, printable(text), mask) for status, text, mask in found]
    return Verdict.of(changes)


def losses(old: Baseline, new: Baseline | None) -> list[Change]:
    """The changes that break a lock of *old*. Where there is no *new*, all locks are lost."""
    if new is None:
        return [Change("regressed", name, "the whole baseline") for name in old.locks]
    return [change for change in judge(old, new).changes if change.status == "regressed"]


def weakens(name: str, old: Lock | None, new: Lock | None) -> bool:
    """Whether one file's lock promises less than another's of the same name."""
    if old is None or new is None or old.fingerprint == new.fingerprint:
        return new is None and old is not None
    return any(f.status == "regressed" for f in _changes(name, old, new, Terms(unmasked=True)))


def give_up(old: Baseline, fresh: Baseline, only: Collection[str] = ()) -> Baseline:
    """*fresh*, to be written in place of *old*. Given *only*, no other lock is given up."""
    locks = dict(fresh.locks)
    if only:
        locks |= {n: old.locks[n] for n in judge(old, fresh).lost if not is_named(n, only)}
    return dated(replace(fresh, locks=locks, formerly=old.formerly), old)


def is_named(lock: str, names: Collection[str]) -> bool:
    """Whether *names* has a lock's name, its kind, or the run, value or tool that it is of."""
    kind, _, subject = lock.partition(":")
    return lock in names or kind in names or subject in names


def dated(new: Baseline, old: Baseline | None = None) -> Baseline:
    """*new*, with today's date on each lock that *old* does not already have."""
    locks, now = dict(old.locks if old else {}), today()
    changed = set(differing(locks, new.locks))
    return replace(
        new,
        locks={
            name: lock._replace(since=now) if name in changed else locks[name]
            for name, lock in new.locks.items()
        },
    )


def differing(old: Mapping[str, Lock], new: Mapping[str, Lock]) -> list[str]:
    """The names of the locks that are not the same on both sides."""
    names = [n for n, lock in old.items() if n not in new or new[n].fingerprint != lock.fingerprint]
    return names + [name for name in new if name not in old]


def _place(name: str) -> tuple[int, int, str]:
    return _ORDER.get(name.partition(":")[0], len(_ORDER)), len(name), name


def _runs(baseline: Baseline) -> set[str]:
    return {name.removeprefix("writes:") for name in baseline.locks if name.startswith("writes:")}


def _unmasked(old: Baseline, new: Baseline) -> bool:
    before, after = old.locks.get("settings"), new.locks.get("settings")
    try:
        return bool(before and after and uncovered(before.value, after.value))
    except _MALFORMED:
        return False


def _whole_run(run: str, before: Lock | None) -> Found:
    if before is None:
        return Found("new", f"run {run} is not locked yet")
    return Found("regressed", f"run {run} is gone")


def _changes(name: str, old: Lock | None, new: Lock | None, terms: Terms) -> list[Found]:
    terms.subject = name.partition(":")[2]
    try:
        found = list(_compared(name, old, new, terms))
    except _MALFORMED:
        return [Found("regressed", f"the lock {name} holds a value that this release cannot read")]
    found.sort(key=lambda change: WORST_FIRST.index(change.status))
    if (more := len(found) - _MOST_FOR_A_LOCK) > 1:
        found[_MOST_FOR_A_LOCK:] = [
            Found(found[_MOST_FOR_A_LOCK].status, f"and {more:,} more changes in {name}")
        ]
    return found


def _compared(name: str, old: Lock | None, new: Lock | None, terms: Terms) -> Iterator[Found]:
    if old and new:
        yield from kind_of(name).compare(old.value, new.value, terms)
        if terms.unmasked and terms.observed and b"<ignored" in encode(old.value):
            yield Found("improved", "values that were ignored can now be locked")
    elif old:
        yield Found("regressed", f"{_title(name, old)} is gone")
    elif new:
        yield Found("new", f"{_title(name, new)} is not locked yet")


def _title(name: str, lock: Lock) -> str:
    kind, _, subject = name.partition(":")
    if kind == "constraint":
        return f"the constraint {show(lock.value['rule'], 200)}"
    return (
        f"the {kind} {subject}" if kind in ("value", "metric", "contract") else f"the lock {name}"
    )
