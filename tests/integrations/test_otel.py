"""Spans go through the real SDK and the real OTLP encoder. Models are scripted."""

import asyncio
import datetime as dt
import json
import threading
from decimal import Decimal

import pytest
from google.protobuf.json_format import MessageToJson
from opentelemetry import trace as otel
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import SpanLimits, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes
from pydantic import SecretStr

from pytest_ratchet import Harness, RatchetError, ToolError, compare, read_traces, tool
from pytest_ratchet.cli import main
from pytest_ratchet.harness.context import current_run
from pytest_ratchet.integrations.otel import OpenTelemetry


class Backend:
    def __init__(self, folder, **options):
        self.exporter, self.reader = InMemorySpanExporter(), InMemoryMetricReader()
        self.provider, self.folder = TracerProvider(shutdown_on_exit=False, **options), folder
        self.provider.add_span_processor(SimpleSpanProcessor(self.exporter))
        self.meters = MeterProvider([self.reader], shutdown_on_exit=False)
        self.span = self.provider.get_tracer("app").start_as_current_span

    def harness(self, *tools, **options):
        sink = OpenTelemetry(tracer_provider=self.provider, meter_provider=self.meters, **options)
        return Harness(tools or TOOLS, store=":memory:", sinks=[sink], learning=False)

    @property
    def spans(self):
        return self.exporter.get_finished_spans()

    def parents(self):
        names = {span.context.span_id: span.name for span in self.spans}
        return sorted((s.name, names[s.parent.span_id]) for s in self.spans if s.parent)

    def file(self, name="spans.json", keep=lambda span: True):
        (self.folder / name).write_text(MessageToJson(encode_spans([*filter(keep, self.spans)])))
        return self.folder / name


@pytest.fixture
def backend(tmp_path, caplog):
    yield Backend(tmp_path)
    assert not [r.getMessage() for r in caplog.get_records("call") if r.levelname == "ERROR"]
    assert otel.get_current_span() is otel.INVALID_SPAN


@tool(effect="read")
def look(order: str) -> dict:
    return {"total": Decimal("10.50"), "due": dt.date(2020, 1, 2), "tags": {"a"}, "n": 2**70}


@tool(effect="read", fallback=look)
def cached(order: str) -> dict:
    raise ToolError(f"no entry for {order}")


@tool(effect="read")
def busy() -> None:
    raise ToolError("slow down", category="rate_limit", retry_after=0)


@tool(free_text=["why"])
def refund(order: str, amount: Decimal, why: str = "") -> str:
    current_run().harness.memory.write(
        "refunds", {"amount": amount}, after="genesis", cause="input", intent="x"
    )
    return '{"looks": "like JSON"}'


TOOLS = [look, cached, busy, refund]


def agent(harness, amount=5):
    with harness.run(input={"ask": "Refund A1"}, task="refund", scopes=["pay"]) as run:
        run.call_many([("look", {"order": "A1"}, "c1"), ("look", {"order": "B2"}, "c2")])
        run.call("cached", {"order": "A1"})
        run.call("busy")
        run.note("go on")
        run.call("refund", "not JSON at all")
        run.call("no\nsuch", {"$set": 1}, "\ud800")
        for _ in range(2):
            run.call("refund", {"order": "A1", "amount": amount, "why": "late"}, "c3")
        run.emit("REFUNDED", amount=Decimal(amount))
        run.spend(tokens=120, cost=0.25)
        run.finish({"paid": Decimal(amount)}, passed=False)
    return run


def outline(trace):
    return [
        (s.effect, s.turn, s.error and s.error.category, s.attempts, s.fallback_for, s.hash)
        for s in trace.steps
    ], (trace.task, trace.passed, trace.usage, trace.run_id, trace.scopes, trace.finished)


def test_spans_follow_the_conventions_and_one_covers_all_retries(backend):
    with backend.harness(agent="support").run("r1") as run:
        assert run.call("busy", {}, "c1").attempts == 4
    step, whole = backend.spans
    assert (step.name, whole.name) == ("execute_tool busy", "invoke_agent support")
    assert step.kind is otel.SpanKind.INTERNAL and not step.status.is_ok
    assert step.attributes["error.type"] == "rate_limit"
    assert step.attributes[gen_ai_attributes.GEN_AI_TOOL_CALL_ID] == "c1"
    assert whole.attributes[gen_ai_attributes.GEN_AI_CONVERSATION_ID] == "r1"
    known = {v for v in vars(gen_ai_attributes).values() if isinstance(v, str)}
    assert {k for s in backend.spans for k in s.attributes if k.startswith("gen_ai.")} <= known


@pytest.mark.parametrize("content", [False, True])
def test_runs_under_one_trace_id_read_back_apart(backend, content):
    with backend.span("request"):
        runs = [agent(backend.harness(content=content), amount) for amount in (5, 6)]
    assert len({span.context.trace_id for span in backend.spans}) == 1
    assert [outline(t) for t in read_traces(backend.file())] == [outline(r.trace) for r in runs]


