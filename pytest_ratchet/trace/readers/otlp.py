"""OTLP JSON: each of our own runs is a trace, and so are the other spans of a trace id."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pytest_ratchet.trace.model import Category, Step, StepError, Trace, Usage
from pytest_ratchet.trace.readers.own import NO_CONTENT, OPENING, Opening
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
        found: list[tuple[int, Trace]] = []
        openings: defaultdict[str, list[Span]] = defaultdict(list)
        for by_id in self._traces.values():
            for span in by_id.values():
                if span.own:
                    openings[span.own[OPENING]].append(span)
            spans = sorted(_foreign(by_id), key=lambda span: span.start)
            if any(span.tool or span.heard or span.said for span in spans):
                found.append((spans[0].start, self._trace(spans, by_id)))
        for spans in openings.values():
            start = min(span.start for span in spans)
            found.append((start, Opening(span.own for span in spans).trace()))
        return (trace for _, trace in sorted(found, key=lambda at: at[0]))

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
        steps = tuple(step for _, step in sorted(self._steps(models, tools), key=lambda at: at[0]))
        items = (item for span in spans for item in (*span.said, *(span.tool or ())))
        has_content = any(isinstance(item, Call) and item.arguments is not None for item in items)
        return Trace(
            steps,
            input=next(asked, None),
            output=answers[-1] if answers else None,
            usage=Usage(sum(span.tokens for span in spans if span.id not in counted)),
            gaps=(NO_CONTENT,) if steps and not has_content else (),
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
            step = self._reading.step(call, result, turn=turn, **times)
            yield span.start, _refused(step) if span.invalid else step
        results = {i.id: i for span in models for i in span.heard if isinstance(i, Result) and i.id}
        for unseen in requests.values():
            for call, turn, model in unseen:
                step = self._reading.step(call, results.get(call.id or ""), turn=turn)
                is_unknown = model.offered and call.name not in model.offered and not call.hosted
                yield model.end, _refused(step) if is_unknown else step


def _refused(step: Step) -> Step:
    error = StepError(Category.INVALID_PARAMS, step.message)
    return replace(step, value=None, result=None, error=error)


def _foreign(by_id: dict[str, Span]) -> Iterator[Span]:
    """The spans of agents, less those that tell of work which our own spans have in full."""
    ours = [span for span in by_id.values() if span.own]
    told = {up.id for span in ours for up in (span, *_ancestors(span, by_id)) if up.is_agent}
    for span in by_id.values():
        if span.is_agent and not (told and told & {s.id for s in (span, *_ancestors(span, by_id))}):
            yield span


def _ancestors(span: Span, by_id: dict[str, Span]) -> Iterator[Span]:
    seen = {span.id}
    while span.parent in by_id and span.parent not in seen:
        seen.add(span.parent)
        span = by_id[span.parent]
        yield span


def _repeats_its_parent(span: Span, by_id: dict[str, Span]) -> bool:
    outer = next((up.tool for up in _ancestors(span, by_id) if up.tool), None)
    return bool(outer and span.tool and outer[0].name == span.tool[0].name)
