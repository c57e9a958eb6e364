import asyncio
import dataclasses
import gc
import subprocess
import sys
import threading
import uuid
import weakref
from decimal import Decimal

import anyio
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import SecretStr

from pytest_ratchet import Harness, RatchetError, Step, tool
from pytest_ratchet.harness import current_call, current_run, hook
from pytest_ratchet.store import read_run
from pytest_ratchet.trace.secrets import Redactor
from tests.harness.driving import each_backend, each_way, harness_of, scripted


@dataclasses.dataclass
class Receipt:
    amount: Decimal


@tool(version="2", free_text=["reason"])
def refund(amount: Decimal, reason: str = "") -> Receipt:
    return Receipt(amount)


@tool(effect="read")
async def lookup(order: int) -> list[int]:
    await anyio.sleep(0)
    return [order]


@each_way
def test_a_step_holds_what_was_sent_and_returned(call):
    with harness_of(refund).run() as run:
        step = call(run, "refund", '{"amount": "10.50"}', "c1")
    assert step == Step(
        "refund",
        {"amount": "10.50"},
        Receipt(Decimal("10.5")),
        turn=0,
        call_id="c1",
        free_text=("reason",),
        version="2",
        hash=step.hash,
        started=step.started,
        duration=step.duration,
    )
    assert (step.value, step.message) == (Receipt(Decimal("10.50")), '{"amount": "10.5"}')
    assert len(step.hash) == 64
    with pytest.raises(dataclasses.FrozenInstanceError):
        step.tool = "other"


@each_way
def test_async_tools_and_functions_that_return_awaitables_work(call):
    wrapped = tool(name="wrapped", effect="read")(lambda order: lookup.func(order))
    with harness_of(lookup, wrapped).run() as run:
        assert call(run, "lookup", {"order": 1}).value == [1]
        assert call(run, "wrapped", {"order": 2}).value == [2]


def test_async_tools_under_call_keep_one_event_loop():
    loops = []

    @tool(effect="read")
    async def inner() -> None:
        loops.append(asyncio.get_running_loop())

    @tool(effect="read")
    async def outer() -> bool:
        return current_run().call("inner", {}).ok

    async def from_a_loop(run):
        return run.call("inner", {})

    with harness_of(inner, outer).run() as run:
        assert run.call("inner", {}).ok
        assert asyncio.run(from_a_loop(run)).ok
        assert run.call("outer", {}).value is True
    assert loops[0] is loops[1]


@each_backend
def test_a_sync_tool_under_acall_leaves_the_loop_free(backend):
    released = threading.Event()
    waiting = tool(name="wait", effect="read")(lambda: released.wait(30))

    async def main():
        async def release():
            released.set()

        async with harness_of(waiting).run() as run, anyio.create_task_group() as group:
            group.start_soon(release)
            return await run.acall("wait", {})

    assert anyio.run(main, backend=backend).value is True


@each_backend
def test_nothing_is_written_to_a_disk_from_the_event_loop(backend, tmp_path, monkeypatch):
    harness = harness_of(scripted(scopes=["pay"]), store=tmp_path / "s.db")
    backend_, threads = harness.store.backend, set()

    def spy(method):
        def spied(*args, **options):
            threads.add(threading.current_thread())
            return method(*args, **options)

        return spied

    for name in ("read", "write"):
        monkeypatch.setattr(backend_, name, spy(getattr(backend_, name)))

    async def main():
        async with harness.run("r", input="hi", scopes=["pay"]) as run:
            run.note("again")
            run.spend(tokens=3)
            run.state["n"] = 1
            await run.acall_many([("pay", {"amount": 1}), ("nothing", "{")])
            run.finish("bye")

    anyio.run(main, backend=backend)
    assert threads and threading.current_thread() not in threads
    stored = read_run(harness.store, "r").trace
    assert (len(stored.steps), stored.output, stored.usage.tokens) == (2, "bye", 3)


def test_the_trace_tells_the_whole_run():
    with harness_of(lookup).run("r", input="hi", task="greet") as run:
        step = run.call("lookup", {"order": 1})
        run.note("and now?")
        run.spend(tokens=5, cost=0.25)
        run.spend(tokens=2)
        run.finish("bye", passed=True)
    trace = run.trace
    assert (trace.input, trace.steps, trace.output, trace.task) == ("hi", (step,), "bye", "greet")
    assert (trace.notes, trace.usage) == (((1, "and now?"),), (7, 0.25))
    assert (trace.passed, trace.finished, trace.run_id) == (True, True, "r")


def test_later_changes_to_arguments_or_results_do_not_reach_the_step():
    kept = []

    @tool
    def keep(items: list[int]) -> list[int]:
        kept.extend(items)
        items.clear()
        return kept

    sent = {"items": [1]}
    with harness_of(keep).run() as run:
        step = run.call("keep", sent)
    sent["items"].append(2)
    kept.append(3)
    assert (step.args, step.message) == ({"items": [1]}, "[1]")


@each_way
def test_a_tool_knows_its_run_and_call(call):
    seen = []
    probe = tool(name="probe", timeout=30)(
        lambda: seen.append((current_run(), current_call().name))
    )
    with harness_of(probe).run() as run:
        call(run, "probe", {})
        assert (current_run(), current_call()) == (run, None)
    assert (seen, current_run()) == ([(run, "probe")], None)


def test_a_run_serves_only_inside_its_block():
    run = harness_of(lookup).run()
    with pytest.raises(RatchetError, match="not open"):
        run.call("lookup", {"order": 1})
    with run:
        pass
    for late in (lambda: run.call("lookup", {}), run.finish, lambda: run.note("x"), run.spend):
        with pytest.raises(RatchetError, match="closed"):
            late()
    with pytest.raises(RatchetError, match="opens once"), run:
        pass


