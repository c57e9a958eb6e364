"""Where a constraint applies: the run's task, the stage, the input's features, the version."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

from pytest_ratchet.constraints.base import Constraint
from pytest_ratchet.constraints.past import Call

Features: TypeAlias = Callable[[Any], Iterable[str]]


def field_names(input: Any) -> Iterable[str]:
    """The default features of an input: the names of its fields. Text has none."""
    names = input if isinstance(input, Mapping) else getattr(input, "__dict__", ())
    return (name for name in names if isinstance(name, str) and name.isidentifier())


class Context:
    """The part of a context that holds for a whole run."""

    __slots__ = ("_features", "_features_of", "_input", "task")

    def __init__(self, task: str | None, input: Any, features_of: Features) -> None:
        self.task = task or None
        self._input, self._features_of = input, features_of
        self._features: frozenset[str] | None = None

    @property
    def features(self) -> frozenset[str]:
        """The features of the run's input, worked out when first needed."""
        if self._features is None:
            found = () if self._input is None else self._features_of(self._input)
            self._features = frozenset([found] if isinstance(found, str) else found)
        return self._features

    def covers_run(self, constraint: Constraint) -> bool:
        """Whether *constraint* applies anywhere in this run."""
        return constraint.task in (None, self.task) and (
            not constraint.features or self.features.issuperset(constraint.features)
        )

    def covers(self, constraint: Constraint, call: Call) -> bool:
        """Whether *constraint* applies to *call*."""
        return (
            (constraint.stage is None or constraint.stage == call.stage)
            and (constraint.version is None or constraint.version == call.version)
            and self.covers_run(constraint)
        )


def overlap(one: Constraint, other: Constraint) -> bool:
    """Whether two constraints can apply in one run."""
    return None in (one.task, other.task) or one.task == other.task


def met(one: Constraint, other: Constraint) -> Constraint:
    """*one*, in the narrowest stage and features that take in those of both."""
    stage = one.stage if one.stage == other.stage else None
    features = tuple(name for name in one.features if name in other.features)
    same = (stage, features) == (one.stage, one.features)
    return one if same else one.but(stage=stage, features=features)
