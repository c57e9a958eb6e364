"""OTLP JSON: the spans of one trace id are one trace."""

from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any

from pytest_ratchet.trace.model import Step, Trace, Usage
from pytest_ratchet.trace.readers.spans import Span, read_span
from pytest_ratchet.trace.transcript import Call, Reading, Result, Said


class Otlp:
    """Steps are the tool spans, and the calls that a model asked for and no span shows."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._traces: defaultdict[str, dict[str, Span]] = defaultdict(dict)

    def claims(self, record: Any) -> bool:
        return isinstance(record, dict) and ("resourceSpans" in record or "batches" in record)

    def add(self, record: Any) -> tuple[()]:
        for resource in record.get("resourceSpans") or record.get("batches") or ():
            scopes = resource.get("scopeSpans") or resource.get("instrumentationLibrarySpans")
            for scope in scopes or ():
                for fields in scope.get("spans", ()):
                    spans, span = self._traces[fields.get("traceId", "")], read_span(fields)
                    spans[span.id or str(len(spans))] = span  # an exporter may send one twice
        return ()

    def finish(self) -> Iterator[Trace]:
        for by_id in self._traces.values():
            spans = sorted((s for s in by_id.values() if s.is_agent), key=lambda s: s.start)
            if any(span.tool or span.heard or span.said for span in spans):
                yield self._trace(spans, by_id)

    def _trace(self, spans: list[Span], by_id: dict[str, Span]) -> Trace:
        # Layers of instrumentation report the same work: only the innermost model span counts,
        # and the outermost span of a tool call.
        counted = {up.id for span in spans if span.tokens for up in _ancestors(span, by_id)}
        echoed = {up.id for span in spans if span.said for up in _ancestors(span, by_id)}
        models = [span for span in spans if span.said and span.id not in echoed]
        tools = [span for span in spans if span.tool and not _repeats_its_parent(span, by_id)]
        asked = (i.text for span in spans for i in span.heard if isinstance(i, Said) and i.by_user)
        answers = [
            item.text for span in models[-1:] for item in span.said if isinstance(item, Said)
        ]
        return Trace(
            tuple(step for _, step in sorted(self._steps(models, tools), key=lambda at: at[0])),
            input=next(asked, None),
            output=answers[-1] if answers else None,
            usage=Usage(sum(span.tokens for span in spans if span.id not in counted)),
        )

    def _steps(self, models: list[Span], tools: list[Span]) -> Iterator[tuple[int, Step]]:
        """Each step, with the time that orders it."""
        requests: defaultdict[str, deque[tuple[Call, int, Span]]] = defaultdict(deque)
        for turn, model in enumerate(models):
            for call in model.said:
                if isinstance(call, Call):
                    requests[call.name].append((call, turn, model))
        free_turn, busy_until = len(models), 0
        for span in tools:
            assert span.tool is not None
            call, result = span.tool
            free_turn += span.start >= busy_until
            busy_until, turn = max(busy_until, span.end), free_turn
            for request in requests[call.name]:
                if not (call.id and request[0].id) or call.id == request[0].id:
                    requests[call.name].remove(request)
                    turn = request[1]
                    call = request[0] if call.arguments is None else call
                    break
            times = {"started": span.start / 1e9, "duration": (span.end - span.start) / 1e9}
            yield span.start, self._reading.step(call, result, turn=turn, **times)
        results = {i.id: i for span in models for i in span.heard if isinstance(i, Result) and i.id}
        for unseen in requests.values():
            for call, turn, model in unseen:
                yield model.end, self._reading.step(call, results.get(call.id or ""), turn=turn)


def _ancestors(span: Span, by_id: dict[str, Span]) -> Iterator[Span]:
    seen = {span.id}
    while span.parent in by_id and span.parent not in seen:
        seen.add(span.parent)
        span = by_id[span.parent]
        yield span


def _repeats_its_parent(span: Span, by_id: dict[str, Span]) -> bool:
    outer = next((up.tool for up in _ancestors(span, by_id) if up.tool), None)
    return bool(outer and span.tool and outer[0].name == span.tool[0].name)
