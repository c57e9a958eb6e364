"""Kill workers at random moments, resume their runs, and check that nothing is repeated or lost.

    python -m benchmarks.soak [KILLS]

Half of the kills are on SQLite and half on a throwaway PostgreSQL server. The agent is scripted.
"""

import os
import random
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import closing
from itertools import count
from pathlib import Path

from pytest_ratchet import Harness, Step, tool
from pytest_ratchet.harness import Happened, NotHappened, Run, current_call
from pytest_ratchet.store import Journal, read_run
from pytest_ratchet.store.verify import verify

WORKERS = 2
WRITES_IN_A_RUN = 9
STRIDES = 16
"""A worker is killed within this many acknowledgements, of which a run has 9."""


class World:
    """What outlives a worker besides its store: lines in files, each added by one system call."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def add(self, name: str, line: str) -> None:
        with (self._folder / name).open("ab", buffering=0) as file:
            file.write(f"{line}\n".encode())

    def size(self, name: str) -> int:
        path = self._folder / name
        return path.stat().st_size if path.exists() else 0

    def lines(self, name: str) -> list[str]:
        path = self._folder / name
        return path.read_text().splitlines() if path.exists() else []


def make_harness(address: str, world: World) -> Harness:
    def act(run: str, what: str) -> str:
        world.add(f"{run}.effects", what)
        return what

    def look_for(run: str, what: str) -> Happened | NotHappened:
        return Happened(what) if what in world.lines(f"{run}.effects") else NotHappened()

    @tool(effect="read")
    def fetch(size: int) -> str:
        return os.urandom(size).hex()

    @tool(scopes=["pay"])
    def pay(run: str, what: str) -> str:
        return act(run, what)

    @tool(reconcile=look_for)
    def ship(run: str, what: str) -> str:
        return act(run, what)

    @tool(idempotent=True)
    def put(run: str, what: str) -> str:
        call = current_call()
        assert call
        key = f"put {call.idempotency_key}"
        return key if key in world.lines(f"{run}.effects") else act(run, key)

    return Harness([fetch, pay, ship, put], store=address)


def agent(harness: Harness, run: Run, world: World) -> None:
    name, memory = run.run_id, harness.memory

    def acknowledged(*steps: Step) -> list[Step]:
        assert all(step.ok for step in steps), steps
        world.add(f"{name}.acknowledged", "\n".join(step.hash for step in steps))
        world.add(f"{name.partition('-')[0]}.progress", "")
        return list(steps)

    for turn in range(2):
        steps = acknowledged(*(run.call("fetch", {"size": size}) for size in (100, 2000)))
        for each in ("pay", "ship", "put"):
            acknowledged(run.call(each, {"run": name, "what": f"{each} {steps[0].value[:8]}"}))
        entry = memory.read(name)
        total = entry.content + 1 if entry else 1
        memory.write(name, total, after=memory.head(name), cause=steps[turn].hash, intent="count")
    acknowledged(*run.call_many([("pay", {"run": name, "what": f"all {n}"}) for n in range(3)]))
    run.finish("done")


def work(harness: Harness, world: World, lane: int, *, forever: bool) -> None:
    """Take up the lane's last run, settling its doubts as an operator would, and go on."""
    for number in count(len(world.lines(f"{lane}.done"))):
        name = f"{lane}-{number}"
        history = (journal := Journal(harness.store, name)).load()
        for seq, doubt in history.doubts.items():
            if doubt.tool == "pay":  # the other two settle their own doubts
                what = doubt.args["what"]
                journal.resolve(seq, happened=what in world.lines(f"{name}.effects"), value=what)
                world.add("resolved", name)
        with harness.run(name, input="go", scopes=["pay"], replay=True) as run:
            agent(harness, run, world)
        world.add(f"{lane}.done", name)
        if not forever:
            return


def start(harness: Harness, world: World, lane: int) -> int:
    if pid := os.fork():
        return pid
    try:
        signal.alarm(300)  # should the parent die
        work(harness, world, lane, forever=True)
    except BaseException:
        traceback.print_exc()
    os._exit(1)


def let_work(world: World, lane: int, chance: random.Random) -> None:
    """Wait on the worker's progress, or on a busy machine most kills would hit its start-up."""
    due = world.size(f"{lane}.progress") + chance.randrange(STRIDES)
    deadline = time.monotonic() + 20
    while world.size(f"{lane}.progress") < due and time.monotonic() < deadline:
        time.sleep(0.001)
    time.sleep(chance.uniform(0, 0.003))


def soak(address: str, folder: Path, kills: int, seed: int = 0) -> Counter[str]:
    """Raise AssertionError on any fault. Returns counts of what was exercised."""
    world, chance = World(folder), random.Random(seed)
    with closing(make_harness(address, world)) as harness:
        workers = {lane: start(harness, world, lane) for lane in range(WORKERS)}
        try:
            for _ in range(kills):
                let_work(world, lane := chance.randrange(WORKERS), chance)
                kill(workers.pop(lane))
                workers[lane] = start(harness, world, lane)
            assert verify(harness.store).problems == [], "a store in use does not verify"
        finally:
            for pid in workers.values():
                os.kill(pid, signal.SIGKILL)
        for lane, pid in workers.items():
            kill(pid)
            work(harness, world, lane, forever=False)
        return check(harness, world) + Counter(kills=kills)


def kill(pid: int) -> None:
    os.kill(pid, signal.SIGKILL)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert code == -signal.SIGKILL, "a worker failed by itself"


def check(harness: Harness, world: World) -> Counter[str]:
    counts = Counter({"doubts resolved": len(world.lines("resolved"))})
    for name in (name for lane in range(WORKERS) for name in world.lines(f"{lane}.done")):
        history, effects = read_run(harness.store, name), world.lines(f"{name}.effects")
        assert len(effects) == len(set(effects)) == WRITES_IN_A_RUN, f"{name} made {effects}"
        acknowledged = set(world.lines(f"{name}.acknowledged"))
        assert acknowledged <= {step.hash for step in history.trace.steps}, f"{name} lost a step"
        assert [entry.content for entry in harness.memory.history(name)] == [1, 2]
        assert (history.status, history.doubts) == ("ended", {})
        resumes = len(history.entries("opened")) - 1
        counts.update(runs=1, resumes=resumes, writes=len(effects), steps=len(acknowledged))
    found = verify(harness.store)
    assert found.problems == []
    return counts + Counter(records=found.records)


def main(kills: int = 1000) -> None:
    from tests.store.postgres_server import PostgresServer, find_binaries

    with closing(PostgresServer(find_binaries())) as server:
        for name in ("SQLite", "PostgreSQL"):
            with tempfile.TemporaryDirectory() as folder:
                address = f"{folder}/store.db" if name == "SQLite" else server.new_store()
                counts = soak(address, Path(folder), kills // 2, random.randrange(2**32))
            done = ", ".join(f"{number:,} {noun}" for noun, number in counts.items())
            print(f"{name}: nothing repeated or lost, every chain valid ({done})", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
