"""Error fingerprints: how often each was seen, and whether it is marked fixed."""

from typing import Any

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.store.chain import dumps, loads
from pytest_ratchet.store.core import Store
from pytest_ratchet.store.tables import Tables
from pytest_ratchet.trace import StepError
from pytest_ratchet.trace.text import show

_SPACE = "errors"


def count(tables: Tables, run_id: str, error: StepError, time: float) -> None:
    """Count a failed step. Its message may hold secrets, so that stays in the journal."""
    tables.lock((_SPACE,))
    key = error.fingerprint.encode()
    stored = tables.get(_SPACE, key)
    seen: Any = loads(stored) if stored else {"count": 0, "first": time, "status": "open"}
    seen |= {"count": seen["count"] + 1, "last": time, "run_id": run_id}
    tables.put(_SPACE, key, dumps(seen | {"category": error.category}))


def listed(store: Store, prefix: str = "") -> list[dict[str, Any]]:
    """Each ``fingerprint``, the latest first, with its ``count``, ``status`` and last ``run_id``.

    The status is ``open``, ``fixed``, or ``back`` if it was seen after it was marked fixed.
    """
    found = [{"fingerprint": key, **seen} for key, seen in store.scan(_SPACE, prefix)]
    return sorted(found, key=lambda seen: -seen["last"])


def mark_fixed(store: Store, prefix: str) -> str:
    """Mark the one fingerprint that starts with *prefix* as fixed, and return it."""
    found = [seen["fingerprint"] for seen in listed(store, prefix)]
    if len(found) != 1 or not prefix:
        raise RatchetError(
            f"{len(found)} error fingerprints start with {show(prefix)}, where one must. "
            "`ratchet errors` lists them."
        )
    key: str = found[0]
    store.update(_SPACE, [key], lambda old: {key: old[key] | {"status": "fixed"}}, sync=True)
    return key


def came_back(store: Store, fingerprint: str) -> bool:
    """Whether an error that has just been seen was marked fixed. Only one caller is told so."""

    def reopen(old: dict[str, Any]) -> dict[str, Any]:
        return {k: v | {"status": "back"} for k, v in old.items() if v and v["status"] == "fixed"}

    was_fixed = reopen({fingerprint: store.get(_SPACE, fingerprint)})
    return bool(was_fixed and store.update(_SPACE, [fingerprint], reopen))
