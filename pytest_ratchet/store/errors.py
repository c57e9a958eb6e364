"""What can go wrong with a store."""

from pytest_ratchet.errors import RatchetError


class StoreError(RatchetError):
    """A store cannot be opened, read or written."""


class Damaged(StoreError):
    """Something in a store is not as it was written."""


class Conflict(StoreError):
    """A chain's head is no longer the one that the writer saw. Nothing was written."""


class RunBusy(StoreError):
    """Another worker holds the run, or has taken it over."""
