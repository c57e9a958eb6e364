"""What a conversation says, whatever its format, and the trace that it adds up to."""

import json
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple, TypeAlias

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.trace.canonical import canonical
from pytest_ratchet.trace.model import Category, Note, Step, StepError, Trace, Usage
from pytest_ratchet.trace.text import as_text


class NotATrace(RatchetError):
    """Messages or a file are in no format that can be read."""


class Said(NamedTuple):
    """Text from the user or from the model."""

    by_user: bool
    text: str


class Call(NamedTuple):
    """A tool call that the model asked for."""

    name: str
    arguments: Any
    """The model's text, or what its provider parsed from that."""
    id: str | None = None
    hosted: bool = False
    """The provider runs this tool itself."""


class Result(NamedTuple):
    """The answer to a call."""

    id: str | None
    content: Any
    failed: bool = False
    name: str | None = None


Item: TypeAlias = Said | Call | Result

_HOSTED_READS = ("web_search", "web_fetch", "file_search", "tool_search")


class Reading(NamedTuple):
    """What the user knows about the tools, and a log does not say."""

    reads: Collection[str] = ()
    failed: Callable[[str], bool] | None = None

    def step(self, call: Call, result: Result | None, **fields: Any) -> Step:
        """The step for a call and its answer. A call that has none is in doubt."""
        reads = (self.reads,) if isinstance(self.reads, str) else self.reads
        is_read = call.name in reads or (call.hosted and call.name.startswith(_HOSTED_READS))
        fields = {"effect": "read" if is_read else "write", **fields}
        args = parsed(call.arguments) if call.arguments not in (None, "") else {}
        if not isinstance(args, dict):
            args, fields["raw"] = {}, _text(call.arguments)
        if result is None:
            message = "no result was recorded"
            fields["error"] = StepError(Category.IN_DOUBT, message, may_have_happened=True)
        elif result.failed or (self.failed and self.failed(_text(result.content))):
            fields.setdefault("error", StepError(Category.TOOL_INTERNAL, _text(result.content)))
        else:
            fields["value"] = parsed(result.content)
        return Step(call.name, args, call_id=call.id, **fields)

    def trace(self, items: Iterable[Item], *, tokens: int = 0, **fields: Any) -> Trace:
        """The trace of a conversation."""
        calls: list[tuple[Call, int]] = []
        results: dict[int, Result] = {}
        # Providers reuse ids and send empty ones, so an id is only sought among unanswered calls.
        waiting: defaultdict[str | None, deque[int]] = defaultdict(deque)
        heard: list[Note] = []
        output, turn, asking = None, 0, False
        for item in items:
            if isinstance(item, Call):
                key = item.id or None
                turn += not asking
                if waiting[key] and calls[waiting[key][0]][1] != turn:
                    waiting[key].clear()
                waiting[key].append(len(calls))
                calls.append((item, turn))
                output, asking = None, True
            elif isinstance(item, Result):
                results[_answered(item, waiting[item.id or None], calls)] = item
                asking = False
            elif item.by_user:
                heard.append(Note(len(calls), item.text))
                asking = False
            else:
                output = item.text
        steps = (self.step(call, results.get(n), turn=turn) for n, (call, turn) in enumerate(calls))
        return Trace(
            tuple(steps),
            input=heard[0].text if heard else None,
            notes=tuple(heard[1:]),
            output=output,
            usage=Usage(tokens),
            **fields,
        )


def parsed(content: Any) -> Any:
    """The object or array that a text spells in JSON, so that it compares field by field."""
    if isinstance(content, str) and content.lstrip().startswith(("{", "[")):
        try:
            return json.loads(content)
        except (ValueError, RecursionError):
            pass
    return content


def _text(content: Any) -> str:
    return content if isinstance(content, str) else as_text(canonical(content, "content"))


def _answered(result: Result, waiting: deque[int], calls: list[tuple[Call, int]]) -> int:
    if not waiting:
        raise NotATrace(
            f"a tool result answers the call {result.id!r}, which no earlier message makes. "
            "Pass the whole conversation, with the model's tool calls."
        )
    index = next((n for n in waiting if result.name in (None, calls[n][0].name)), waiting[0])
    waiting.remove(index)
    return index
