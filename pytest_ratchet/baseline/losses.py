"""What a waiver has to cover."""

from pytest_ratchet.baseline.judge import judge
from pytest_ratchet.baseline.model import Baseline, Change


def losses(old: Baseline, new: Baseline | None) -> list[Change]:
    """The changes that break a lock of *old*. Where there is no *new*, all locks are lost."""
    if new is None:
        return [Change("regressed", name, "the whole baseline") for name in old.locks]
    return [change for change in judge(old, new).changes if change.status == "regressed"]
