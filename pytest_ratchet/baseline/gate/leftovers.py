"""Shared baselines that are unused only because their tests were moved or retired.

No lock lists a tool that is never called, so ``ratchet move`` and ``ratchet retire``, which run no
test, have to leave a shared baseline for the tests that may still have it.
"""

from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from pytest_ratchet.baseline.gate.names import Name, Placed
from pytest_ratchet.baseline.gate.tree import Tree
from pytest_ratchet.baseline.judge import judge
from pytest_ratchet.baseline.shared import folders
from pytest_ratchet.baseline.shared.things import Thing
from pytest_ratchet.errors import RatchetError


def of_moved_tests(unused: Collection[Placed], tree: Tree, checked: Collection[str]) -> set[Name]:
    """Those with a copy among the *checked* paths, where tests were moved to or from."""
    ends = tuple({Name("", each.baseline.id).path for each in unused})
    copies, _ = tree.load([path for path in checked if path.endswith(ends) and path in tree.blobs])
    pairs = [
        (each, copy.folder)
        for each in unused
        for copy in copies
        if copy.baseline.id == each.baseline.id
        and not judge(each.baseline, copy.baseline).regressed
    ]
    starts = tuple({f"{folder}/" for each, other in pairs for folder in (each.folder, other)})
    tests, _ = tree.load([path for path in tree.baselines if path.startswith(starts)])
    ways = {(test.shared_in, name.folder) for test in tests for name in test.trail[:-1]}
    moves = {frozenset((now, folders.chosen_for(Path(was)).as_posix())) for now, was in ways}
    return {each.name for each, other in pairs if frozenset((each.folder, other)) in moves}


def of_retired_tests(unused: Collection[Placed], tree: Tree, checked: Collection[str]) -> set[Name]:
    """Those that a retired test used, and the tools defined beside them if none is in use."""
    found: set[Name] = set()
    for home in {each.home for each in unused}:
        used, here = _used_by_retired_tests(home), [each for each in unused if each.home == home]
        start = f"{home.as_posix()}/shared/"
        in_use, _ = tree.load([p for p in checked if p.startswith(start) and p in tree.blobs])
        closed = _scopes(each for each in here if each.baseline.id in used) - _scopes(in_use)
        found |= {
            each.name for each in here if each.baseline.id in used or _scopes([each]) & closed
        }
    return found


def _scopes(shared: Iterable[Placed]) -> set[tuple[str, str]]:
    """The modules, with the class or function if any, in which these tools are defined."""
    origins = filter(None, (Thing.in_file(each.baseline).origin for each in shared))
    parts = (origin.partition(":") for origin in origins)
    return {(module, name.rpartition(".")[0]) for module, _, name in parts}


def _used_by_retired_tests(home: Path) -> set[str]:
    from pytest_ratchet.baseline import waivers  # brings pydantic, which most runs do not need

    used: set[str] = set()
    top = home.parent
    below = (each for each in top.rglob(home.name) if folders.chosen_for(each.parent) == top)
    for path in (path for each in below for path in each.glob(f"{waivers.FOLDER}/*.json")):
        with suppress(OSError, RatchetError):  # the gate names a waiver that is not sound
            waiver = waivers.parse(path.read_bytes())
            if waiver.retired and (uses := waiver.locks.get("uses")) and uses.before:
                used.update(uses.before.value)
    return used
