"""The harness: tools, and the rules that they are called under."""

import os
from collections.abc import Callable, Iterable, Mapping
from types import MappingProxyType
from typing import Any
from uuid import UUID

from pytest_ratchet.constraints import Constraints, Learning
from pytest_ratchet.constraints.constraints import Source as Rules
from pytest_ratchet.errors import RatchetError
from pytest_ratchet.harness.classify import Classifier
from pytest_ratchet.harness.context import current_call, current_run
from pytest_ratchet.harness.events import Sinks, make_event
from pytest_ratchet.harness.groups import AnyTool, Registry, Snapshot, Source
from pytest_ratchet.harness.hooks import Hook, Hooks
from pytest_ratchet.harness.policies import DEFAULT_POLICIES, Policies, checked_policies
from pytest_ratchet.harness.run import Run
from pytest_ratchet.harness.setup import Setup
from pytest_ratchet.harness.tools.export import Format
from pytest_ratchet.memory import Memory
from pytest_ratchet.store import Address, Journal, Store, StoreAt
from pytest_ratchet.trace import Event
from pytest_ratchet.trace.secrets import Redactor


class Harness:
    """Stands between a model and its tools. One object serves tests and production, on any thread.

    *store* is a path, ``"postgresql://…"`` or ``":memory:"``. None is ``$RATCHET_STORE``, else
    ``.ratchet/store.db``. *version* labels the agent's release, and defaults to
    ``$RATCHET_VERSION``.
    """

    def __init__(
        self,
        tools: Iterable[Callable[..., Any]] = (),
        *,
        store: Address = None,
        hooks: Iterable[Hook] = (),
        policies: Policies | None = None,
        classifiers: Iterable[Classifier] = (),
        sinks: Iterable[object] = (),
        constraints: Iterable[Rules] | Rules = (),
        learning: Learning | bool = True,
        version: str | None = None,
    ) -> None:
        self._store = StoreAt(store)
        self._registry = Registry(self._tell_of_tools, self._store)
        self._tool_events: dict[object, Event] = {}
        self._setup: Setup | None = None
        self.open_runs: set[Run] = set()
        self.hooks = Hooks(hooks)
        self.policies = MappingProxyType({**DEFAULT_POLICIES, **checked_policies(policies)})
        self.classifiers = list(classifiers)
        self.sinks = Sinks(sinks)
        self.constraints = Constraints(
            self._store, constraints, learning=learning, tools=lambda: self.tools
        )
        self.memory = Memory(
            self._store,
            current=self._journal,
            call=_call,
            emit=lambda name, data: self.emit(name, **data),
        )
        self.version = version or os.environ.get("RATCHET_VERSION") or None
        self.add(*([tools] if callable(tools) else tools))

    def run(
        self,
        run_id: str | UUID | None = None,
        *,
        input: Any = None,
        task: str | None = None,
        scopes: Iterable[str] = (),
        replay: bool | None = None,
    ) -> Run:
        """A run to open with ``with`` or ``async with``.

        The id of an interrupted run replays it, and ``replay=False`` carries on from its last step
        instead. A run that ended needs *replay* said either way.
        """
        if not (task is None or isinstance(task, str)):
            raise RatchetError(f"A run's task is text, not {type(task).__name__}.")
        run_id = str(run_id) if isinstance(run_id, UUID) else run_id
        return Run(self, run_id, input, task, scopes, None if replay is None else bool(replay))

    def add(self, *tools: Callable[..., Any]) -> None:
        """Admit tools. One that fails admission is kept, as unavailable."""
        self._registry.add(*tools)

    def load(
        self, group: str, tools: Source | None = None, *, fallbacks: Mapping[str, str] | None = None
    ) -> bool:
        """Load *tools*, or else the plugin named *group*, whole or not at all, and say which.

        *fallbacks* says which tool answers for each name, should the group not even be imported.
        """
        return self._registry.load(group, tools, fallbacks or {})

    def replace(self, group: str, tools: Source) -> bool:
        """Admit new tools for a group and swap them in. Open runs keep the old ones."""
        return self._registry.replace(group, tools)

    def load_plugins(self, *names: str) -> dict[str, bool]:
        """Load installed tool plugins, or the named ones, and say which of them serve."""
        return self._registry.load_plugins(*names)

    def schemas(self, format: Format = "openai") -> list[dict[str, Any]]:
        """The ``tools`` of a request to a model."""
        return self.snapshot.schemas(format)

    @property
    def tools(self) -> Mapping[str, AnyTool]:
        """The tools by name."""
        return MappingProxyType(self.snapshot.tools)

    @property
    def snapshot(self) -> Snapshot:
        """The tools, their groups, and which are unavailable."""
        return self._registry.snapshot

    @property
    def store(self) -> Store:
        """The store. In a marked test it is that test's throwaway."""
        return self._store()

    def emit(self, name: str, /, **data: object) -> None:
        """Emit an event, as part of the current run if there is one."""
        if run := self._run():
            run.emit(name, **data)
        else:
            self.sinks.publish(make_event(name, data, Redactor()), None)

    def close(self) -> None:
        """Finish learning, and let go of the store until it is next used."""
        self.constraints.wait()
        self.store.close()

    def setup(self) -> Setup:
        """The tools, hooks and policies as they are now."""
        setup, tools = self._setup, self._registry.snapshot
        if setup is None or setup.tools is not tools or setup.chain is not self.hooks.chain:
            events = list(self._tool_events.values())
            setup = self._setup = Setup(tools, self.hooks, self.policies, events)
        return setup

    def _run(self) -> Run | None:
        run = current_run()
        return run if run and run.harness is self and run.is_open else None

    def _journal(self, cause: str | None) -> Journal | None:
        run = self._run()
        if run is None and cause:  # a bare thread has no current run, but its cause tells which
            causing = (r for r in [*self.open_runs] if any(s.hash == cause for s in r.steps))
            run = next(causing, None)
        return run.journal if run else None

    def _tell_of_tools(self, name: str, /, **data: object) -> None:
        event = make_event(name, data, Redactor())
        self._tool_events[name, data.get("tool") or data.get("group")] = event
        self._setup = None
        self.emit(name, **data)


def _call() -> tuple[str, dict[str, Any]] | None:
    call = current_call()
    return (call.name, call.args) if call else None
