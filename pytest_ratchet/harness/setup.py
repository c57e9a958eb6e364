"""A harness's tools, hooks and policies at one moment, as journals and baselines describe them."""

import dataclasses
from collections.abc import Iterable, Mapping
from functools import cached_property

from pytest_ratchet.harness.groups import Snapshot
from pytest_ratchet.harness.hooks import Hooks
from pytest_ratchet.harness.policies import DEFAULT_POLICIES, Policy
from pytest_ratchet.trace import Category, Event
from pytest_ratchet.trace.canonical import Json, canonical

_OPTIONS = ("version", "effect", "idempotent", "timeout", "retries", "fallback_name", "scopes")


class Setup:
    """Made once for all the runs between two changes of a harness."""

    def __init__(
        self,
        tools: Snapshot,
        hooks: Hooks,
        policies: Mapping[Category, Policy],
        events: Iterable[Event],
    ) -> None:
        self.tools, self.chain = tools, hooks.chain
        self.events = [
            event
            for event in events
            if event.data.get("tool") in tools.unavailable
            or event.data.get("group") in tools.rolled_back
        ]
        """Why tools are missing, which belongs on the trace of every run that lacks them."""
        self._hooks = hooks.describe()
        own = {name: p for name, p in policies.items() if p != DEFAULT_POLICIES[name]}
        self._policies = canonical({name: dataclasses.asdict(p) for name, p in own.items()})
        self.configuration: Json = {
            "tools": {
                t.name: {name: getattr(t, name) for name in _OPTIONS} for t in tools.everything
            },
            "unavailable": sorted(tools.unavailable),
            "hooks": self._hooks,
            "policies": self._policies,
        }

    @cached_property
    def shared(self) -> list[tuple[str, str, Json]]:
        """The locks that are held once for all tests."""
        contracts = [
            ("tool", t.name, t.contract | {"policies": self._policies | t.contract["policies"]})
            for t in self.tools.everything
        ]
        return [*contracts, ("hooks", "", self._hooks)]
