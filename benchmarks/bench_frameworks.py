"""What each adapter adds to a whole scripted agent turn, with the in-memory store."""

import asyncio
import random
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from operator import sub
from statistics import median
from typing import Any

from pydantic_ai.capabilities import AbstractCapability

from benchmarks.measure import Row, duration
from pytest_ratchet import Harness
from tests.integrations import frameworks

TURNS = 200
SCRIPT = [
    [("find_order", {"order_id": "A1"}), ("check_policy", {"order_id": "A1"})],
    [("refund", {"order_id": "A1", "cents": 2495})],
    "I have refunded order A1.",
]


def find_order(order_id: str) -> dict[str, Any]:
    return {"order_id": order_id, "item": "kettle", "cents": 2495, "days_since_delivery": 3}


def check_policy(order_id: str) -> bool:
    return True


def refund(order_id: str, cents: int) -> dict[str, Any]:
    return {"receipt": "R1", "cents": cents}


def tools(count: int) -> list[Callable[..., Any]]:
    def spare(number: int) -> Callable[..., Any]:
        def search(words: str, limit: int = 10) -> str:
            return words

        search.__name__ = f"search_{number}"
        return search

    return [find_order, check_policy, refund, *map(spare, range(count - 3))]


@dataclass
class Idle(AbstractCapability[Any]):
    """What pydantic-ai itself spends on a capability, even one that does nothing."""


def measure(framework: Any, mode: str, count: int) -> Row:
    """The agents take turns, so that a busy spell hits all. The time is the process's CPU time."""
    plain, attached = (framework(tools(count), SCRIPT) for _ in range(2))
    attached.attach(Harness(store=":memory:"), reads=["find_order", "check_policy"])
    agents = [plain, attached]
    if framework is frameworks.PydanticAI:
        agents.append(framework(tools(count), SCRIPT, capabilities=[Idle()]))
    seconds: list[list[float]] = [[] for _ in agents]
    order = random.Random(0)
    with asyncio.Runner() as runner:
        for _ in range(TURNS):
            # In a fixed order, the garbage collector's passes would fall on the same agent.
            for agent, taken in order.sample([*zip(agents, seconds, strict=True)], len(agents)):
                start = time.process_time()
                if mode == "sync":
                    agent.run_sync("Refund A1")
                else:
                    runner.run(agent.run_async("Refund A1"))
                taken.append(time.process_time() - start)
    without = median(seconds[0])
    added, *idle = (median(map(sub, taken, seconds[0])) for taken in seconds[1:])
    return Row(
        f"{framework.__name__}, {mode}: a turn of 3 calls, with {count} tools",
        ours=duration(without + added),
        peer=f"{duration(without)} unattached",
        floor=f"{idle[0] / without:+.1%} for an empty capability" if idle else "",
        ratio=f"{added / without:+.1%}",
        goal="+10% at most",
    )


def rows() -> Iterator[Row]:
    for count in (3, 30):
        for framework in frameworks.ALL:
            if issubclass(framework, frameworks.LangChain):
                yield measure(framework, "sync", count)
            yield measure(framework, "async", count)
