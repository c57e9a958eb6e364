"""Reading the parameters and the return type off any callable."""

import functools
import inspect
import operator
import sys
import types
import typing
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, NamedTuple

import typing_extensions

from pytest_ratchet.errors import RatchetError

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


def local_names(func: Callable[..., Any]) -> dict[str, Any]:
    """The names around a nested function, which its postponed annotations may use.

    They can be had only while the code that defines it is still running.
    """
    function = underlying(func)
    home = getattr(function, "__qualname__", "")
    names: dict[str, Any] = {}
    if "." in home and getattr(function, "__annotations__", None):
        frame: types.FrameType | None = sys._getframe(1)
        while frame:
            if frame.f_globals is function.__globals__ and home.startswith(
                f"{frame.f_code.co_qualname}."
            ):
                names = {**frame.f_locals, **names}
            frame = frame.f_back
    written = str(function.__annotations__) if names else ""
    return {name: value for name, value in names.items() if name in written}


def parameters(func: Callable[..., Any], names: dict[str, Any]) -> list[inspect.Parameter]:
    """The parameters that a model may set, with their annotations resolved."""
    fixed, found = _fixed(func), []
    for parameter in inspect.signature(func).parameters.values():
        if parameter.kind is parameter.POSITIONAL_ONLY:
            raise RatchetError(f"{parameter.name} is positional-only, but a model sends keywords")
        if parameter.name == "self" and parameter.annotation is parameter.empty:
            raise RatchetError("it is a method: take it from an instance, not from the class")
        if parameter.name not in fixed and parameter.kind is not parameter.VAR_POSITIONAL:
            annotation = _resolved(parameter.annotation, func, names)
            found.append(parameter.replace(annotation=annotation))
    return found


def return_type(func: Callable[..., Any], names: dict[str, Any]) -> Any:
    """The type of the result."""
    if inspect.isclass(func):
        return func
    try:
        hint = _resolved(inspect.signature(func).return_annotation, func, names)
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


def _resolved(annotation: Any, func: Callable[..., Any], names: dict[str, Any]) -> Any:
    if annotation is inspect.Parameter.empty:
        return Any
    holder = types.SimpleNamespace(__annotations__={"it": annotation})
    module = getattr(underlying(func), "__globals__", {})
    try:
        hint = typing.get_type_hints(holder, module, names, include_extras=True)["it"]
        return _backported(hint, {}) if sys.version_info < (3, 12) else hint
    except NameError as error:
        raise RatchetError(
            f"an annotation cannot be read: {error}. Import the type at run time"
        ) from None


def _backported(hint: Any, made: dict[Any, Any]) -> Any:
    """*hint* with each ``typing.TypedDict`` replaced, since pydantic refuses Python 3.11's."""
    if typing.is_typeddict(hint):
        if hint not in made:
            fields = typing.get_type_hints(hint, include_extras=True)
            made[hint] = copy = typing_extensions.TypedDict(hint.__name__, fields)  # type: ignore[operator]
            copy.__required_keys__, copy.__doc__ = hint.__required_keys__, hint.__doc__
            copy.__annotations__ = {name: _backported(it, made) for name, it in fields.items()}
        return made[hint]
    inner = getattr(hint, "__args__", ())
    replaced = tuple(_backported(argument, made) for argument in inner)
    if all(map(operator.is_, inner, replaced)):
        return hint
    if isinstance(hint, types.UnionType):
        return functools.reduce(operator.or_, replaced)
    return hint.copy_with(replaced) if hasattr(hint, "copy_with") else hint.__origin__[replaced]
