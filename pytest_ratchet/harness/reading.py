"""The start of a call's life: from the model's words to a tool and its arguments."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeVar

from pytest_ratchet.harness.arguments import parse
from pytest_ratchet.harness.arguments.problems import Invalid
from pytest_ratchet.harness.arguments.values import Copy
from pytest_ratchet.harness.call import Call
from pytest_ratchet.harness.errors import ToolError, Unavailable
from pytest_ratchet.harness.groups import AnyTool
from pytest_ratchet.harness.hooks import Phase
from pytest_ratchet.harness.hooks.running import run_hooks, with_edits
from pytest_ratchet.harness.identity import Identity
from pytest_ratchet.harness.waits import Life
from pytest_ratchet.trace import Category
from pytest_ratchet.trace.canonical import Json, canonical
from pytest_ratchet.trace.text import plain

T = TypeVar("T")
_LONGEST_NAME = 200
_LONGEST_TEXT = 10_000


def read(call: Call) -> AnyTool:
    """Find the tool, then parse and validate the arguments. Raises ``ToolError``."""
    tool, raw = _find(call), call.raw
    data, repairs = (raw, ()) if type(raw) is dict else tool.parse(raw)
    _validate(call, tool, data, repairs)
    return tool


def read_with_hooks(call: Call) -> Life[AnyTool]:
    """:func:`read`, with the hooks of its four phases."""
    __tracebackhide__ = True
    tool = _find(call)
    raw = dict(call.raw) if isinstance(call.raw, Mapping) else call.raw
    if replay := call.run.replay:
        identity = Identity(tool.name, tool, _as_asked(call, tool))
        with call.run.lock:
            call.known = (slot := replay.peek(identity)) is not None and slot.final
    text = yield from run_hooks(call, "before_parse", _copyable(raw))
    parsed, repairs = tool.parse(text)
    data = yield from run_hooks(call, "after_parse", _copyable(parsed))
    data = yield from run_hooks(call, "before_validate", data)
    if call.asked is None and (text is not raw or data is not parsed):
        call.asked = _as_asked(call, tool)
    _validate(call, tool, data, repairs)
    yield from let_hooks_edit(call, tool, "after_validate")
    return tool


def let_hooks_edit(call: Call, tool: AnyTool, phase: Phase) -> Life[bool]:
    """Show the validated arguments to a phase's hooks, and validate again if they change them."""
    __tracebackhide__ = True
    args = call.args
    edited = yield from run_hooks(call, phase, args)
    if edited is args:
        return False
    if call.asked is None:
        call.asked = args
    _validate(call, tool, with_edits(call.data, args, edited), ())
    return True


def keep_what_was_sent(call: Call) -> None:
    """Give a call that could not be read all that its step can say of it."""
    if call.tool is None:
        name = call.name if isinstance(call.name, str) else f"<{type(call.name).__name__}>"
        call.name = name[:_LONGEST_NAME].encode(errors="replace").decode()
    sent, secrets = _as_sent(call.raw)
    call.secrets += secrets + (call.tool.secrets_in(sent) if call.tool else ())
    call.args, call.unread = ({}, sent) if isinstance(sent, str) else (sent, None)


def _find(call: Call) -> AnyTool:
    tool = call.tool or (type(call.name) is str and call.run.tools.tools.get(call.name))
    if not tool:
        call.run.adopt_added()
        try:
            tool, call.repairs = call.run.tools.resolve(call.name)
        except ToolError as unknown:
            raise call.refusal or unknown from None
        call.name = tool.name
    call.tool = tool
    if call.refusal:
        raise call.refusal
    return tool


def _copyable(raw: T) -> T:
    """Refuse what is too large or deep, before a hook needs a copy of it."""
    try:
        if not isinstance(raw, str | bytes):
            Copy(raw)
    except Invalid as invalid:
        raise invalid.as_arguments() from None
    return raw


def _validate(call: Call, tool: AnyTool, data: dict[str, Any], repairs: tuple[str, ...]) -> None:
    call.data = data
    try:
        if not repairs and tool.signature.takes_as_it_is(data):
            call.kwargs = call.args = data.copy()  # ``**`` makes the function's own copy
            return
        call.kwargs, call.args, more, secrets = tool.validate(data)
    except ToolError as error:
        if error.category is Category.BLOCKED:  # the tool's own schema is broken
            raise Unavailable(str(error)) from None
        raise
    if repairs or more or secrets:
        call.repairs += tuple(r for r in repairs + more if r not in call.repairs)
        call.secrets += secrets


def _as_asked(call: Call, tool: AnyTool) -> Json:
    with suppress(Exception):
        return tool.validate(tool.parse(call.raw)[0]).args
    return _as_sent(call.raw)[0]


def _as_sent(raw: object) -> tuple[dict[str, Any] | str, tuple[str, ...]]:
    """Arguments that may be anything, as JSON if they can be read and else as text."""
    with suppress(ToolError, Invalid):
        sent = Copy(parse(raw)[0])
        return plain(canonical(sent.data)) if sent.has_decimals else sent.data, sent.secrets
    if isinstance(raw, bytes):
        raw = raw[:_LONGEST_TEXT].decode(errors="replace")
    text = raw[:_LONGEST_TEXT] if isinstance(raw, str) else f"<{type(raw).__name__}>"
    return text.encode(errors="replace").decode(), ()
