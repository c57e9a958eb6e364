"""Accepting against the merge base: writing the waivers that a branch lacks."""

from collections.abc import Callable, Collection
from pathlib import Path

from pytest_ratchet.atomic import write_bytes
from pytest_ratchet.baseline import waivers
from pytest_ratchet.baseline.gate.attendance import ORPHANED, Attendance
from pytest_ratchet.baseline.gate.retire import retire
from pytest_ratchet.baseline.gate.verdict import Gate
from pytest_ratchet.baseline.judge import is_named


def accept(
    gate: Gate,
    attendance: Attendance,
    reason: str,
    *,
    selected: Callable[[str], bool],
    only: Collection[str] = (),
) -> None:
    """Restore old waivers, retire what no test checks, and waive every other loss.

    *selected* says whether the run takes in the baseline at a path. *only* names locks.
    """
    for base in gate.bases:
        branch = gate.branch(base)
        audited, comparison = base.judge(branch)
        for path, (_, content) in audited.disturbed.items():
            write_bytes(Path(path), content)
        elsewhere = base.of_other_projects(branch, comparison)
        # Once tests are retired, what only they shared shows as unused.
        while not only:
            absences, _ = attendance.absences(branch, elsewhere)
            orphans = [each.placed for each in absences if each.fate in ORPHANED]
            if not retire([each for each in orphans if selected(each.name.path)], reason):
                break
            branch = gate.branch(base)
        for loss in base.judge(gate.branch(base))[1].losses:
            names = [c.lock for c in loss.unwaived if not only or is_named(c.lock, only)]
            if names and selected((loss.new or loss.old).name.path):
                old, new = loss.restated(), loss.new and loss.new.baseline
                waivers.waive(old.home, old.baseline, new, reason, only=names, spent=base.spent())
