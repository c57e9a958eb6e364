"""What every kind of constraint has in common."""

import dataclasses
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import (
    Annotated,
    Any,
    ClassVar,
    NamedTuple,
    Self,
    TypeAlias,
    TypeVar,
    cast,
    dataclass_transform,
)

import pydantic

from pytest_ratchet.constraints.evidence import Evidence, Status
from pytest_ratchet.constraints.failures import is_refusal
from pytest_ratchet.constraints.past import Call, Past
from pytest_ratchet.errors import RatchetError
from pytest_ratchet.trace import Step
from pytest_ratchet.trace.canonical import canonical, fingerprint
from pytest_ratchet.trace.text import printable

T = TypeVar("T")


class InvalidConstraint(RatchetError):
    """A constraint, or a file of them, cannot be read."""


class ConstraintViolated(RatchetError):
    """A run may not finish as it stands. It stays open, and the message says what to mend."""


class ConstraintWarning(UserWarning):
    """A learned constraint was skipped, or two constraints contradict each other."""


def _not_bool(count: object) -> object:
    if isinstance(count, bool):
        raise ValueError("expected a whole number")
    return count


def _tool_name(tool: object) -> object:
    return tool.strip() if isinstance(tool, str) else getattr(tool, "__name__", tool)


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return pattern


Name: TypeAlias = Annotated[str, pydantic.Field(min_length=1)]
ToolName: TypeAlias = Annotated[Name, pydantic.BeforeValidator(_tool_name)]
Names: TypeAlias = Annotated[
    Sequence[Name],
    pydantic.BeforeValidator(lambda names: [names] if isinstance(names, str) else names),
    pydantic.AfterValidator(lambda names: tuple(sorted(set(names)))),
]
Count: TypeAlias = Annotated[int, pydantic.Field(ge=0), pydantic.BeforeValidator(_not_bool)]
Amount: TypeAlias = Annotated[float, pydantic.Field(ge=0)]
Pattern: TypeAlias = Annotated[str, pydantic.AfterValidator(_compiles)]


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
def constraint(kind: type[T]) -> type[T]:
    """Make a class an immutable dataclass whose fields are checked."""
    config = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)
    checked = pydantic.dataclasses.dataclass(frozen=True, repr=False, config=config)
    return cast(type[T], checked(kind))


class Failure(NamedTuple):
    """A failed step, with all that a kind may learn from."""

    step: Step
    past: Past
    examples: Sequence[Sequence[Step]]
    """A few runs, each cut off after a call of the same tool that worked."""


@constraint
class Constraint:
    """A rule that is checked before a step.

    *task*, *stage*, *features* and *version* are its context: it applies only where all that
    are given match. *reason* is told to the model beside the rule.
    """

    kind: ClassVar[str]
    limits: ClassVar[tuple[str, ...]] = ()
    """The fields that make the rule stricter as they fall."""
    learned_from: ClassVar[str] = ""
    """The class of failure that teaches this kind."""
    needs_examples: ClassVar[bool] = True
    """Whether it can harden only when many calls of its tool are known to have worked."""

    _: dataclasses.KW_ONLY
    task: Name | None = None
    stage: Name | None = None
    features: Names = ()
    version: Name | None = None
    priority: int = 0
    reason: str = ""
    evidence: Evidence | None = None
    """None for a declared constraint."""

    @property
    def watches(self) -> str:
        """The tool whose calls it checks."""
        return str(vars(self)["tool"])

    @property
    def rule(self) -> str:
        """The rule in words."""
        raise NotImplementedError

    def check(self, call: Call, past: Past) -> str | None:
        """What to do instead, if *call* breaks the rule."""
        raise NotImplementedError

    def concerns(self, call: Call) -> bool:
        """Whether *call* could break the rule at all. No other call shows it to be harmless."""
        return True

    def foretells(self, call: Call, past: Past) -> bool:
        """Whether the failure of *call* counts as a hit."""
        return self.check(call, past) is not None

    def contradicts(self, other: "Constraint") -> bool:
        """Whether obeying *other* rules out obeying this. One of the two kinds has to know."""
        return False

    @property
    def partner(self) -> str | None:
        """The second tool that the rule names, if it names two."""
        return None

    @classmethod
    def propose(cls, failure: Failure) -> Iterable["Constraint"]:
        """Constraints of this kind that might have prevented *failure*. Replay sifts them."""
        return ()

    @classmethod
    def explains(cls, step: Step) -> bool:
        """Whether a failure of this sort is evidence for a constraint of this kind."""
        return is_refusal(step)

    @property
    def learned(self) -> bool:
        """Whether it was learned, and not declared."""
        return self.evidence is not None

    @property
    def status(self) -> Status:
        """A declared constraint is always ``hard``."""
        return self.evidence.status if self.evidence else "hard"

    @property
    def is_active(self) -> bool:
        """Whether it is checked: hard or soft."""
        return self.status in ("hard", "soft")

    @cached_property
    def is_narrow(self) -> bool:
        """Whether it has any context."""
        return bool(self.task or self.stage or self.features or self.version)

    @cached_property
    def id(self) -> str:
        """The structural hash of its kind, rule and context. Equal constraints share it."""
        return self.hash_without()

    @cached_property
    def family(self) -> str:
        """The hash that a learned constraint keeps as its stage and features widen."""
        return self.hash_without("stage", "features") if self.stage or self.features else self.id

    def hash_without(self, *fields: str) -> str:
        """The structural hash, with *fields* left out."""
        left_out = ("priority", "reason", *fields)
        kept = {name: value for name, value in self.settings().items() if name not in left_out}
        return fingerprint(canonical([self.kind, kept]))[:12]

    def settings(self) -> dict[str, Any]:
        """The fields that are not at their defaults, the rule's first, less the evidence."""
        fields = sorted(dataclasses.fields(self), key=lambda field: field.name in _COMMON)
        given = {f.name: value for f in fields if (value := getattr(self, f.name)) != f.default}
        given.pop("evidence", None)
        return given

    def but(self, **changes: Any) -> Self:
        """A copy with some fields changed."""
        return dataclasses.replace(self, **changes)

    def __str__(self) -> str:
        context = {"task": self.task, "stage": self.stage, "version": self.version}
        parts = [f"{name} {value}" for name, value in context.items() if value]
        parts += [f"input with {feature}" for feature in self.features]
        return f"{self.rule} ({', '.join(parts)})" if parts else self.rule

    def __repr__(self) -> str:
        return f"<{self.status} {self.kind} {self.id}: {self}>"

    @pydantic.model_validator(mode="wrap")
    @classmethod
    def _name_the_mistake(cls, data: Any, build: Callable[[Any], Self]) -> Self:
        try:
            return build(data)
        except pydantic.ValidationError as error:
            positional = [f.name for f in dataclasses.fields(cls) if f.name not in _COMMON]
            names: dict[int | str, str] = dict(enumerate(positional))
            problems = []
            for each in error.errors():
                where = [names.get(at, at) for at in each["loc"][:1]] + [*each["loc"][1:]]
                what = each["msg"].removeprefix("Value error, ")
                problems.append(": ".join([*map(str, where), what]))
            raise InvalidConstraint(printable(f"{cls.kind}: {'; '.join(problems)}")) from None


_COMMON = frozenset(field.name for field in dataclasses.fields(Constraint))
