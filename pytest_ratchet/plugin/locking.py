"""What ``--ratchet-update`` and ``--ratchet-accept`` may write, and the writing of it."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from pytest_ratchet.baseline import files
from pytest_ratchet.baseline.judge import give_up, is_named
from pytest_ratchet.baseline.kinds.settings import lock_of
from pytest_ratchet.baseline.model import Baseline, Verdict
from pytest_ratchet.baseline.settings import Settings
from pytest_ratchet.errors import RatchetError
from pytest_ratchet.plugin.options import action_of
from pytest_ratchet.plugin.places import from_root
from pytest_ratchet.report.model import Result, Waived

if TYPE_CHECKING:
    from pytest_ratchet.baseline.waivers import Waiver


def may_write(config: pytest.Config, verdict: Verdict) -> bool:
    """Whether this session may touch a baseline with such a verdict."""
    if verdict.regressed:
        return any(_accepts(config, lock) for lock in verdict.lost)
    if config.option.ratchet_lock:
        return any(_accepts(config, change.lock) for change in verdict.changes)
    return action_of(config) != "check"


def left_after_writing(config: pytest.Config, verdict: Verdict) -> Verdict:
    """The regressions that ``--ratchet-lock`` keeps an accept away from."""
    lost = (change for change in verdict.changes if change.status == "regressed")
    return Verdict(tuple(change for change in lost if not _accepts(config, change.lock)))


def returns_to_goals(config: pytest.Config, old: Baseline) -> bool:
    """Whether this session accepts ``pending=True`` on a test that was locked without it."""
    settings = old.locks.get("settings")
    whole = action_of(config) == "accept" and not config.option.ratchet_lock
    return whole and bool(settings and not settings.value.get("pending"))


def excused(config: pytest.Config, old: Baseline, settings: Settings) -> Baseline | None:
    """The baseline of a skipped test, if this session accepts a ``may_skip`` that it lacks."""
    if old.may_skip or not (settings.may_skip and _accepts(config, "settings")):
        return None
    return give_up(old, replace(old, locks={**old.locks, "settings": lock_of(settings)}))


def write(
    config: pytest.Config, result: Result, old: Baseline | None, new: Baseline
) -> Waived | None:
    """Write a result's baseline, and the waiver for whatever an accept gives up by that."""
    path, waiver = _path(config, result), None
    if action_of(config) == "accept":
        from pytest_ratchet.baseline.waivers import relock

        waiver = relock(path, old, new, config.option.ratchet_accept)
    else:
        files.write(path, new)
    result.written = True
    return _waived(config, result, waiver)


def unlock(config: pytest.Config, result: Result, old: Baseline) -> Waived | None:
    """Give up all of a test's locks."""
    from pytest_ratchet.baseline.waivers import waive

    path = _path(config, result)
    waiver = waive(path.parent, old, None, config.option.ratchet_accept)
    try:
        path.unlink()
    except OSError as error:
        raise RatchetError(f"cannot remove {path}: {error.strerror}.") from None
    result.protected = False
    return _waived(config, result, waiver)


def _accepts(config: pytest.Config, lock: str) -> bool:
    only = config.option.ratchet_lock
    return action_of(config) == "accept" and (not only or is_named(lock, only))


def _path(config: pytest.Config, result: Result) -> Path:
    return Path(os.path.normpath(config.rootpath / result.file))


def _waived(
    config: pytest.Config, result: Result, written: "tuple[Path, Waiver] | None"
) -> Waived | None:
    if written is None:
        return None
    path, waiver = written
    place = from_root(path, config.rootpath)
    return Waived(result.id, waiver.reason, tuple(waiver.changes), waiver.date, place)
