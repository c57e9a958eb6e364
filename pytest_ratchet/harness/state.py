"""A run's variables, as immutable versions with labelled checkpoints."""

import copy
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator, Mapping, MutableMapping
from contextlib import AbstractContextManager
from operator import itemgetter
from typing import Any

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.store.codec import pack, unpack
from pytest_ratchet.trace.canonical import Json

_ABSENT: Any = object()
_Values = dict[str, list[tuple[int, Any]]]


class StaleState(RatchetError):
    """A variable has changed since the version that a change was based on."""


class Version(Mapping[str, Any]):
    """The variables at one moment. Each value read is a copy, so that nothing can change it."""

    def __init__(self, values: _Values, number: int) -> None:
        self._values = values
        self.number = number

    def __getitem__(self, key: str) -> Any:
        if (value := self._stored(key)) is _ABSENT:
            raise KeyError(key)
        return copy.deepcopy(value)

    def __iter__(self) -> Iterator[str]:
        return (key for key in list(self._values) if self._stored(key) is not _ABSENT)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return f"<Version {self.number} of {', '.join(self) or 'no variables'}>"

    def _stored(self, key: str) -> Any:
        values = self._values.get(key, ())
        index = bisect_right(values, self.number, key=itemgetter(0))
        return values[index - 1][1] if index else _ABSENT


class State(MutableMapping[str, Any]):
    """A run's variables. Each change makes a new version, and journals only what changed."""

    def __init__(
        self, lock: AbstractContextManager[Any], record: Callable[[dict[str, Json], int], None]
    ) -> None:
        self._lock = lock
        self._record = record
        self._values: _Values = {}
        self._changed: list[str] = []
        self._labels: dict[str, int] = {}

    @property
    def version(self) -> Version:
        """The variables as they are now."""
        return Version(self._values, len(self._changed))

    @property
    def checkpoints(self) -> tuple[str, ...]:
        """The labels, oldest first."""
        return tuple(sorted(self._labels, key=self._labels.__getitem__))

    def set(self, key: str, value: Any, *, after: Version | None = None) -> None:
        """Keep a copy of *value*. Raise :class:`StaleState` if *key* has changed since *after*."""
        change = {"do": "set", "name": _name(key), "value": pack(value)}
        with self._lock:
            if (
                after is not None
                and key in self._values
                and self._values[key][-1][0] > after.number
            ):
                raise StaleState(f"The variable {key} has changed since it was read.")
            self._record(change, len(self._changed))
            self._put(key, copy.deepcopy(value))

    def checkpoint(self, label: str) -> Version:
        """Label the current version. A label that is in use moves."""
        with self._lock:
            self._do({"do": "checkpoint", "name": _name(label)})
            return self.version

    def at(self, label: str) -> Version:
        """The version that has this label."""
        if label not in self._labels:
            known = ", ".join(self.checkpoints[-10:]) or "none"
            raise RatchetError(f"There is no checkpoint {label!r}. This run has: {known}.")
        return Version(self._values, self._labels[label])

    def restore(self, label: str) -> None:
        """Make a new version with a checkpoint's values. Steps, and so writes, stay as they are."""
        with self._lock:
            self.at(label)
            self._do({"do": "restore", "name": label})

    def undo(self, versions: Collection[int]) -> None:
        """Take back the changes that made these versions, except where others have followed."""
        with self._lock:
            own = frozenset(versions)
            for key in dict.fromkeys(self._changed[number - 1] for number in versions):
                values = reversed(self._values[key])
                good = next((value for number, value in values if number not in own), _ABSENT)
                if good is _ABSENT:
                    self.pop(key, None)
                elif good is not self._values[key][-1][1]:
                    self.set(key, good)

    def apply(self, change: dict[str, Json]) -> None:
        """Make a change that the journal already holds."""
        action, name = change["do"], change["name"]
        if action == "checkpoint":
            self._labels[name] = len(self._changed)
        elif action != "restore":
            self._put(name, unpack(change["value"]) if action == "set" else _ABSENT)
        elif name in self._labels:
            old = self.at(name)
            for key in dict.fromkeys(self._changed[old.number :]):
                if (value := old._stored(key)) is not self._values[key][-1][1]:
                    self._put(key, value)

    def __getitem__(self, key: str) -> Any:
        return self.version[key]

    def __setitem__(self, key: str, value: Any) -> None:
        self.set(key, value)

    def __delitem__(self, key: str) -> None:
        with self._lock:
            if self.version._stored(key) is _ABSENT:
                raise KeyError(key)
            self._do({"do": "delete", "name": key})

    def __iter__(self) -> Iterator[str]:
        return iter(self.version)

    def __len__(self) -> int:
        return len(self.version)

    def _do(self, change: dict[str, Json]) -> None:
        self._record(change, len(self._changed))
        self.apply(change)

    def _put(self, key: str, value: Any) -> None:
        self._values.setdefault(key, []).append((len(self._changed) + 1, value))
        self._changed.append(key)


def _name(name: object) -> str:
    if not isinstance(name, str):
        raise RatchetError(f"Variables and checkpoints are named by text, not {name!r}.")
    return name
