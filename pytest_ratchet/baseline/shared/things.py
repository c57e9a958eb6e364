"""The shared things that the runtime describes, as locks."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from pytest_ratchet.baseline.locks import Locks
from pytest_ratchet.baseline.masks.placeholders import map_scalars
from pytest_ratchet.baseline.model import Baseline, Lock
from pytest_ratchet.trace.canonical import Json, fingerprint
from pytest_ratchet.trace.credentials import is_credential_name
from pytest_ratchet.trace.secrets import REDACTED, Redactor
from pytest_ratchet.trace.text import printable


class Use(NamedTuple):
    """What the runtime described in a test that passed."""

    test: str
    """The id of the test's baseline."""
    reported: Sequence[tuple[str, str, Json]]
    """As in ``Capture.shared``."""
    called: Collection[str] = ()
    """The tools that the test's runs called."""
    below: str = ""
    """The test's folder, from the one that keeps what it shares."""


class Thing(NamedTuple):
    """A contract, a hook chain or a set of constraints, as it is now."""

    name: str
    """``tool:refund``, ``hooks`` or ``constraints``."""
    locks: Locks
    digest: str

    @classmethod
    def of(cls, name: str, locks: Locks) -> "Thing":
        """The thing that has these locks. One that has none is not there."""
        prints = {key: lock.fingerprint for key, lock in locks.items()}
        return cls(name, locks, fingerprint([name, prints])[:8])

    @classmethod
    def in_file(cls, baseline: Baseline) -> "Thing":
        """The thing as a shared baseline has it."""
        return cls.of(name_in(baseline.id), baseline.locks)

    @property
    def origin(self) -> str | None:
        """Where a tool is defined, which tells two of one name apart."""
        contract = self.locks.get(self.name.replace("tool:", "contract:", 1))
        return contract.value.get("origin") if contract and self.is_tool else None

    @property
    def is_tool(self) -> bool:
        """Whether this is a tool's contract."""
        return self.name.startswith("tool:")

    @property
    def is_empty(self) -> bool:
        """Whether there is nothing in it to lose."""
        return not any(lock.value for lock in self.locks.values())


def name_in(id: str) -> str:
    """The name of the thing that a shared baseline is of."""
    return id.removeprefix("shared/").rpartition("@")[0]


class Describer:
    """Turns descriptions into things. Many tests report the very same object, so it remembers."""

    def __init__(self) -> None:
        self._redactor = Redactor()
        self._locks: dict[int, Lock] = {}
        self._things: dict[tuple[str, str], Thing] = {}

    def things(self, reported: Iterable[tuple[str, str, Json]]) -> dict[str, list[Thing]]:
        """The distinct things that one test reported, by name."""
        found: dict[str, dict[str, Thing]] = {}
        constraints: dict[str, dict[str, Lock]] = {}
        for kind, name, description in reported:
            lock = self._lock(description)
            if kind == "constraints":
                constraints.setdefault(self.name(name), {})[lock.fingerprint] = lock
                continue
            if (thing := self._things.get((name, lock.fingerprint))) is None:
                tool = self.name(name)
                names = (f"tool:{tool}", f"contract:{tool}") if kind == "tool" else (kind, kind)
                thing = self._things[name, lock.fingerprint] = Thing.of(names[0], {names[1]: lock})
            found.setdefault(thing.name, {})[thing.digest] = thing
        if constraints:
            # Two harnesses in one test may set different limits, and then the looser is all it has.
            locks = {f"constraint:{n}": _loosest(list(v.values())) for n, v in constraints.items()}
            found["constraints"] = {"": Thing.of("constraints", locks)}
        return {name: list(things.values()) for name, things in found.items()}

    def known(self) -> Iterable[Thing]:
        """The contracts and hook chains of all the tests so far."""
        return self._things.values()

    def name(self, text: str) -> str:
        """A tool's or a constraint's name, as locks have it."""
        return printable(self._redactor.text(text))

    def _lock(self, description: Json) -> Lock:
        if id(description) not in self._locks:
            # Keys here are the names of parameters, so a key such as "password" hides nothing.
            value = map_scalars(description, self._hidden)
            for path, facts in (
                *value.get("parameters", {}).items(),
                *value.get("result", {}).items(),
            ):
                if facts.get("default") and is_credential_name(path):
                    facts["default"] = REDACTED
            self._locks[id(description)] = Lock.of(value)
        return self._locks[id(description)]

    def _hidden(self, scalar: Json) -> Json:
        return self._redactor.value(scalar) if isinstance(scalar, str | dict) else scalar


def _loosest(locks: list[Lock]) -> Lock:
    values = [lock.value for lock in sorted(locks, key=lambda lock: lock.fingerprint)]
    shared = set.intersection(*(set(value["limits"]) for value in values))
    limits = {name: max(value["limits"][name] for value in values) for name in shared}
    return locks[0] if len(locks) == 1 else Lock.of(values[0] | {"limits": limits})
