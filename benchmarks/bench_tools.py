"""Declaring tools, and reading their arguments: valid, messy, large and past the limits."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from langchain_core.tools import tool as langchain_tool

from benchmarks.measure import Row, best_of, duration
from pytest_ratchet import Harness, ToolError, tool

TOOLS = 500


def _function() -> Callable[..., Any]:
    def order(sku: str, count: int, tags: list[str] | None = None) -> dict[str, int]:
        """Order an item."""
        return {sku: count}

    return order


def _call(tags: int, count: object = 2) -> str:
    return json.dumps({"sku": "K-7", "count": count, "tags": [f"tag {n}" for n in range(tags)]})


def rows() -> Iterator[Row]:
    took = best_of(
        3,
        ours=lambda: Harness(
            [tool(_function(), name=f"t{n}") for n in range(TOOLS)], store=":memory:"
        ),
        peer=lambda: [langchain_tool(f"t{n}")(_function()) for n in range(TOOLS)],
    )
    peer, ratio = f"LangChain {duration(took['peer'])}", f"{took['peer'] / took['ours']:.1f}x"
    yield Row(f"Declare and admit {TOOLS} tools", duration(took["ours"]), peer, ratio=ratio)

    order = tool(_function())
    for work, raw, repeats in (
        ("valid, 3 fields", _call(1), 2_000),
        ("valid, 1,000 items", _call(1_000), 20),
        ("valid, 10,000 items", _call(10_000), 2),
        ("fenced, with a number as text", f"```json\n{_call(1, '2')}\n```", 200),
        ("fenced, 10,000 items", f"```json\n{_call(10_000, '2')}\n```", 1),
        ("refused, 50 MB", f'{{"sku": "{"x" * 50_000_000}"}}', 100),
        ("refused, 100,000 levels", '{"tags":' * 100_000, 10),
    ):
        yield Row(f"Arguments: {work}", duration(_seconds(order, raw, repeats)))


def _seconds(order: Any, raw: str, repeats: int) -> float:
    def read() -> None:
        for _ in range(repeats):
            with suppress(ToolError):
                order.validate(order.parse(raw)[0])

    return best_of(5, read=read)["read"] / repeats
