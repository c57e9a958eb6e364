"""Constraints: rules that are checked before each step, declared by the user or learned."""

from pytest_ratchet.constraints.base import (
    Constraint,
    ConstraintViolated,
    ConstraintWarning,
    InvalidConstraint,
)
from pytest_ratchet.constraints.checker import Checker
from pytest_ratchet.constraints.constraints import Constraints
from pytest_ratchet.constraints.kinds import (
    Breaker,
    Budget,
    FollowedBy,
    Format,
    Grounded,
    Limit,
    NoLoop,
    NoRepeat,
    NotAfter,
    NoTransition,
    OutputFormat,
    Requires,
)
from pytest_ratchet.constraints.options import Learning
from pytest_ratchet.constraints.past import Block, Call

__all__ = [
    "Block",
    "Breaker",
    "Budget",
    "Call",
    "Checker",
    "Constraint",
    "ConstraintViolated",
    "ConstraintWarning",
    "Constraints",
    "FollowedBy",
    "Format",
    "Grounded",
    "InvalidConstraint",
    "Learning",
    "Limit",
    "NoLoop",
    "NoRepeat",
    "NoTransition",
    "NotAfter",
    "OutputFormat",
    "Requires",
]
