"""What pytest's cache remembers: when each lock was last verified, and what is left to review."""

import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from pytest_ratchet.baseline import files
from pytest_ratchet.baseline.gate import review
from pytest_ratchet.baseline.gate.attendance import Absence
from pytest_ratchet.baseline.gate.tree import Tree, is_baseline
from pytest_ratchet.baseline.gate.wording import Wording
from pytest_ratchet.errors import RatchetError
from pytest_ratchet.report.model import Result

if TYPE_CHECKING:
    from pytest_ratchet.baseline.gate.comparison import Loss

STALE_DAYS = 30
_VERIFIED = "ratchet/verified-1"


def stale(
    cache: pytest.Cache, tree: Tree, fates: Mapping[str, str], wording: Wording
) -> dict[str, int]:
    """Note which baselines were verified now, and return those that have not been for long."""
    today, root = int(time.time() // 86400), f"{wording.root}/"
    kept = cache.get(_VERIFIED, {})
    kept = kept if isinstance(kept, dict) else {}
    days = {name: day for name, day in kept.items() if type(day) is int}
    overdue = {}
    for path in tree.baselines:
        name = path.removeprefix(root)
        # For one that never runs here, the clock starts when it is first seen.
        if name not in days or fates.get(path) == "passed":
            days[name] = today
        elif today - days[name] >= STALE_DAYS:
            overdue[path] = today - days[name]
    if days != kept:
        cache.set(_VERIFIED, days)
    loaded, _ = tree.load(overdue)
    return {
        wording.name(each.name): overdue[each.name.path] for each in loaded if each.baseline.locks
    }


def regressions(results: Iterable[tuple[str, Result]]) -> Iterator[review.Proposal]:
    """A proposal for each result that regressed, which is given with its baseline's path."""
    for path, result in results:
        with suppress(files.DamagedBaseline):
            if result.proposed and (old := files.read(Path(path))):
                lines = list(dict.fromkeys(change.message for change in result.changes))
                texts = files.dump(old).decode(), result.proposed, result.proposed_shared
                yield review.Proposal(result.id, lines, path, *texts)


def orphans(absences: Iterable[Absence], wording: Wording) -> Iterator[review.Proposal]:
    """A proposal to retire each of these baselines."""
    for absence in absences:
        problem, old = wording.absent(absence, {}), files.dump(absence.placed.baseline).decode()
        yield review.Proposal(problem.test, [problem.message], absence.placed.name.path, old, None)


def unwaived(losses: Iterable["Loss"], wording: Wording) -> Iterator[review.Proposal]:
    """A proposal to waive each loss against the merge base."""
    for loss in (loss for loss in losses if is_baseline(loss.old.name.path)):
        old, lines = loss.restated(), list(dict.fromkeys(c.message for c in loss.unwaived))
        before, after = (each and files.dump(each.baseline).decode() for each in (old, loss.new))
        yield review.Proposal(wording.name(old.name), lines, old.name.path, before or "", after)


def keep(cache: pytest.Cache, proposals: Iterable[review.Proposal]) -> None:
    """Leave *proposals* for ``ratchet review``."""
    with suppress(OSError, RatchetError):  # a read-only cache fails no test run
        review.save(cache.mkdir("ratchet") / review.FILE, proposals)
