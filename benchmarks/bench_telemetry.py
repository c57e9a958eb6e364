"""What spans add to a call, reading them back, and publishing to the mock Kafka cluster."""

import tempfile
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import count
from pathlib import Path

from google.protobuf.json_format import MessageToJson
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from benchmarks.measure import Row, best_of, duration
from pytest_ratchet import Harness, read_traces, tool
from pytest_ratchet.integrations.kafka import Publisher
from pytest_ratchet.integrations.otel import OpenTelemetry
from tests.integrations.kafka_cluster import Cluster

STEPS = 1_000


@tool(effect="read")
def look(order: int) -> dict[str, object]:
    return {"order": order, "text": "x" * 200}


def _work(harness: Harness, runs: int = STEPS // 20, steps: int = 20) -> None:
    for _ in range(runs):
        with harness.run() as run:
            for n in range(steps):
                run.call("look", {"order": n})


def _traced(provider: TracerProvider, content: bool) -> Harness:
    sink = OpenTelemetry(tracer_provider=provider, content=content)
    return Harness([look], store=":memory:", sinks=[sink], learning=False)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        yield from _exporting()
        yield from _reading(Path(folder, "spans.json"))
        with closing(Cluster()) as cluster:
            yield from _publishing(cluster, Path(folder, "store.db"))


def _exporting() -> Iterator[Row]:
    provider = TracerProvider()
    tracer, plain = provider.get_tracer("floor"), Harness([look], store=":memory:", learning=False)

    def spans() -> None:
        _work(plain)
        for _ in range(STEPS):
            with tracer.start_as_current_span("span", attributes=dict.fromkeys("abcdefghijkl", 1)):
                pass

    works = {name: partial(_work, _traced(provider, name == "on")) for name in ("off", "on")}
    took = best_of(5, floor=spans, **works)
    floor = f"a call and an SDK span {duration(took['floor'] / STEPS)}"
    for name in works:
        yield Row(
            f"A call with its span, content {name}", duration(took[name] / STEPS), floor=floor
        )


def _reading(path: Path) -> Iterator[Row]:
    for steps in (STEPS, 10 * STEPS):
        provider, exporter = TracerProvider(), InMemorySpanExporter()
        provider.add_span_processor(SimpleSpanProcessor(exporter))
        _work(_traced(provider, True), 1, steps)
        path.write_text(MessageToJson(encode_spans(exporter.get_finished_spans()), indent=None))
        took = best_of(2, read=partial(read_traces, path))
        yield Row(f"Read back a run of {steps:,} spans", duration(took["read"]))


def _publishing(cluster: Cluster, path: Path) -> Iterator[Row]:
    with closing(Harness([look], store=path, learning=False)) as harness:
        alone = best_of(5, work=partial(_work, harness))["work"]
        with cluster.outage(), Publisher(cluster.servers, store=path):
            down = best_of(5, work=partial(_work, harness))["work"]
        floor = f"no publisher {duration(alone / STEPS)}"
        yield Row("A durable read while Kafka is down", duration(down / STEPS), floor=floor)
        topics = map(str, count())
        took = best_of(
            2, all=lambda: Publisher(cluster.servers, next(topics), store=path).publish()
        )
        yield Row(f"Publish {10 * STEPS:,} steps to the mock cluster", duration(took["all"]))
