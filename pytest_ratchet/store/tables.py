"""All that a back end has to provide."""

from collections.abc import Callable, Iterable
from typing import Protocol, TypeVar

from pytest_ratchet.store.chain import Record

T = TypeVar("T")
PATIENCE = 30.0
"""The seconds that work waits for a lock, or for a lost server to come back."""


class Tables(Protocol):
    """The records and the keyed data, as one piece of work sees them."""

    def insert(self, record: Record, previous: str) -> None:
        """Add a record after the one whose hash is *previous*, or raise ``Conflict``."""

    def records(self, chain: str, start: int, limit: int, backwards: bool = False) -> list[Record]:
        """Up to *limit* of a chain's records, from number *start* on."""

    def find(self, hash: str) -> Record | None:
        """The record with this hash."""

    def next_chain(self, after: str) -> str | None:
        """The first chain whose name sorts after *after*."""

    def drop(self, chain: str, before: int) -> None:
        """Delete a chain's records below number *before*."""

    def lock(self, names: Iterable[str]) -> None:
        """Keep others who lock any of these names waiting until this work ends."""

    def get(self, space: str, key: bytes) -> bytes | None:
        """The value under a key."""

    def put(self, space: str, key: bytes, value: bytes | None) -> None:
        """Set the value under a key. None deletes it."""

    def items(self, space: str, start: bytes, stop: bytes, limit: int) -> list[tuple[bytes, bytes]]:
        """Up to *limit* keys and values in key order, from *start* up to but excluding *stop*."""


class Backend(Protocol):
    """Runs work on the tables. It may run it again, and never keeps part of a failed write."""

    name: str
    """The address, fit to be shown."""
    blocking: bool
    """Whether a call can wait for a disk, a server or another process."""

    def exists(self) -> bool:
        """Whether there is a store at the address. Only a write creates one."""

    def check(self) -> None:
        """Raise ``Damaged`` if the database finds a fault in its own structure."""

    def read(self, work: Callable[[Tables], T]) -> T:
        """Run work that changes nothing."""

    def write(self, work: Callable[[Tables], T], sync: bool, single: bool = False) -> T:
        """Run work and commit it. With *sync*, it and all before it will outlast a power loss.

        *single* promises that the work is one insert, which needs no transaction around it.
        """

    def close(self) -> None:
        """Let go of files and connections. The next call takes them up again."""
