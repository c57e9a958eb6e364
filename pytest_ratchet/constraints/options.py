"""The settings of learning."""

from collections.abc import Collection
from dataclasses import dataclass

from pytest_ratchet.constraints.context import Features, field_names
from pytest_ratchet.errors import RatchetError


@dataclass(frozen=True, slots=True, kw_only=True)
class Learning:
    """How a harness learns from its runs."""

    exploration: float = 0.1
    """The share of learned blocks that are let through, to test them."""
    explore_writes: bool | Collection[str] = False
    """The writes that exploration may run although they are not idempotent. True is all."""
    seed: int | None = None
    features: Features = field_names
    """Labels for a run's input, such as ``["vip"]``. They are stored, so hold no user text."""

    def __post_init__(self) -> None:
        if not isinstance(self.exploration, int | float) or not 0 <= self.exploration <= 1:
            raise RatchetError(f"exploration is a share from 0 to 1, not {self.exploration!r}")