@pytest.mark.parametrize(
    ("mistake", "named"),
    [
        (lambda run: run.finish(object()), "output is of type object"),
        (lambda run: run.note(3), "note is text"),
        (lambda run: run.spend(cost=float("nan")), "finite"),
        (lambda run: run.spend(tokens="many"), "finite"),
        (lambda run: run.call_many(["lookup"]), r"\(name, arguments\)"),
        (lambda run: run.harness.run(task=3), "task is text"),
        (lambda run: run.harness.run(""), "run id"),
    ],
)
def test_a_programmers_mistake_is_named(mistake, named):
    with harness_of().run() as run, pytest.raises(RatchetError, match=named):
        mistake(run)


_JSONISH = st.lists(
    st.sampled_from(
        [*"{}[]\",:\\'", "amount", "order", "1e999", "NaN", "9" * 5000, "\ud800", "```"]
    )
    | st.text(max_size=3)
).map("".join)
_VALUES = st.recursive(
    st.none()
    | st.floats()
    | st.integers()
    | st.decimals()
    | st.binary()
    | _JSONISH
    | st.builds(object),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["amount", "order", 1]), inner),
    max_leaves=6,
)


@settings(max_examples=150)
@given(
    name=st.sampled_from(["refund", "lookup"]) | _JSONISH | st.none(),
    raw=st.text() | _JSONISH | _VALUES,
    call_id=st.none() | _JSONISH,
    hooked=st.booleans(),
)
def test_nothing_that_a_model_sends_raises(name, raw, call_id, hooked):
    hooks = [hook(p, name=p)(lambda call: None) for p in ("before_parse", "after_parse")]
    harness = harness_of(refund, lookup, hooks=hooks if hooked else ())
    with harness.run("r") as run:
        step = run.call(name, raw, call_id)
        run.call(name, raw, call_id)
    assert step.ok or step.error.category in ("invalid_params", "parse_error")
    step.message.encode()
    Redactor().trace(run.trace)
    with harness.run("r", replay=True) as run:
        again = run.call(name, raw, call_id)
    assert (again.replayed, again.hash) == (True, step.hash)


@pytest.mark.parametrize("hooks", [(), [hook("before_parse", name="h")(lambda call: None)]])
def test_huge_deep_and_circular_arguments_are_refused(hooks):
    circle = {}
    circle["amount"] = circle
    deep = []
    for _ in range(100_000):
        deep = [deep]
    with harness_of(refund, hooks=hooks).run() as run:
        for raw in ("[" * 1_000_000, '{"reason": "%s"}' % ("x" * 20_000_000), circle, deep):
            step = run.call("refund", raw)
            assert not step.ok and len(step.raw) <= 10_000


def test_a_secret_in_a_refused_call_or_an_error_is_hidden():
    @tool(effect="read", retries=0)
    def login(code: SecretStr, user: int) -> None:
        raise TimeoutError(f"no answer for {code.get_secret_value()}")

    with harness_of(login).run() as run:
        run.call("login", {"code": "hunter-two-2", "user": "nobody"})
        assert "hunter" not in run.call("login", {"code": "hunter-two-3", "user": 1}).message
    assert "hunter" not in repr(Redactor().trace(run.trace))


def test_a_harness_keeps_no_run_alive():
    harness = harness_of(refund)
    with harness.run() as run:
        run.call("refund", {"amount": 1})
    alive = weakref.ref(run)
    del run
    gc.collect()
    assert alive() is None


def test_a_harness_touches_no_store_until_it_runs(tmp_path):
    Harness([refund], store=tmp_path / "unused" / "s.db")
    assert not (tmp_path / "unused").exists()


def test_the_runtime_imports_no_test_or_client_library():
    code = "import sys; from pytest_ratchet import Harness; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    unwanted = {"pytest", "syrupy", "hypothesis", "httpx", "requests", "openai", "anyio"}
    assert unwanted.isdisjoint(loaded)


def test_a_tool_added_during_a_run_serves_it_and_a_new_group_does_not():
    harness = harness_of()
    with harness.run() as run:
        harness.add(refund)
        harness.load("orders", [lookup])
        assert run.call("refund", {"amount": 1}).ok
        assert not run.call("lookup", {"order": 1}).ok


def test_later_changes_to_the_input_or_output_do_not_reach_the_trace():
    messages = ["hi"]
    with harness_of().run(input=messages) as run:
        messages.append("hello")
        run.finish(messages)
    messages.clear()
    assert (run.trace.input, run.trace.output) == (["hi"], ["hi", "hello"])


def test_a_closed_harness_can_be_used_again(tmp_path):
    harness = harness_of(refund, store=tmp_path / "s.db")
    for replayed in (False, True):
        with harness.run("r", replay=True) as run:
            assert run.call("refund", {"amount": 1}).replayed == replayed
        harness.close()


def test_a_uuid_is_a_run_id_and_unknown_usage_is_none():
    with harness_of().run(run_id := uuid.uuid4()) as run:
        run.spend(tokens=7, cost=None)
    assert (run.trace.run_id, run.trace.usage) == (str(run_id), (7, 0))


def test_a_closed_run_is_freed_without_the_cycle_collector():
    harness = harness_of(scripted())
    gc.disable()
    try:
        with harness.run() as run:
            assert run.call("pay", {"amount": 1}, "c1").ok
        freed = weakref.ref(run)
        del run
        assert freed() is None
    finally:
        gc.enable()
