"""A forked child must not inherit a lock that is held, a change half made, or a connection."""

import os
import threading
import weakref
from contextlib import ExitStack
from typing import Protocol


class Pausable(Protocol):
    """Something that must be at rest when the process forks."""

    def pause(self, stack: ExitStack) -> None:
        """Come to rest. After the fork, both processes unwind *stack*."""


class Renewable(Protocol):
    """Something that holds what belongs to one process."""

    def renew(self) -> None:
        """Start afresh, without touching what the parent still uses."""


FORKING = threading.RLock()
"""Whoever holds this is not interrupted by a fork."""
_pausable: weakref.WeakSet[Pausable] = weakref.WeakSet()
_renewable: weakref.WeakSet[Renewable] = weakref.WeakSet()
_paused = ExitStack()


def pause_for_fork(owner: Pausable) -> None:
    """Have ``owner.pause(stack)`` called before each fork."""
    with FORKING:
        _pausable.add(owner)


def renew_after_fork(owner: Renewable) -> None:
    """Have ``owner.renew()`` called in each forked child."""
    with FORKING:
        _renewable.add(owner)


def _before() -> None:
    FORKING.acquire()
    _paused.callback(FORKING.release)
    for owner in list(_pausable):
        owner.pause(_paused)


def _resume() -> None:
    _paused.pop_all().close()


def _in_child() -> None:
    _resume()
    for owner in list(_renewable):
        owner.renew()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before, after_in_parent=_resume, after_in_child=_in_child)
