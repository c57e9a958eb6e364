"""The kinds of constraint. A new kind is a module here, imported below."""

from pytest_ratchet.constraints.base import Constraint
from pytest_ratchet.constraints.kinds.breaker import Breaker as Breaker
from pytest_ratchet.constraints.kinds.budget import Budget as Budget
from pytest_ratchet.constraints.kinds.followed_by import FollowedBy as FollowedBy
from pytest_ratchet.constraints.kinds.format import Format as Format
from pytest_ratchet.constraints.kinds.grounded import Grounded as Grounded
from pytest_ratchet.constraints.kinds.limit import Limit as Limit
from pytest_ratchet.constraints.kinds.no_loop import NoLoop as NoLoop
from pytest_ratchet.constraints.kinds.no_repeat import NoRepeat as NoRepeat
from pytest_ratchet.constraints.kinds.no_transition import NoTransition as NoTransition
from pytest_ratchet.constraints.kinds.not_after import NotAfter as NotAfter
from pytest_ratchet.constraints.kinds.output_format import OutputFormat as OutputFormat
from pytest_ratchet.constraints.kinds.requires import Requires as Requires

KINDS: dict[str, type[Constraint]] = {kind.kind: kind for kind in Constraint.__subclasses__()}
