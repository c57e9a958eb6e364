"""Durable steps beside LangGraph and DBOS: 200-byte values, in runs of 20 steps."""

import asyncio
import itertools
import os
import sqlite3
import tempfile
import tracemalloc
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any, TypedDict

from benchmarks.measure import Row, best_of, duration
from pytest_ratchet import Harness, Tool, tool
from pytest_ratchet.store import Journal, Store
from pytest_ratchet.store.appends import after, insert
from pytest_ratchet.store.steps import step_data
from pytest_ratchet.store.tables import Tables
from pytest_ratchet.store.verify import verify
from pytest_ratchet.trace import Step
from tests.store.postgres_server import PostgresServer, find_binaries

STEPS, THREADS = 20, 64
LARGE = int(os.environ.get("RATCHET_BENCH_STEPS", 1_000_000))
Agent = Callable[[], object]
_numbers = itertools.count()


def value() -> str:
    return f"{next(_numbers):0200}"


@tool(effect="read")
def read(n: int) -> str:
    return value()


@tool
def write(n: int) -> str:
    return value()


def ours(harness: Harness, name: str) -> Agent:
    def agent() -> None:
        with harness.run() as run:
            for n in range(STEPS):
                assert run.call(name, {"n": n}).ok
            run.finish("done")

    return agent


async def avalue(n: int) -> str:
    return value()


async def ours_async(harness: Harness, name: str) -> None:
    async with harness.run() as run:
        for n in range(STEPS):
            assert (await run.acall(name, {"n": n})).ok
        run.finish("done")


class State(TypedDict):
    value: str


def graph(node: Callable[[State], Any]) -> Any:
    from langgraph.graph import START, StateGraph

    made = StateGraph(State)
    for before, name in itertools.pairwise([START, *map(str, range(STEPS))]):
        made.add_node(name, node)
        made.add_edge(before, name)
    return made


def invoked(invoke: Callable[..., Any]) -> Any:
    thread = {"configurable": {"thread_id": str(next(_numbers))}}
    return invoke({"value": ""}, thread, durability="sync")


def langgraph(folder: Path, stack: ExitStack) -> Agent:
    from langgraph.checkpoint.sqlite import SqliteSaver

    saver = stack.enter_context(SqliteSaver.from_conn_string(str(folder / "langgraph.db")))
    app = graph(lambda state: {"value": value()}).compile(checkpointer=saver)
    return partial(invoked, app.invoke)


def async_langgraph(folder: Path, stack: ExitStack, runner: asyncio.Runner) -> Agent:
    from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

    async def node(state: State) -> State:
        return {"value": value()}

    saving = AsyncSqliteSaver.from_conn_string(str(folder / "async-langgraph.db"))
    app = graph(node).compile(checkpointer=runner.run(saving.__aenter__()))
    stack.callback(lambda: runner.run(saving.__aexit__(None, None, None)))
    return lambda: runner.run(invoked(app.ainvoke))


def dbos(folder: Path, stack: ExitStack) -> Agent:
    from dbos import DBOS

    with closing(sqlite3.connect(path := folder / "dbos.db")) as connection:
        connection.execute("PRAGMA journal_mode = WAL")  # twice as fast as its own default
    DBOS(config={"name": "bench", "system_database_url": f"sqlite:///{path}", "log_level": "ERROR"})
    step = DBOS.step()(value)

    @DBOS.workflow()
    def agent() -> None:
        for _ in range(STEPS):
            step()

    DBOS.launch()
    stack.callback(DBOS.destroy)
    return agent


def floor(folder: Path, stack: ExitStack, synchronous: str) -> Agent:
    """One bare SQLite commit for each step."""
    connection = sqlite3.connect(folder / f"{synchronous}.db", isolation_level=None)
    stack.callback(connection.close)
    connection.executescript(
        f"PRAGMA journal_mode = WAL; PRAGMA synchronous = {synchronous}; CREATE TABLE t (v)"
    )
    return lambda: [connection.execute("INSERT INTO t VALUES (?)", [value()]) for _ in range(STEPS)]


def per_step(rounds: int, runs: int, threads: int = 1, **agents: Agent) -> dict[str, float]:
    with ThreadPoolExecutor(threads) as pool:
        spread: Any = pool.map if threads > 1 else map
        works = {
            name: lambda agent=agent: list(spread(lambda _: agent(), range(runs)))
            for name, agent in agents.items()
        }
        return {name: took / runs / STEPS for name, took in best_of(rounds, **works).items()}


