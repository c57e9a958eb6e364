"""Now and then a step is let past a learned constraint, to see whether it still holds."""

import random
from collections.abc import Collection

from pytest_ratchet.constraints.past import Call


class Explorer:
    """Draws the steps that go past."""

    def __init__(self, quota: float, seed: int | None, writes: bool | Collection[str]) -> None:
        self.quota = quota
        # Forked workers would all repeat the draws of an unseeded Random.
        self._random = random.SystemRandom() if seed is None else random.Random(seed)
        self._writes = {writes} if isinstance(writes, str) else writes

    def lets_past(self, call: Call, *, idempotent: bool) -> bool:
        """Whether to try *call* although a learned constraint blocks it."""
        allowed = self._writes if isinstance(self._writes, bool) else call.tool in self._writes
        safe = call.effect == "read" or idempotent
        return (safe or allowed) and self._random.random() < self.quota
