"""The tools of a harness. They load alone or in groups, and a run keeps those it began with."""

import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, TypeAlias

import pluggy

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.harness.admission import admit
from pytest_ratchet.harness.arguments.names import Names, exported
from pytest_ratchet.harness.isolation import failure_of
from pytest_ratchet.harness.tickets import audited_in
from pytest_ratchet.harness.tools import Tool
from pytest_ratchet.harness.tools.export import Format
from pytest_ratchet.store import StoreAt

REGISTRATION_FAILED = "RATCHET_HOOK_REGISTRATION_FAILED"
GROUP_ROLLBACK = "RATCHET_PLUGIN_GROUP_ROLLBACK"
ENTRY_POINTS = "pytest_ratchet.tools"

AnyTool: TypeAlias = Tool[..., Any]
Source: TypeAlias = Iterable[Callable[..., Any]] | Callable[[], Iterable[Callable[..., Any]]]
"""A group's tools, or a function that imports or builds them and may fail."""


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The tools at one moment. It never changes."""

    tools: Mapping[str, AnyTool] = field(default_factory=dict)
    """What a model may ask for, available or not."""
    unavailable: Mapping[str, str] = field(default_factory=dict)
    """Why each of these tools may not serve."""
    groups: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    rolled_back: frozenset[str] = frozenset()

    def resolve(self, name: str) -> tuple[AnyTool, tuple[str, ...]]:
        """The tool that a model means by *name*, and the repair. Raises :class:`ToolError`."""
        try:
            return self.tools[name], ()
        except (KeyError, TypeError):
            name, repairs = self._names.repair(name)
            return self.tools[name], repairs

    def fallback(self, tool: AnyTool) -> AnyTool | None:
        """The tool that stands in for *tool*, available or not."""
        if isinstance(tool.fallback, Tool) and not self._is_grouped(tool.fallback.name):
            return tool.fallback
        return self.tools.get(tool.fallback_name or "")

    def schemas(self, format: Format = "openai") -> list[dict[str, Any]]:
        """The ``tools`` of a request to a model: those that can answer, if only by a fallback."""
        offered: dict[str, AnyTool] = {}
        for tool in filter(self._can_answer, self.tools.values()):
            if (other := offered.setdefault(exported(tool.name), tool)) is not tool:
                raise RatchetError(
                    f"Providers would see {other.name} and {tool.name} as one name. Rename one."
                )
        return [tool.export(format) for tool in offered.values()]

    @cached_property
    def everything(self) -> list[AnyTool]:
        """The tools, and the fallbacks that only they can reach."""
        return _with_fallbacks(self.tools.values(), self.fallback)

    @cached_property
    def _names(self) -> Names:
        return Names(self.tools)

    def _is_grouped(self, name: str) -> bool:
        return any(name in names for names in self.groups.values())

    def _can_answer(self, tool: AnyTool) -> bool:
        chain = _with_fallbacks([tool], self.fallback)
        has_schema = failure_of(getattr, tool, "signature") is None
        return has_schema and any(link.name not in self.unavailable for link in chain)


class Registry:
    """Admits tools, and swaps in a new snapshot for each change."""

    def __init__(self, emit: Callable[..., object], store: StoreAt) -> None:
        self._store = store
        self.snapshot = Snapshot()
        self._emit = emit
        self._lock = threading.RLock()

    def add(self, *tools: Callable[..., Any]) -> None:
        """Add tools, each on its own. Adding an unavailable tool again admits it again."""
        with self._lock:
            now = self.snapshot
            added = _by_name(tools)
            for name, tool in added.items():
                if now.tools.get(name, tool) is not tool or now._is_grouped(name):
                    raise RatchetError(f"This harness already has a tool named {name}.")
            fresh = [
                t for t in added.values() if t.name in now.unavailable or t.name not in now.tools
            ]
            checked = _with_fallbacks(fresh, _own_fallback)
            reasons = self._admit(checked)
            unavailable = _without(now.unavailable, [tool.name for tool in checked]) | reasons
            self.snapshot = Snapshot(
                {**now.tools, **added}, unavailable, now.groups, now.rolled_back
            )
        self._report(reasons, None)

    def load(self, group: str, source: Source | None, fallbacks: Mapping[str, str]) -> bool:
        """Load a group whole or not at all, and say which. Fallbacks answer for one that fails."""
        with self._lock:
            if group in self.snapshot.groups and group not in self.snapshot.rolled_back:
                raise RatchetError(f"The group {group} is loaded. Use replace() to swap it.")
            tools = self.snapshot.tools
            if unknown := set(fallbacks.values()) - tools.keys():
                raise RatchetError(f"There is no tool {min(unknown)} to fall back on.")
            absent = {
                name: tools[other].replace(name=name, fallback=other)
                for name, other in fallbacks.items()
            }
            source = partial(_plugin_tools, group) if source is None else source
            return self._swap(group, source, absent)

    def replace(self, group: str, source: Source) -> bool:
        """Admit new tools for a group and swap them in at once. If any fails, the old ones stay."""
        with self._lock:
            if group not in self.snapshot.groups:
                raise RatchetError(f"There is no group {group} to replace. Use load() first.")
            return self._swap(group, source)

    def load_plugins(self, *names: str) -> dict[str, bool]:
        """Load installed plugins, or the named ones, as a group each. Say which of them serve."""
        from importlib.metadata import entry_points

        installed = sorted(entry_points(group=ENTRY_POINTS).names)
        with self._lock:
            serving = self.snapshot.groups.keys() - self.snapshot.rolled_back
            return {
                name: name in serving or self._swap(name, partial(_plugin_tools, name))
                for name in names or installed
            }

    def _swap(
        self, group: str, source: Source, absent: Mapping[str, AnyTool] | None = None
    ) -> bool:
        """*absent* holds the places of tools that a failed *source* never named."""
        now = self.snapshot
        old = now.groups.get(group, ())
        others = _without(now.tools, old)
        new: dict[str, AnyTool] = {}

        def collect() -> None:
            made = source() if callable(source) and not isinstance(source, Tool) else source
            found = _by_name([made] if isinstance(made, Tool) else made)
            new.update(_without(found, others))
            if taken := found.keys() & others:
                raise RatchetError(f"this harness already has a tool named {min(taken)}")

        problem = failure_of(collect)
        checked = [] if problem else _with_fallbacks(new.values(), _own_fallback)
        # A fallback that already serves has been admitted, and is not this group's to fail.
        reasons = self._admit([tool for tool in checked if others.get(tool.name) is not tool])
        problem = problem or next((f"{n}: {why}" for n, why in reasons.items() if n in new), None)
        if problem and absent:
            new = _without(absent, others) | new
        if problem is None or group in now.rolled_back or group not in now.groups:
            rollback = dict.fromkeys(new if problem else (), f"its group {group} was rolled back")
            self.snapshot = Snapshot(
                others | new,
                _without(now.unavailable, [*old, *new]) | rollback | reasons,
                {**now.groups, group: tuple(new)},
                now.rolled_back | {group} if problem else now.rolled_back - {group},
            )
        self._report(reasons, group)
        if problem:
            self._emit(GROUP_ROLLBACK, group=group, reason=problem, tools=list(new))
        return problem is None

    def _admit(self, tools: list[AnyTool]) -> dict[str, str]:
        audited_in.update({tool: self._store for tool in tools if tool.scopes})
        return admit(tools)

    def _report(self, reasons: Mapping[str, str], group: str | None) -> None:
        for name, reason in reasons.items():
            self._emit(REGISTRATION_FAILED, tool=name, reason=reason, group=group)


class _Hooks:
    @pluggy.HookspecMarker("pytest_ratchet")
    def ratchet_tools(self) -> Iterable[AnyTool]:  # type: ignore[empty-body]
        """Return the tools of your plugin."""


def _plugin_tools(name: str) -> list[AnyTool]:
    # A manager for each plugin, since pluggy stops loading at the first one that is broken.
    manager = pluggy.PluginManager("pytest_ratchet")
    manager.add_hookspecs(_Hooks)
    if not manager.load_setuptools_entrypoints(ENTRY_POINTS, name):
        raise RatchetError(f"no installed package has the entry point {name} in {ENTRY_POINTS}")
    if not manager.hook.ratchet_tools.get_hookimpls():
        raise RatchetError("the plugin has no ratchet_tools function marked with @hookimpl")
    return [tool for tools in manager.hook.ratchet_tools() for tool in tools]


def _by_name(functions: Iterable[Callable[..., Any]]) -> dict[str, AnyTool]:
    tools: dict[str, AnyTool] = {}
    for func in functions:
        tool = func if isinstance(func, Tool) else Tool.from_function(func)
        if tools.setdefault(tool.name, tool) is not tool:
            raise RatchetError(f"Two tools are named {tool.name}.")
    return tools


def _own_fallback(tool: AnyTool) -> AnyTool | None:
    return tool.fallback if isinstance(tool.fallback, Tool) else None


def _with_fallbacks(
    tools: Iterable[AnyTool], fallback_of: Callable[[AnyTool], AnyTool | None]
) -> list[AnyTool]:
    found = list(tools)
    seen = set(found)
    for tool in found:
        if (fallback := fallback_of(tool)) is not None and fallback not in seen:
            seen.add(fallback)
            found.append(fallback)
    return found


def _without(mapping: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    names = set(names)
    return {name: value for name, value in mapping.items() if name not in names}
