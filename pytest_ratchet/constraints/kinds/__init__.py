"""The kinds of constraint. A new kind is a module here, imported below."""

from pytest_ratchet.constraints.base import Constraint
from pytest_ratchet.constraints.kinds.breaker import Breaker
from pytest_ratchet.constraints.kinds.budget import Budget
from pytest_ratchet.constraints.kinds.followed_by import FollowedBy
from pytest_ratchet.constraints.kinds.format import Format
from pytest_ratchet.constraints.kinds.grounded import Grounded
from pytest_ratchet.constraints.kinds.limit import Limit
from pytest_ratchet.constraints.kinds.no_loop import NoLoop
from pytest_ratchet.constraints.kinds.no_repeat import NoRepeat
from pytest_ratchet.constraints.kinds.no_transition import NoTransition
from pytest_ratchet.constraints.kinds.not_after import NotAfter
from pytest_ratchet.constraints.kinds.output_format import OutputFormat
from pytest_ratchet.constraints.kinds.requires import Requires

__all__ = [
    "Breaker",
    "Budget",
    "FollowedBy",
    "Format",
    "Grounded",
    "Limit",
    "NoLoop",
    "NoRepeat",
    "NoTransition",
    "NotAfter",
    "OutputFormat",
    "Requires",
]

KINDS: dict[str, type[Constraint]] = {kind.kind: kind for kind in Constraint.__subclasses__()}
