"""Telling an exception that was swallowed from one that was handled."""

import re
from collections.abc import Iterator, Sequence

from pytest_ratchet.harness.failures import words_of

_FRAMEWORK = re.compile(
    r"(agents|langchain\w*|langgraph|mcp|pydantic_ai|pydantic_graph|pytest_ratchet\.integrations)\."
)


def swallowed(raised: Sequence[BaseException], left_run: BaseException | None) -> tuple[str, ...]:
    """The words of each exception of a type that neither left the run nor was handled.

    Types count, since only one exception of a parallel turn can reach the caller.
    """
    seen = set(map(type, [*_with_causes(left_run), *filter(_was_handled, raised)]))
    return tuple(dict.fromkeys(words_of(error) for error in raised if type(error) not in seen))


def _was_handled(error: BaseException) -> bool:
    """Whether the user's own code caught it. Only the test itself may catch a failed assertion."""
    if error.__traceback__ is None:  # unittest's assertRaises removes it
        return True
    catcher = error.__traceback__.tb_frame  # a traceback starts at the frame that caught it
    if isinstance(error, AssertionError):
        return catcher.f_code.co_name.startswith("test")
    return not _FRAMEWORK.match(catcher.f_globals.get("__name__", ""))


def _with_causes(error: BaseException | None) -> Iterator[BaseException]:
    waiting, seen = [error], set()
    while waiting:
        if (error := waiting.pop()) is not None and id(error) not in seen:
            seen.add(id(error))
            yield error
            members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
            waiting += [error.__cause__, error.__context__, *members]
