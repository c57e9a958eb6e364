"""The plain, immutable record of a run."""

import enum
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias, cast

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.trace.canonical import Json, canonical
from pytest_ratchet.trace.text import as_text

Effect: TypeAlias = Literal["read", "write"]

_FROM_VALUE: Any = object()


class Category(enum.StrEnum):
    """Why a step failed."""

    TIMEOUT = "timeout"
    RATE_LIMIT = "rate_limit"
    INVALID_PARAMS = "invalid_params"
    PARSE_ERROR = "parse_error"
    PERMISSION_DENIED = "permission_denied"
    TOOL_INTERNAL = "tool_internal"
    STATE_CONFLICT = "state_conflict"
    BLOCKED = "blocked"
    IN_DOUBT = "in_doubt"
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class StepError:
    """What went wrong in a step."""

    category: Category
    message: str
    """What the model is told."""
    fingerprint: str = ""
    """The same for each return of one fault, whatever its line numbers and ids."""
    may_have_happened: bool = False
    """The write's effect is certain or possible, although the step failed."""
    fields: tuple[str, ...] = ()
    """The paths of the arguments or result fields at fault, where they are known."""
    transient: bool = False
    """An outside dependency failed, so the same call may work later."""


@dataclass(frozen=True, slots=True)
class Step:
    """One tool call: tool, arguments, outcome and attempts."""

    tool: str
    args: dict[str, Any] = field(default_factory=dict)
    """The arguments that were sent, normalised, as ordinary JSON values."""
    value: Any = field(default=None, compare=False)
    """The object that the tool returned."""
    error: StepError | None = None
    effect: Effect = "write"
    result: Json = field(default=_FROM_VALUE, repr=False)
    """A canonical copy of ``value``, which later changes to that object cannot reach."""
    turn: int | None = None
    """Steps with the same number were called in parallel. None is a turn of its own."""
    attempts: int = 1
    call_id: str | None = None
    raw: str | None = field(default=None, repr=False)
    """The model's text, where it could not be read as arguments."""
    repairs: tuple[str, ...] = ()
    """What repair, normalisers and hooks changed."""
    fallback_for: str | None = None
    """The tool that this step stood in for."""
    free_text: tuple[str, ...] = ()
    version: str | None = None
    stage: str | None = None
    """The flow's stage when the step was made."""
    replayed: bool = False
    hash: str = ""
    started: float = 0.0
    """Seconds since the epoch."""
    duration: float = 0.0
    secrets: tuple[str, ...] = field(default=(), repr=False)
    """The texts in ``args`` that the tool declares to be secret."""

    def __post_init__(self) -> None:
        if self.result is _FROM_VALUE:
            object.__setattr__(self, "result", canonical(self.value, f"{self.tool} result"))

    @property
    def ok(self) -> bool:
        """Whether the call succeeded."""
        return self.error is None

    @property
    def degraded(self) -> bool:
        """Whether a fallback answered in place of the tool that was called."""
        return self.fallback_for is not None

    @property
    def wrote(self) -> bool:
        """Whether this is a write that happened, or may have."""
        return self.effect == "write" and (self.error is None or self.error.may_have_happened)

    @property
    def message(self) -> str:
        """The text to hand back to the model."""
        return as_text(self.result) if self.error is None else self.error.message


def _get_hash(step: Step) -> str:
    """A store in memory gives a chain and a place in it, and hashes only when it is asked."""
    hash: Any = _HASH.__get__(step)
    return cast(str, hash[0].hash(hash[1]) if type(hash) is tuple else hash)


_HASH = vars(Step)["hash"]
set_hash = _HASH.__set__
"""For the journal: a step is frozen, and its hash comes last."""
Step.hash = property(_get_hash, set_hash)  # type: ignore[assignment, misc]


class Usage(NamedTuple):
    """What the model consumed in a run."""

    tokens: int = 0
    cost: float = 0.0


class Note(NamedTuple):
    """A later user message, which came when ``position`` steps had been made."""

    position: int
    text: str


class Event(NamedTuple):
    """Something the runtime reported. ``data`` is canonical, and holds no secrets."""

    name: str
    data: dict[str, Json]
    time: float = 0.0


class MemoryWrite(NamedTuple):
    """A memory entry that a run wrote. ``content`` is canonical."""

    key: str
    content: Json
    intent: str
    cause: str
    anchor: str


@dataclass(frozen=True, slots=True)
class Trace:
    """The record of one run. The runtime and the baseline share no other type."""

    steps: tuple[Step, ...] = ()
    input: Any = None
    output: Any = None
    usage: Usage = field(default_factory=Usage)
    task: str | None = None
    passed: bool | None = None
    """The run's label, if it is known."""
    finished: bool = True
    notes: tuple[Note, ...] = ()
    events: tuple[Event, ...] = ()
    memory: tuple[MemoryWrite, ...] = ()
    scopes: tuple[str, ...] = ()
    """The ticket as it was first granted."""
    violations: tuple[str, ...] = ()
    """What was raised inside the run, kept here because a framework may swallow the exception."""
    run_id: str | None = None
    gaps: tuple[str, ...] = ()
    """What the spans that it was read from leave out, such as the arguments."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "steps", tuple(self.steps))

    def require_whole(self, source: str = "the trace", remedy: str = "") -> None:
        """Refuse a trace with gaps. *remedy* is what the caller offers instead."""
        if self.gaps:
            raise RatchetError(
                f"{source} leaves out {', '.join(self.gaps)}, so a regression could go unseen. "
                f"Export whole runs with content{f', or {remedy}' if remedy else ''}."
            )

    @classmethod
    def from_messages(
        cls,
        messages: Iterable[Any],
        reads: Collection[str] = (),
        failed: Callable[[str], bool] | None = None,
        passed: bool | None = None,
        *,
        task: str | None = None,
    ) -> "Trace":
        """Read OpenAI chat, OpenAI Responses or Anthropic messages, as dicts or SDK objects.

        *reads* names the tools that have no side effect. *failed* tells from a result's text
        whether the call failed, for formats that have no error flag.
        """
        from pytest_ratchet.trace.messages import read_messages
        from pytest_ratchet.trace.transcript import Reading

        return Reading(reads, failed).trace(read_messages(messages), passed=passed, task=task)
