"""A function, with what the harness must know to call it safely."""

import copy
import dataclasses
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, Generic, ParamSpec, TypeVar, Unpack

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.harness import tickets
from pytest_ratchet.harness.arguments import Arguments, Signature, annotations, hints, parse
from pytest_ratchet.harness.arguments.problems import Invalid
from pytest_ratchet.harness.arguments.results import SchemaResult, TypedResult, typed_result
from pytest_ratchet.harness.arguments.typed import TypedSignature
from pytest_ratchet.harness.arguments.values import clone
from pytest_ratchet.harness.arguments.walks import key_of
from pytest_ratchet.harness.errors import ToolError
from pytest_ratchet.harness.policies import Policies, checked_policies
from pytest_ratchet.harness.tools.contract import describe
from pytest_ratchet.harness.tools.export import Format, export
from pytest_ratchet.harness.tools.options import DryRun, Options, check_options
from pytest_ratchet.trace import Category, Effect, capture
from pytest_ratchet.trace.canonical import Json

P = ParamSpec("P")
R = TypeVar("R")

in_admission = ContextVar("in_admission", default=False)
"""True while a probe or a dry run is running."""


@dataclass(frozen=True, eq=False, repr=False)
class Tool(Generic[P, R]):
    """A function that a model may call. Make one with ``@tool`` or :meth:`from_schema`.

    It stays callable as the plain function, except that a scoped tool then needs a ticket.
    """

    func: Callable[P, R]
    _: KW_ONLY
    name: str
    description: str = ""
    effect: Effect = "write"
    idempotent: bool = False
    """Running it twice with the same arguments does no more than running it once."""
    timeout: float | None = None
    retries: int = 3
    fallback: "Tool[..., Any] | str | None" = None
    """The tool, or the name of the tool, that answers when this one cannot."""
    scopes: tuple[str, ...] = ()
    free_text: tuple[str, ...] = ()
    """Parameters whose wording ``match="effects"`` does not lock."""
    version: str | None = None
    policies: Policies = field(default_factory=dict)
    requires: tuple[str, ...] = ()
    """Tools that must have succeeded earlier in the run."""
    reconcile: Callable[..., Any] | None = None
    """Given a write's arguments, finds out whether it happened."""
    input_schema: dict[str, Any] | None = None
    """The parameters as a JSON Schema. None leaves them to the function's annotations."""
    output_schema: dict[str, Any] | None = None
    examples: tuple[dict[str, Any], ...] = ()
    """Valid arguments, which admission checks and hands to the dry run."""
    probe: Callable[[], Any] | None = None
    """Raises or returns False if the service behind the tool does not answer."""
    dry_run: DryRun | None = None
    local_names: dict[str, Any] = field(default_factory=dict)
    """What postponed annotations may name, besides the globals of the function's module."""

    def __post_init__(self) -> None:
        fallback, dry_run = self.fallback, self.dry_run
        if not isinstance(fallback, Tool | str | None):
            fallback = Tool.from_function(fallback, effect=self.effect)
        vars(self).update(
            fallback=fallback,
            scopes=tuple(sorted(tickets.checked_scopes(self.scopes))),
            free_text=names_of(self.free_text),
            requires=names_of(self.requires),
            version=None if self.version is None else str(self.version),
            policies=checked_policies(self.policies),
            examples=tuple(copy.deepcopy(self.examples)),
            dry_run=dry_run if isinstance(dry_run, DryRun | None) else DryRun(dry_run),
            __wrapped__=self.func,
            __name__=self.name,
            __doc__=self.description,
        )
        check_options(self)

    @classmethod
    def from_function(
        cls, func: Callable[P, R], /, *, name: str | None = None, **options: Unpack[Options]
    ) -> "Tool[P, R]":
        """A tool whose annotations describe its parameters and result. ``@tool`` calls this."""
        if isinstance(func, Tool):
            return func.replace(name=name or func.name, **options)
        _check_callable(func)
        named = getattr(func, "func", func) if not hasattr(func, "__name__") else func
        settings: dict[str, Any] = {"description": inspect.getdoc(named) or "", **options}
        name = name if name is not None else getattr(named, "__name__", type(named).__name__)
        return cls(func, name=name, local_names=_local_names(func), **settings)

    @classmethod
    def from_schema(
        cls,
        name: str,
        json_schema: Mapping[str, Any],
        func: Callable[P, R],
        **options: Unpack[Options],
    ) -> "Tool[P, R]":
        """A tool whose parameters a JSON Schema describes. It runs ``func(**arguments)``."""
        _check_callable(func)
        if not isinstance(json_schema, Mapping):
            raise RatchetError(f"Tool {name}: the schema must be a dict, not {json_schema!r}.")
        settings: dict[str, Any] = {"description": json_schema.get("description", ""), **options}
        schema = copy.deepcopy(dict(json_schema))
        return cls(func, name=name, input_schema=schema, local_names=_local_names(func), **settings)

    def replace(self, **options: Any) -> "Tool[P, R]":
        """A copy with other options."""
        return dataclasses.replace(self, **options)

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        if self.effect == "write" and in_admission.get():
            raise RatchetError(f"{self.name} is a write, whose real body is never run as a check")
        if self.scopes:
            tickets.check_direct_call(self)
        told = capture.current and capture.current.on_direct_write
        if told and self.effect == "write" and not self.idempotent:
            told(self.name)
        return self.func(*args, **kwargs)

    def __get__(self, instance: object, owner: type) -> "Tool[..., R]":
        """A method's tool, bound to an instance along with the methods that its options name."""
        if instance is None or next(iter(inspect.signature(self.func).parameters), "") != "self":
            return self
        members = {id(v): k for base in reversed(owner.__mro__) for k, v in vars(base).items()}

        def bound(option: Any) -> Any:
            if callable(option) and id(option) in members:
                return getattr(instance, members[id(option)])
            return option.__get__(instance, owner) if isinstance(option, Tool) else option

        dry_run = self.dry_run and dataclasses.replace(self.dry_run, func=bound(self.dry_run.func))
        made = self.replace(
            func=self.func.__get__(instance, owner),
            dry_run=dry_run,
            **{name: bound(getattr(self, name)) for name in ("fallback", "probe", "reconcile")},
        )
        if id(self) in members and getattr(owner, members[id(self)]) is self:
            getattr(instance, "__dict__", {})[members[id(self)]] = made
        return made

    def __deepcopy__(self, memo: object) -> "Tool[P, R]":
        return self  # as for a function

    def __repr__(self) -> str:
        return f"<Tool {self.name} ({self.effect})>"

    @cached_property
    def is_async(self) -> bool:
        """Whether the function's result must be awaited."""
        return annotations.is_async(self.func)

    @property
    def fallback_name(self) -> str | None:
        """The name of the fallback."""
        return self.fallback.name if isinstance(self.fallback, Tool) else self.fallback

    @cached_property
    def signature(self) -> Signature:
        """The parameters. They are read on first use, when every type that they name exists."""
        with _unusable_on_error():
            takes = annotations.Takes.of(self.func)
            if self.input_schema is not None:
                return Signature(self.name, self.input_schema, takes)
            names = annotations.namespace(self.func, self.local_names)
            return TypedSignature(self.name, annotations.parameters(self.func, names), takes, names)

    @cached_property
    def result(self) -> SchemaResult | TypedResult:
        """What the result must be."""
        with _unusable_on_error():
            if self.output_schema is not None:
                return SchemaResult(dict(self.output_schema))
            names = annotations.namespace(self.func, self.local_names)
            return typed_result(annotations.return_type(self.func, names), names)

    @cached_property
    def contract(self) -> Json:
        """Everything about the tool that a baseline locks."""
        return describe(self)

    @property
    def schema(self) -> dict[str, Any]:
        """The JSON Schema of the parameters."""
        return clone(self.signature.published)

    def export(self, format: Format = "openai") -> dict[str, Any]:
        """The tool's definition, as an item of ``tools=`` in a request to a model."""
        return export(self, format)

    def parse(self, raw: object) -> tuple[dict[str, Any], tuple[str, ...]]:
        """The arguments in a model's text, and the repairs made. Raises :class:`ToolError`."""
        return parse(raw, empty_is_valid=self._empty_is_valid)

    def validate(self, data: dict[str, Any]) -> Arguments:
        """Repair, normalise and validate parsed arguments. Raises :class:`ToolError`."""
        return self.signature.validate(data)

    def key(self, args: dict[str, Any]) -> bytes:
        """Bytes that are equal for every spelling of one call, with or without its defaults."""
        return key_of(args, self.signature.described)

    def secrets_in(self, sent: Any) -> tuple[str, ...]:
        """What may be secret in a call that was refused: its raw text, or its parsed arguments."""
        with suppress(ToolError):
            return self.signature.secrets_in(sent)
        return ()

    def check_result(self, value: Any) -> Any:
        """Return *value* if it fits the return type or output schema. Raises :class:`ToolError`."""
        try:
            self.result.check(value)
        except Invalid as invalid:
            raise invalid.as_result() from None
        return value

    def typed_result(self, data: Any) -> Any:
        """The value of the return type that plain JSON stands for. Raises :class:`ToolError`."""
        return self.result.read(self.check_result(data))

    @cached_property
    def _empty_is_valid(self) -> bool:
        with suppress(ToolError):  # its fallback may still take the call
            return not all(branch.required for branch in self.signature.schema.root.branches)
        return True


@contextmanager
def _unusable_on_error() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise ToolError(str(error).partition("\n")[0], category=Category.BLOCKED) from error


def names_of(given: Any) -> tuple[str, ...]:
    """The names of one or more tools or names. A lone name is not taken for its letters."""
    items = [given] if isinstance(given, str | Tool) else given
    return tuple(item.name if isinstance(item, Tool) else item for item in items)


def _local_names(func: Callable[..., Any]) -> dict[str, Any]:
    return hints.local_names(annotations.underlying(func))


def _check_callable(func: object) -> None:
    if not callable(func):
        raise RatchetError(f"A tool needs a function, not {func!r}. Give options by keyword.")
    if inspect.isgeneratorfunction(func) or inspect.isasyncgenfunction(func):
        name = annotations.underlying(func).__name__
        raise RatchetError(f"{name} is a generator, so it would run after its step. Return a list.")
