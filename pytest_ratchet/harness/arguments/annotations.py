"""Reading the parameters and the return type off any callable."""

import functools
import inspect
import typing
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, NamedTuple

import typing_extensions

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.harness.arguments.hints import Namespace, resolved

_STARRED = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


class Takes(NamedTuple):
    """The keywords that a function can be called with, whatever its schema says."""

    named: tuple[str, ...] = ()
    required: tuple[str, ...] = ()
    fixed: tuple[str, ...] = ()
    others: bool = True

    @classmethod
    def of(cls, func: Callable[..., Any]) -> "Takes":
        """Read them off *func*."""
        try:
            found, fixed = inspect.signature(func).parameters.values(), _fixed(func)
        except ValueError:  # a builtin that does not say
            return cls()
        named = [p for p in found if p.kind not in _STARRED and p.name not in fixed]
        required = tuple(p.name for p in named if p.default is p.empty)
        others = any(p.kind is p.VAR_KEYWORD for p in found)
        return cls(tuple(p.name for p in named), required, fixed, others)

    def narrow(self, document: dict[str, Any]) -> dict[str, Any]:
        """A schema that also refuses each call that Python would refuse with a TypeError."""
        document, declared = dict(document), document.get("properties", {})
        for name in declared:
            if name in self.fixed or not (self.others or name in self.named):
                raise RatchetError(f"its schema has {name}, which its function does not take")
        if self.others and self.fixed:
            document["properties"] = {**declared, **dict.fromkeys(self.fixed, False)}
        if not self.others and document.get("additionalProperties") is not False:
            rest = document.get("additionalProperties", True)
            document["properties"] = dict.fromkeys(self.named, rest) | declared
            document["additionalProperties"] = False
        if missing := [name for name in self.required if name not in document.get("required", ())]:
            document["required"] = [*document.get("required", ()), *missing]
        return document


def underlying(func: Callable[..., Any]) -> Any:
    """The function that holds a callable's annotations."""
    func = inspect.unwrap(func)
    if isinstance(func, functools.partial):
        return underlying(func.func)
    if inspect.isclass(func):
        return func.__init__
    return func if inspect.isroutine(func) else type(func).__call__


def is_async(func: Callable[..., Any]) -> bool:
    """Whether calling this is sure to give something to await. A plain wrapper may or may not."""
    return inspect.iscoroutinefunction(func) or inspect.iscoroutinefunction(type(func).__call__)


def parameters(func: Callable[..., Any], names: Namespace) -> list[inspect.Parameter]:
    """The parameters that a model may set, with their annotations resolved."""
    fixed, found = _fixed(func), []
    for parameter in inspect.signature(func).parameters.values():
        if parameter.kind is parameter.POSITIONAL_ONLY:
            raise RatchetError(f"{parameter.name} is positional-only, but a model sends keywords")
        if parameter.name == "self" and parameter.annotation is parameter.empty:
            raise RatchetError("it is a method: take it from an instance, not from the class")
        if parameter.name not in fixed and parameter.kind is not parameter.VAR_POSITIONAL:
            annotation = resolved(parameter.annotation, names)
            found.append(parameter.replace(annotation=annotation))
    return found


def return_type(func: Callable[..., Any], names: Namespace) -> Any:
    """The type of the result."""
    if inspect.isclass(func):
        return func
    try:
        hint = resolved(inspect.signature(func).return_annotation, names)
    except ValueError:  # a builtin that does not say
        return Any
    if (typing.get_origin(hint) or hint) in (Awaitable, Coroutine):
        return (Any, *typing.get_args(hint))[-1]
    unchecked = hint in (typing.NoReturn, typing.Never, typing.Self)
    return Any if unchecked or typing_extensions.is_protocol(hint) else hint


def _fixed(func: Callable[..., Any]) -> tuple[str, ...]:
    """What a partial has fixed, such as whose account this is, is not the model's to change."""
    func = inspect.unwrap(func, stop=lambda layer: isinstance(layer, functools.partial))
    return tuple(func.keywords) if isinstance(func, functools.partial) else ()


def namespace(func: Callable[..., Any], local_names: Namespace) -> Namespace:
    """All that a callable's annotations may name."""
    return {**getattr(underlying(func), "__globals__", {}), **local_names}
