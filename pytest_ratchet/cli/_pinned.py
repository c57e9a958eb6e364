"""The Python that ``ratchet pin`` writes. Recorded text is only ever a literal or a comment."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from pytest_ratchet.baseline.traces import turns_of
from pytest_ratchet.errors import RatchetError
from pytest_ratchet.trace.canonical import Json
from pytest_ratchet.trace.model import Category, Step, Trace
from pytest_ratchet.trace.text import plain, show

_HEAD = '''\
"""Calls that an agent once made, replayed against today's tools. Made by `ratchet pin`."""

# Source: {source}
import pytest
{imports}

@pytest.fixture
def pinned_harness():
    """The harness to call the tools through. Its writes really run, so give it test services."""
{body}
'''
_NO_HARNESS = """\
    # Replace the next line, for example with: return Harness([check_policy, refund])
    pytest.fail("Nothing was called: return a harness from pinned_harness.", pytrace=False)"""
_REFUSALS = (Category.BLOCKED, Category.PERMISSION_DENIED)
_MISTAKES = (Category.INVALID_PARAMS, Category.PARSE_ERROR)
_WIDTH = 80


def module(source: str, runs: Mapping[str, Trace], harness: tuple[str, str] | None) -> str:
    """A test module for *runs*, which are redacted. *harness* is a module and a name in it."""
    tests, used = [], Counter[str]()
    for run, trace in runs.items():
        name = slug(run if trace.task or len(runs) > 1 else source)
        used[name] += 1
        name += f"__{used[name]}" * (used[name] > 1)
        body = textwrap.indent("\n".join(_test(trace)), "    ")
        marker = '@pytest.mark.ratchet(tags=["pinned"])'
        tests.append(f"\n\n{marker}\ndef test_pinned_{name}(pinned_harness):\n{body}\n")
    stops = any(_stopped(step) for trace in runs.values() for step in trace.steps)
    imports = "\nfrom pytest_ratchet import RunStopped\n" if stops else ""
    supply = (
        "    from {} import {}\n\n    return {}".format(*harness, harness[1]) if harness else ""
    )
    text = _HEAD.format(source=show(source), imports=imports, body=supply or _NO_HARNESS)
    text += "".join(tests)
    try:
        compile(text, "pinned", "exec")
    except (SyntaxError, MemoryError):
        raise RatchetError("a call's arguments nest too deeply to be written in Python") from None
    return text


def slug(text: str) -> str:
    """A part of a name, for a file or a function."""
    return "_".join(re.findall("[a-z0-9]+", text.lower()))[:40].rstrip("_") or "run"


def _test(trace: Trace) -> Iterator[str]:
    # A call that fails for want of its tool would be locked like any other failure.
    tools = {_tool(s) for s in trace.steps if not (s.error and s.error.category in _MISTAKES)}
    if tools:
        names = map(_literal, sorted(tools))
        yield "assert set(pinned_harness.tools) >= " + _bracketed("{}", names)
    else:
        yield "assert pinned_harness.tools"
    given = {"task": trace.task, "input": plain(trace.input), "scopes": list(trace.scopes)}
    options = (f"{name}={_literal(value)}" for name, value in given.items() if value)
    yield f"with pinned_harness.run{_bracketed('()', options)} as run:"
    yield textwrap.indent("\n".join(_calls(trace)).lstrip("\n"), "    ")


def _calls(trace: Trace) -> Iterator[str]:
    notes, made = list(trace.notes), 0
    sent = Counter[object]((step.call_id, _call(step)) for step in trace.steps if step.call_id)
    for turn in turns_of(trace):
        yield ""
        while notes and notes[0].position <= made:
            yield f"run.note({_literal(notes.pop(0).text)})"
        made += len(turn)
        # Only its id tells a write that was sent again from a second write.
        calls = [_call(step, with_id=sent[step.call_id, _call(step)] > 1) for step in turn]
        call = f"call_many({_bracketed('[]', calls)})" if len(calls) > 1 else f"call{calls[0]}"
        if any(map(_stopped, turn)):
            yield "with pytest.raises(RunStopped):"
            yield textwrap.indent(f"run.{call}", "    ")
            return
        yield f"{'steps' if len(turn) > 1 else 'step'} = run.{call}"
        for index, step in enumerate(turn):
            yield from _outcome(step, f"steps[{index}]" if len(turn) > 1 else "step")
    if trace.finished:
        yield f"\nrun.finish({_literal(plain(trace.output))})"


def _call(step: Step, *, with_id: bool = False) -> str:
    parts = [_tool(step), plain(step.args) if step.raw is None else step.raw, step.call_id]
    return _bracketed("()", map(_literal, parts[: 2 + with_id]))


def _outcome(step: Step, name: str) -> Iterator[str]:
    if step.error is None:
        yield f"assert {name}.ok, {name}.message  # was {show(step.result, 50)}"
        return
    yield f"# {name} was {step.error.category}: {show(step.error.message, 60)}"
    if step.error.category in _REFUSALS:
        yield f"assert not {name}.ok"


def _tool(step: Step) -> str:
    return step.fallback_for or step.tool


def _stopped(step: Step) -> bool:
    return step.error is not None and step.error.category == Category.PERMISSION_DENIED


def _literal(data: Json) -> str:
    if isinstance(data, dict):
        return _bracketed("{}", (f"{_literal(k)}: {_literal(v)}" for k, v in data.items()))
    if isinstance(data, list):
        return _bracketed("[]", map(_literal, data))
    text = repr(data)
    return f'"{text[1:-1]}"' if isinstance(data, str) and '"' not in data else text


def _bracketed(brackets: str, parts: Iterable[str]) -> str:
    parts = list(parts)
    inside = ", ".join(parts)
    if len(inside) > _WIDTH or "\n" in inside:
        inside = "\n" + textwrap.indent("".join(f"{part},\n" for part in parts), "    ")
    return brackets[0] + inside + brackets[1]
