"""A hook, its contract, and the chain that a harness keeps them in."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, TypeAlias, get_args

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.trace import StepError
from pytest_ratchet.trace.canonical import Json
from pytest_ratchet.trace.text import printable

Phase: TypeAlias = Literal[
    "before_parse",
    "after_parse",
    "before_validate",
    "after_validate",
    "before_execute",
    "after_execute",
    "on_error",
    "on_retry",
]
OnFailure: TypeAlias = Literal["raise", "log", "skip"]
PHASES: tuple[Phase, ...] = get_args(Phase)


@dataclass(slots=True)
class HookCall:
    """What a hook is given. All of it is the hook's own copy."""

    phase: Phase
    tool: str
    data: Any
    """By phase: the model's text, the arguments, the result, or the error's message."""
    args: dict[str, Any]
    """The validated arguments, once there are any."""
    attempts: int
    error: StepError | None
    run_id: str
    call_id: str | None
    fallback_for: str | None
    """The tool that this one stands in for."""


@dataclass(frozen=True, slots=True)
class Hook:
    """A function of a :class:`HookCall`, with its contract. Make one with :func:`hook`."""

    func: Callable[[HookCall], Any]
    phase: Phase
    _: KW_ONLY
    name: str
    priority: int = 0
    modifies: bool = False
    on_failure: OnFailure = "raise"
    side_effects: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        rules = {
            f"phase must be one of {', '.join(PHASES)}": self.phase in PHASES,
            'on_failure must be "raise", "log" or "skip"': self.on_failure in get_args(OnFailure),
            "priority must be a whole number": isinstance(self.priority, int),
            "it needs a function and a name": callable(self.func)
            and self.name not in ("", "<lambda>"),
            "on_retry has nothing to modify": not (self.modifies and self.phase == "on_retry"),
        }
        for rule, holds in rules.items():
            if not holds:
                raise RatchetError(f"Hook {self.name}: {rule}.")

    def __call__(self, call: HookCall) -> Any:
        return self.func(call)

    def __str__(self) -> str:
        traits = ["modifies" if self.modifies else "read-only", f"on failure: {self.on_failure}"]
        traits += [f"side effects: {', '.join(self.side_effects)}"] if self.side_effects else []
        return printable(f"{self.name} (priority {self.priority}; {'; '.join(traits)})")


def hook(
    phase: Phase,
    *,
    name: str | None = None,
    priority: int = 0,
    modifies: bool = False,
    on_failure: OnFailure = "raise",
    side_effects: Iterable[str] = (),
) -> Callable[[Callable[[HookCall], Any]], Hook]:
    """Declare a hook. Higher priorities run first, and equal ones in the order they were added.

    Only a hook that *modifies* may change ``call.data`` or return a replacement for it.
    *side_effects* names what it touches outside the call, such as ``"audit log"``.
    """
    effects = (side_effects,) if isinstance(side_effects, str) else tuple(side_effects)
    return lambda func: Hook(
        func,
        phase,
        name=name or getattr(func, "__name__", ""),
        priority=priority,
        modifies=modifies,
        on_failure=on_failure,
        side_effects=effects,
    )


class Hooks:
    """A harness's hook chain. ``print`` shows it in running order."""

    def __init__(self, hooks: Iterable[Hook] = ()) -> None:
        self.chain: Mapping[Phase, tuple[Hook, ...]] = {}
        """The hooks of each phase that has any. A run keeps the chain that it began with."""
        self.add(*hooks)

    def add(self, *hooks: Hook) -> None:
        """Add all of these hooks or none. A name that is taken is refused."""
        named = {hook.name: hook for hook in self}
        for new in hooks:
            if not isinstance(new, Hook):
                raise RatchetError(f"{new!r} is not a hook. Decorate it with @hook(phase).")
            if new.name in named:
                raise RatchetError(f"This harness already has a hook named {new.name}.")
            named[new.name] = new
        ordered = sorted(named.values(), key=lambda hook: -hook.priority)
        chain = {phase: tuple(h for h in ordered if h.phase == phase) for phase in PHASES}
        self.chain = {phase: found for phase, found in chain.items() if found}

    def describe(self) -> Json:
        """The chain as a baseline locks it."""
        return {
            phase: [
                {
                    "name": hook.name,
                    "modifies": hook.modifies,
                    "on_failure": hook.on_failure,
                    "side_effects": sorted(hook.side_effects),
                }
                for hook in hooks
            ]
            for phase, hooks in self.chain.items()
        }

    def __iter__(self) -> Iterator[Hook]:
        return (hook for hooks in self.chain.values() for hook in hooks)

    def __str__(self) -> str:
        lines = []
        for phase, hooks in self.chain.items():
            lines += [phase, *(f"  {n}. {hook}" for n, hook in enumerate(hooks, 1))]
        return "\n".join(lines) or "no hooks"
