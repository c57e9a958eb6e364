"""Turning postponed annotations into types, wherever their names are defined."""

import ast
import functools
import importlib
import inspect
import operator
import sys
import types
import typing
from contextlib import suppress
from typing import Any, TypeAlias

import typing_extensions

from pytest_ratchet.errors import RatchetError

Namespace: TypeAlias = dict[str, Any]


def local_names(function: Any) -> Namespace:
    """The names around a nested function, which its postponed annotations may use.

    Those outside its closure can be had only while the code that defines it is still running.
    """
    home, names = getattr(function, "__qualname__", ""), Namespace()
    if "." not in home or not _is_postponed(function):
        return names
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it has no value yet
            names[name] = cell.cell_contents
    frame: types.FrameType | None = sys._getframe(1)
    while frame:
        is_outer = home.startswith(f"{frame.f_code.co_qualname}.")
        if is_outer and frame.f_globals is function.__globals__:
            names = {**frame.f_locals, **names}
        frame = frame.f_back
    return names


def resolved(annotation: Any, names: Namespace) -> Any:
    """The type that an annotation stands for. *names* gains what must be imported for it."""
    if annotation is inspect.Parameter.empty:
        return Any
    holder = types.SimpleNamespace(__annotations__={"it": annotation})
    while True:
        try:
            hint = typing.get_type_hints(holder, names, include_extras=True)["it"]
            return _backported(hint, names, {}) if sys.version_info < (3, 12) else hint
        except NameError as error:
            if error.name in names or not _import_for_types(error.name, names):
                raise RatchetError(
                    f"an annotation cannot be read: {error}. Define or import it in the module"
                ) from None


def _is_postponed(function: Any) -> bool:
    if not isinstance(function, types.FunctionType | types.MethodType):
        return False
    written = function.__annotations__.values()
    return any(not isinstance(each, type) and "'" in repr(each) for each in written)


def _import_for_types(name: str | None, names: Namespace) -> bool:
    """Make the import of *name* that its module makes only under ``TYPE_CHECKING``."""
    try:
        module = ast.parse(inspect.getsource(sys.modules[names["__name__"]]))
    except (KeyError, OSError, TypeError):  # it has no source
        return False
    guarded = (
        line
        for block in module.body
        if isinstance(block, ast.If) and ast.unparse(block.test).endswith("TYPE_CHECKING")
        for line in block.body
    )
    for line in guarded:
        for alias in line.names if isinstance(line, ast.Import | ast.ImportFrom) else ():
            if name != (alias.asname or alias.name.partition(".")[0]):
                continue
            if isinstance(line, ast.ImportFrom):
                home = __import__(line.module or "", names, None, [alias.name], line.level)
                names[name] = getattr(home, alias.name)
            else:
                names[name] = (importlib.import_module if alias.asname else __import__)(alias.name)
            return True
    return False


def _backported(hint: Any, names: Namespace, made: dict[Any, Any]) -> Any:
    """*hint* with each ``typing.TypedDict`` replaced, since pydantic refuses Python 3.11's."""
    if typing.is_typeddict(hint):
        if hint not in made:
            local = names if hint.__module__ == names.get("__name__") else None
            fields = typing.get_type_hints(hint, None, local, include_extras=True)
            made[hint] = copy = typing_extensions.TypedDict(hint.__name__, fields)  # type: ignore[operator]
            copy.__required_keys__, copy.__doc__ = hint.__required_keys__, hint.__doc__
            copy.__annotations__ = {
                name: _backported(it, names, made) for name, it in fields.items()
            }
        return made[hint]
    inner = getattr(hint, "__args__", ())
    replaced = tuple(_backported(argument, names, made) for argument in inner)
    if all(map(operator.is_, inner, replaced)):
        return hint
    if isinstance(hint, types.UnionType):
        return functools.reduce(operator.or_, replaced)
    return hint.copy_with(replaced) if hasattr(hint, "copy_with") else hint.__origin__[replaced]
