"""Each kind of work at two sizes, a factor of ten apart: what one unit costs should not grow."""

import asyncio
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from benchmarks.measure import Row, best_of, duration
from pytest_ratchet import Harness, Tool, tool

Work = Callable[[], object]


@tool
def ship(order: int) -> int:
    return order


@tool(name="ship")
async def aship(order: int) -> int:
    await asyncio.sleep(0)
    return order


def large_result(kilobytes: int, store: Path) -> Work:
    found = [
        {"id": n, "name": f"item {n:045}", "price": n + 0.5, "tags": ["new", "boxed"]}
        for n in range(kilobytes * 9)
    ]

    def search() -> list[dict[str, Any]]:
        return found

    def work() -> None:
        with closing(Harness([search], store=store)) as harness, harness.run() as run:
            assert run.call("search").ok

    return work


def _ship_all(harness: Harness, steps: int, run_id: str | None = None, **options: Any) -> str:
    with harness.run(run_id, **options) as run:
        for order in range(steps):
            step = run.call("ship", {"order": order}, f"call_{order}")
            assert step.ok and step.replayed == bool(run_id)
    return run.run_id


def long_run(steps: int, _: Path) -> Work:
    return lambda: _ship_all(Harness([ship], store=":memory:"), steps)


def resume(steps: int, _: Path) -> Work:
    harness = Harness([ship], store=":memory:")
    run_id = _ship_all(harness, steps)
    return lambda: _ship_all(harness, steps, run_id, replay=True)


def many_tools(count: int, _: Path) -> Work:
    def work() -> None:
        tools = [Tool.from_function(ship.func, name=f"ship_{n}") for n in range(count)]
        with Harness(tools, store=":memory:").run() as run:
            assert all(run.call(each.name, {"order": 1}).ok for each in tools)

    return work


def wide_turn(width: int, _: Path) -> Work:
    harness, calls = Harness([ship], store=":memory:"), _orders(width)

    def work() -> None:
        with harness.run() as run:
            assert all(step.ok for step in run.call_many(calls))

    return work


def wide_async_turn(width: int, _: Path) -> Work:
    harness, calls = Harness([aship], store=":memory:"), _orders(width)

    async def work() -> None:
        async with harness.run() as run:
            assert all(step.ok for step in await run.acall_many(calls))

    return lambda: asyncio.run(work())


def _orders(count: int) -> list[tuple[str, dict[str, int]]]:
    return [("ship", {"order": order}) for order in range(count)]


def _python(code: str) -> Work:
    return lambda: subprocess.run([sys.executable, "-c", code], check=True)


def rows() -> Iterator[Row]:
    cases = {
        "A result of {:,} kB on SQLite, for each kB": (large_result, 5_000),
        "A run of {:,} writes in memory, for each": (long_run, 10_000),
        "Replaying a run of {:,} writes, for each": (resume, 10_000),
        "Admitting and calling {:,} tools, for each": (many_tools, 500),
        "A turn of {:,} parallel writes, for each": (wide_turn, 2_000),
        "A turn of {:,} async writes, for each": (wide_async_turn, 2_000),
    }
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder) / "store.db"
        for name, (make, size) in cases.items():
            took = best_of(3, small=make(size // 10, store), large=make(size, store))
            small, large = took["small"] / (size // 10), took["large"] / size
            yield Row(
                name.format(size),
                duration(large),
                f"{duration(small)} with {size // 10:,}",
                ratio=f"{large / small:.2f} of the time",
                goal="the same",
            )
    took = best_of(
        5,
        ours=_python("from pytest_ratchet import Harness"),
        theirs=_python("from langchain_core.tools import tool"),
        floor=_python("from pydantic import BaseModel, TypeAdapter"),
    )
    yield Row(
        "Starting Python and importing Harness",
        duration(took["ours"]),
        f"LangChain's tool: {duration(took['theirs'])}",
        duration(took["floor"]),
        f"{took['theirs'] / took['ours']:.1f}x",
    )