def fill(store: Store, steps: int) -> None:
    """Runs of 200 steps, straight into the tables."""

    def add_steps(journal: Journal, tables: Tables) -> None:
        for n in range(200):
            step = Step("read", {"n": n}, value(), effect="read")
            insert(tables, append := after(journal.head, step_data(step, None, False, None, True)))
            journal.head = append[0]

    for _ in range(steps // 200):
        (journal := Journal(store)).open()
        store.backend.write(partial(add_steps, journal), False)
        journal.close(ended=True)


def verified(store: Store) -> tuple[int, int]:
    tracemalloc.start()
    found = verify(store)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert not found.problems
    return found.records, peak


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)

        def harness(file: str) -> Harness:
            return stack.enter_context(closing(Harness([read, write], store=folder / file)))

        peers = {"LangGraph": langgraph(folder, stack), "DBOS": dbos(folder, stack)}
        yield from beside_peers(harness("store.db"), peers, folder, stack)
        yield from on_a_loop(folder)
        yield from at_scale(harness("small.db"), harness("large.db"))
    if binaries := find_binaries():
        with closing(PostgresServer(binaries)) as server:
            yield from on_postgres(Harness([read, write], store=server.new_store()))


def beside_peers(
    harness: Harness, peers: dict[str, Agent], folder: Path, stack: ExitStack
) -> Iterator[Row]:
    agents = {name: ours(harness, name) for name in ("write", "read")}
    floors = {
        "write floor": floor(folder, stack, "FULL"),
        "read floor": floor(folder, stack, "NORMAL"),
    }
    took = per_step(20, 4, **agents, **peers, **floors)
    # The syncs were counted with strace. Closing a run adds one to its 20 steps.
    for name, syncs, goal in [("write", "1.06", "3x"), ("read", "0.06", "8x")]:
        yield Row(
            f"Durable {name} on SQLite ({syncs} syncs a step; LangGraph 2.2, DBOS 1.1)",
            duration(took[name]),
            ", ".join(f"{peer} {duration(took[peer])}" for peer in peers),
            duration(took[f"{name} floor"]),
            f"{min(took[peer] for peer in peers) / took[name]:.1f}x",
            goal,
        )
    took = per_step(5, THREADS, THREADS, write=agents["write"], **peers)
    yield Row(
        f"Durable writes on {THREADS} threads (syncs are shared)",
        f"{1 / took['write']:,.0f} steps/s",
        ", ".join(f"{peer} {1 / took[peer]:,.0f} steps/s" for peer in peers),
        ratio=f"{min(took[peer] for peer in peers) / took['write']:.1f}x",
        goal="10x",
    )


def on_a_loop(folder: Path) -> Iterator[Row]:
    tools = [Tool.from_function(avalue, name=name, effect=name) for name in ("write", "read")]
    with asyncio.Runner() as runner, ExitStack() as stack:
        harness = stack.enter_context(closing(Harness(tools, store=folder / "async.db")))
        took = per_step(
            10,
            2,
            write=lambda: runner.run(ours_async(harness, "write")),
            read=lambda: runner.run(ours_async(harness, "read")),
            peer=async_langgraph(folder, stack, runner),
        )
    for name in ("write", "read"):
        yield Row(
            f"Durable async {name} on SQLite (a thread hop for each commit)",
            duration(took[name]),
            f"LangGraph {duration(took['peer'])}",
            ratio=f"{took['peer'] / took[name]:.1f}x",
        )


def on_postgres(harness: Harness) -> Iterator[Row]:
    with closing(harness):
        took = per_step(5, 10, write=ours(harness, "write"), read=ours(harness, "read"))
    for name, seconds in took.items():
        yield Row(f"Durable {name} on a local PostgreSQL", duration(seconds))


def at_scale(small: Harness, large: Harness) -> Iterator[Row]:
    fill(small.store, LARGE // 100)
    fill(large.store, LARGE)
    for name in ("write", "read"):
        took = per_step(7, 15, small=ours(small, name), large=ours(large, name))
        yield Row(
            f"A {name} in a store of {LARGE:,} steps",
            duration(took["large"]),
            f"{duration(took['small'])} with {LARGE // 100:,}",
            ratio=f"{took['large'] / took['small']:.2f} of the time",
            goal="the same",
        )
    (few, small_peak), (many, large_peak) = verified(small.store), verified(large.store)
    yield Row(
        f"Peak memory of verify, {many:,} records",
        f"{large_peak / 1e6:.1f} MB",
        f"{small_peak / 1e6:.1f} MB with {few:,}",
        goal="flat",
    )
