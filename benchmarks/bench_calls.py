"""Calls with default settings on the in-memory store, beside LangChain's ``tool.invoke``."""

import asyncio
import hashlib
import json
from collections.abc import Callable, Iterator
from typing import Any

import orjson
from langchain_core.tools import tool as langchain_tool
from pydantic import TypeAdapter

from benchmarks.measure import Row, best_of, duration
from pytest_ratchet import Harness, Tool

CALLS = 500
ROUNDS = 15
ARGUMENTS = [{"city": f"city {n}", "days": n} for n in range(CALLS)]
TEXTS = [orjson.dumps(arguments).decode() for arguments in ARGUMENTS]
SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string"}, "days": {"type": "integer"}},
    "required": ["city"],
}


def forecast(city: str, days: int = 1) -> dict[str, Any]:
    """The forecast for a city."""
    return {"city": city, "days": days}


async def aforecast(city: str, days: int = 1) -> dict[str, Any]:
    """The forecast for a city."""
    return {"city": city, "days": days}


def days_in(city: str, days: int = 1) -> int:
    """The days of a stay."""
    return days


def harness(func: Callable[..., Any], effect: Any, schema: Any = None) -> Harness:
    if schema:
        made = Tool.from_schema("forecast", schema, func, effect=effect)
    else:
        made = Tool.from_function(func, name="forecast", effect=effect)
    return Harness([made], store=":memory:")


def in_runs(size: int) -> list[list[dict[str, Any]]]:
    return [ARGUMENTS[start : start + size] for start in range(0, CALLS, size)]


def ours(
    effect: str,
    size: int,
    *,
    func: Callable[..., Any] = forecast,
    schema: Any = None,
    as_a_model: bool = False,
) -> Callable[[], None]:
    made = harness(func, effect, schema)
    runs = [
        [(TEXTS[a["days"]], f"call_{a['days']}") if as_a_model else (a, None) for a in each]
        for each in in_runs(size)
    ]

    def work() -> None:
        for calls in runs:
            with made.run() as run:
                for arguments, call_id in calls:
                    step = run.call("forecast", arguments, call_id)
            assert step.ok

    return work


def ours_async(func: Callable[..., Any], effect: str) -> Callable[[], None]:
    made = harness(func, effect)

    async def work() -> None:
        for calls in in_runs(20):
            async with made.run() as run:
                for arguments in calls:
                    step = await run.acall("forecast", arguments)
            assert step.ok

    return lambda: asyncio.run(work())


def theirs() -> Callable[[], object]:
    made = langchain_tool(forecast)
    return lambda: [made.invoke(arguments) for arguments in ARGUMENTS]


def theirs_as_a_model() -> Callable[[], object]:
    """The same job: text is parsed, and the answer goes under its call id."""
    made, call = langchain_tool(forecast), {"type": "tool_call", "name": "forecast"}
    return lambda: [
        made.invoke({**call, "args": json.loads(text), "id": f"call_{n}"})
        for n, text in enumerate(TEXTS)
    ]


def theirs_async(func: Callable[..., Any]) -> Callable[[], None]:
    made = langchain_tool(func)

    async def work() -> None:
        for arguments in ARGUMENTS:
            await made.ainvoke(arguments)

    return lambda: asyncio.run(work())


def floor() -> Callable[[], object]:
    call = TypeAdapter(forecast).validate_python
    return lambda: [hashlib.sha256(orjson.dumps([a, call(a)])).hexdigest() for a in ARGUMENTS]


def rows() -> Iterator[Row]:
    works = {
        "read, one run": (ours("read", CALLS), "invoke", "10x"),
        "write, one run": (ours("write", CALLS), "invoke", "10x"),
        "read, runs of 20": (ours("read", 20), "invoke", "10x"),
        "write, runs of 20": (ours("write", 20), "invoke", "10x"),
        "write, scalar result, runs of 20": (ours("write", 20, func=days_in), "invoke", "10x"),
        "write, JSON Schema, runs of 20": (ours("write", 20, schema=SCHEMA), "invoke", "10x"),
        "write as text with a call id, runs of 20": (
            ours("write", 20, as_a_model=True),
            "invoke of a ToolCall",
            "10x",
        ),
        "read, runs of 5": (ours("read", 5), "invoke", "10x"),
        "read, runs of 1": (ours("read", 1), "invoke", ""),
        "async read, runs of 20": (ours_async(aforecast, "read"), "ainvoke", "10x"),
        "async write, runs of 20": (ours_async(aforecast, "write"), "ainvoke", "10x"),
        "sync tool under acall (a thread hop)": (ours_async(forecast, "read"), "ainvoke, sync", ""),
    }
    peers = {
        "invoke": theirs(),
        "invoke of a ToolCall": theirs_as_a_model(),
        "ainvoke": theirs_async(aforecast),
        "ainvoke, sync": theirs_async(forecast),
    }
    best = best_of(
        ROUNDS, floor=floor(), **peers, **{name: work[0] for name, work in works.items()}
    )
    for name, (_, peer, goal) in works.items():
        yield Row(
            f"Call in memory: {name}",
            duration(best[name] / CALLS),
            f"LangChain {peer}: {duration(best[peer] / CALLS)}",
            duration(best["floor"] / CALLS),
            f"{best[peer] / best[name]:.1f}x",
            goal,
        )
