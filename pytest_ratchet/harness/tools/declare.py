"""The ``@tool`` decorator."""

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, Unpack, overload

from pytest_ratchet.harness.tools.model import Tool
from pytest_ratchet.harness.tools.options import Options

P = ParamSpec("P")
R = TypeVar("R")


@overload
def tool(
    func: Callable[P, R], /, *, name: str | None = None, **options: Unpack[Options]
) -> Tool[P, R]: ...
@overload
def tool(
    *, name: str | None = None, **options: Unpack[Options]
) -> Callable[[Callable[P, R]], Tool[P, R]]: ...
def tool(func: Any = None, /, *, name: str | None = None, **options: Unpack[Options]) -> Any:
    """Make a tool of a function, a method or any callable. It is a write unless told otherwise."""
    if func is None:
        return lambda func: Tool.from_function(func, name=name, **options)
    return Tool.from_function(func, name=name, **options)