@pytest.mark.parametrize("match", ["exact", "effects"])
def test_with_content_the_verdict_holds_both_ways_and_a_change_regresses(backend, match):
    run, _ = (agent(backend.harness(content=True), amount) for amount in (5, 6))
    back, other = read_traces(backend.file())
    assert (
        compare(run.trace, back, match).status == compare(back, run.trace, match).status == "held"
    )
    assert compare(back, other, match).regressed
    assert back.steps[0].result["total"] == {"$decimal": "10.5"}
    assert (back.input, back.notes, back.gaps) == (run.input, run.trace.notes, ())


@pytest.mark.parametrize("replay", [False, True])
def test_a_resumed_run_reads_back_whole(backend, replay):
    harness = backend.harness(content=True)
    for orders in ("A", "AB"):
        backend.exporter.clear()
        with harness.run("chat", replay=replay) as run:
            for order in orders:
                run.call("look", {"order": order})
    (back,) = read_traces(backend.file())
    assert outline(back) == outline(run.trace) and compare(run.trace, back).status == "held"


def test_a_turn_reads_back_in_the_order_asked_however_it_ends(backend):
    async def go():
        ended = {n: asyncio.Event() for n in range(3)}

        async def wait(n: int, after: int | None) -> int:
            if after is not None:
                await ended[after].wait()
            ended[n].set()
            return n

        async with backend.harness(tool(wait, effect="read"), content=True).run() as run:
            await run.acall_many(("wait", {"n": n, "after": a}) for n, a in enumerate([2, 0, None]))

    asyncio.run(go())
    assert [step.value for step in read_traces(backend.file())[0].steps] == [0, 1, 2]


def test_without_content_nothing_is_quoted_and_diff_says_so(backend, capsys):
    files = []
    for amount in (5, 6):
        backend.exporter.clear()
        agent(backend.harness(), amount)
        files.append(str(backend.file(f"{amount}.json")))
    text = backend.file().read_text()
    assert not [word for word in ("Refund A1", "for A1", '"B2', "late", "go on") if word in text]
    assert main(["diff", *files]) == 2
    assert "arguments and results" in capsys.readouterr().err
    assert main(["diff", *files, "--partial"]) == 0
    assert "not compared: arguments and results" in capsys.readouterr().out


def test_spans_that_were_lost_or_cut_short_are_gaps(backend, tmp_path, ratchet):
    agent(backend.harness(content=True))
    for lost, gap in (("execute_tool busy", "some steps"), ("invoke_agent", "the end of the run")):
        (back,) = read_traces(backend.file(keep=lambda span: span.name != lost))  # noqa: B023
        assert back.gaps == (gap,)
        with pytest.raises(RatchetError, match=f"leaves out {gap}"):
            compare(back, back)
        with pytest.raises(RatchetError, match=f"leaves out {gap}"):
            ratchet.observe(back)
        assert compare(back, back, partial=True).status == "held"
    short = Backend(tmp_path, span_limits=SpanLimits(max_attribute_length=64))
    agent(short.harness(content=True))
    assert read_traces(short.file())[0].gaps == ("values past the exporter's length limit",)


def test_a_later_format_is_refused(backend, monkeypatch):
    agent(backend.harness())
    monkeypatch.setattr("pytest_ratchet.trace.readers.own.FORMAT", 0)
    with pytest.raises(RatchetError, match="later format"):
        read_traces(backend.file())


@pytest.mark.parametrize("content", [False, True])
def test_secrets_reach_no_span(backend, monkeypatch, content):
    monkeypatch.setenv("SHOP_API_KEY", "hush-from-env")

    def login(pin: SecretStr) -> dict:
        current_run().call("echo", {"text": f"inner {pin.get_secret_value()}"})
        return {"access_token": "hush-granted"}

    def echo(text: str) -> None:
        raise ToolError(f"refused {text} with hush-from-env")

    harness = backend.harness(login, echo, content=content)
    with pytest.raises(ValueError), harness.run("hush-from-env", task="hush-from-env") as run:
        run.call("login", {"pin": "hush-typed"})
        run.call("echo", {"text": "hush-granted hush-typed"})
        run.call("hush-from-env", {"password": "hush-named"}, "hush-from-env")
        run.emit("SEEN", text="hush-granted")
        run.finish("hush-granted")
        raise ValueError("hush-typed hush-granted")
    text = backend.file().read_text()
    assert len(backend.spans) == 5 and "hush" not in text and ("refused" in text) == content


