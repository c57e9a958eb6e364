"""The kinds of lock. A new kind is one small file, and a line here."""

from pytest_ratchet.baseline.kinds import (
    budget,
    constraint,
    contract,
    events,
    hooks,
    memory,
    metric,
    passes,
    reads,
    refusals,
    scopes,
    settings,
    steps,
    uses,
    values,
    writes,
)
from pytest_ratchet.baseline.kinds.kind import Kind

# Changes are told in this order. Placeholders start in steps, so those come before values.
KINDS: dict[str, Kind] = {
    "settings": settings.KIND,
    "steps": steps.KIND,
    "refusals": refusals.KIND,
    "reads": reads.KIND,
    "writes": writes.KIND,
    "memory": memory.KIND,
    "output": values.OUTPUT,
    "events": events.KIND,
    "scopes": scopes.KIND,
    "value": values.VALUE,
    "metric": metric.KIND,
    "budget": budget.KIND,
    "passes": passes.KIND,
    "uses": uses.KIND,
    "contract": contract.KIND,
    "hooks": hooks.KIND,
    "constraint": constraint.KIND,
}


def kind_of(lock: str) -> Kind:
    """The kind of the lock with this name. One from a later release may not change at all."""
    return KINDS.get(lock.partition(":")[0], values.VALUE)
