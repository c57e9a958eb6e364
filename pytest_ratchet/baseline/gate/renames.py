"""Guessing that a test which is gone has been renamed."""

import difflib
import os
from collections.abc import Sequence

from pytest_ratchet.baseline.gate.names import Name, Placed
from pytest_ratchet.baseline.judge import losses

# Past this many pairs, only tests that kept their function's name are tried.
_MAX_PAIRS = 2500


def renamed(gone: Sequence[Placed], new: Sequence[Placed]) -> dict[Name, Name]:
    """For each baseline in *gone*, a different one in *new* that shows the same behaviour."""
    free: dict[str, list[Placed]] = {}
    for each in new:
        if not each.baseline.shared:
            free.setdefault(_function(each), []).append(each)
    found = {}
    # Those that kept their name choose first.
    for old in sorted(gone, key=lambda each: _function(each) not in free):
        names = [_function(old)]
        if len(gone) * len(new) <= _MAX_PAIRS:
            names = difflib.get_close_matches(names[0], free, len(free) or 1, 0)
        candidates = (each for name in names for each in free.get(name, ()))
        if match := next((each for each in candidates if _matches(old, each)), None):
            found[old.name] = match.name
            free[_function(match)].remove(match)
    return found


def widest_move(old: Name, new: Name) -> tuple[Name, Name]:
    """The folder or the file in place of the test, where all of that was renamed."""
    (old_file, _, old_rest), (new_file, _, new_rest) = (n.id.partition("::") for n in (old, new))
    if old.id == new.id and not os.path.exists(old.folder):
        while old.id == new.id and not os.path.exists(old.folder):
            old, new = Name.read(old.folder, "/"), Name.read(new.folder, "/")
        return old, new
    if old_rest == new_rest and not os.path.exists(old.test_file):
        return Name(old.folder, old_file), Name(new.folder, new_file)
    return old, new


def _function(placed: Placed) -> str:
    return placed.baseline.id.partition("::")[2]


def _matches(old: Placed, new: Placed) -> bool:
    # A test that is not locked yet has no record of the shared baselines that it uses.
    return all(change.lock == "uses" for change in losses(old.baseline, new.baseline))