@pytest.mark.parametrize("timeout", [None, 60])
@pytest.mark.parametrize("kind", ["sync", "async"])
@pytest.mark.parametrize("way", ["call_many", "acall_many", "gather", "threads"])
def test_spans_made_in_a_tool_nest_under_its_span(backend, way, kind, timeout):
    def make(name):
        def body() -> None:
            with backend.span(f"in {name}"):
                pass

        async def abody() -> None:
            await asyncio.sleep(0)
            body()

        return tool(body if kind == "sync" else abody, name=name, timeout=timeout)

    async def later(run):
        if way == "gather":
            await asyncio.gather(run.acall("a"), run.acall("b"))
        else:
            await run.acall_many([("a", {}), ("b", {})])

    with backend.harness(make("a"), make("b")).run() as run:
        if way == "call_many":
            run.call_many([("a", {}), ("b", {})])
        elif way == "threads":
            threads = [threading.Thread(target=run.call, args=(name,)) for name in "ab"]
            for action in ("start", "join"):
                for thread in threads:
                    getattr(thread, action)()
        else:
            asyncio.run(later(run))
        with backend.span("after"):
            pass
    assert backend.parents() == [
        ("after", "invoke_agent"),
        *((f"execute_tool {name}", "invoke_agent") for name in "ab"),
        *((f"in {name}", f"execute_tool {name}") for name in "ab"),
    ]


def test_a_step_stays_under_its_own_run_when_another_is_open(backend):
    with backend.harness(agent="a").run() as outer, backend.harness(agent="b").run():
        outer.call("look", {"order": "A"})
    assert ("execute_tool look", "invoke_agent a") in backend.parents()
    assert [len(trace.steps) for trace in read_traces(backend.file())] == [1, 0]


def test_a_cancelled_call_ends_its_span(backend):
    async def hang() -> None:
        asyncio.current_task().cancel()
        await asyncio.sleep(60)

    async def go():
        async with backend.harness(tool(hang, effect="read")).run() as run:
            await run.acall("hang")

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(go())
    assert [s.attributes["error.type"] for s in backend.spans] == ["cut_off", "CancelledError"]


def test_events_and_steps_are_counted(backend):
    harness = backend.harness()
    agent(harness)
    harness.emit("REFUNDED")
    (scope,) = backend.reader.get_metrics_data().resource_metrics[0].scope_metrics
    points = {metric.name: metric.data.data_points for metric in scope.metrics}
    events = {p.attributes["ratchet.event.name"]: p.value for p in points["ratchet.events"]}
    assert events["REFUNDED"] == 2
    steps = {tuple(p.attributes.values()): p.count for p in points["ratchet.step.duration"]}
    assert (steps["look",], steps["refund",], steps["_OTHER", "invalid_params"]) == (3, 1, 1)


def instrumented_agent(backend, content, *capabilities):
    from pydantic_ai import Agent, ModelRetry
    from pydantic_ai.capabilities import Instrumentation
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel
    from pydantic_ai.models.instrumented import InstrumentationSettings

    script = [
        [ToolCallPart("pay", {"n": 0}, "1")],
        [ToolCallPart("pay", {"n": "x"}, "2")],
        [ToolCallPart("nope", {}, "3")],
        [ToolCallPart("pay", {"n": 3}, "4")],
        [TextPart("done")],
    ]

    def pay(n: int) -> dict:
        if not n:
            raise ModelRetry("nothing to pay")
        return {"paid": n}

    settings = InstrumentationSettings(tracer_provider=backend.provider, include_content=content)
    model = FunctionModel(lambda messages, _: ModelResponse(script[len(messages) // 2]))
    capabilities = [Instrumentation(settings), *capabilities]
    return Agent(model, tools=[pay], capabilities=capabilities, retries=5)


@pytest.mark.parametrize("content", [False, True])
def test_pydantic_ais_own_spans_are_read(backend, content):
    result = asyncio.run(instrumented_agent(backend, content).run("Pay"))
    (trace,) = read_traces(backend.file())
    categories = [step.error and step.error.category for step in trace.steps]
    assert categories == ["tool_internal", "invalid_params", "invalid_params", None]
    assert trace.usage.tokens == result.usage.total_tokens
    assert trace.gaps == (() if content else ("arguments and results",))
    if content:
        assert (trace.input, trace.steps[-1].value, trace.output) == ("Pay", {"paid": 3}, "done")


def test_a_frameworks_spans_inside_a_run_add_no_second_trace(backend):
    with backend.span("request"):
        with backend.harness(content=True).run(task="ours"):
            asyncio.run(instrumented_agent(backend, True).run("Pay"))
        asyncio.run(instrumented_agent(backend, True).run("Pay"))
    assert [(t.task, len(t.steps)) for t in read_traces(backend.file())] == [("ours", 0), (None, 4)]


def test_a_file_with_a_batch_for_each_span_reads_the_same(backend, tmp_path):
    run = agent(backend.harness(content=True))
    batches = [json.dumps(json.loads(MessageToJson(encode_spans([s])))) for s in backend.spans]
    (tmp_path / "lines").write_text("\n".join([*reversed(batches), batches[0]]))
    assert compare(run.trace, read_traces(tmp_path / "lines")).status == "held"
