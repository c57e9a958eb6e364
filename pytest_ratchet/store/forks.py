"""A forked child must not use its parent's locks, threads or connections."""

import os
import weakref
from typing import Protocol


class Renewable(Protocol):
    """Something that holds what belongs to one process."""

    def renew(self) -> None:
        """Start afresh, without touching what the parent still uses."""


_watched: weakref.WeakSet[Renewable] = weakref.WeakSet()


def renew_after_fork(owner: Renewable) -> None:
    """Have ``owner.renew()`` called in each forked child."""
    _watched.add(owner)


def _renew_all() -> None:
    for owner in list(_watched):
        owner.renew()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_all)
