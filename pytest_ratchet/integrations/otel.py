"""OpenTelemetry: a span for each run and step, by the GenAI conventions, and counters."""

import os
import threading
from collections.abc import Iterator

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.harness.call import Call
from pytest_ratchet.harness.events import hookimpl
from pytest_ratchet.harness.failures import words_of
from pytest_ratchet.harness.run import Run
from pytest_ratchet.trace import Event, Step, Trace
from pytest_ratchet.trace.readers import own
from pytest_ratchet.trace.text import printable

try:
    from opentelemetry import context, metrics, trace
except ImportError as error:
    raise RatchetError(
        "OpenTelemetry is not installed: pip install 'pytest-agent-ratchet[otel]'"
    ) from error

_SCOPE = "pytest_ratchet"
_INSIDE = context.create_key(_SCOPE)
_OPERATION, _TOOL = "gen_ai.operation.name", "gen_ai.tool.name"
_SECONDS = [0.01 * 2**n for n in range(14)]  # the conventions' buckets


class _Current:
    """A span that is the current one from its start to its end."""

    def __init__(self, span: trace.Span, parent: context.Context, run: Run) -> None:
        self.span, self.run, self.ended = span, run, False
        self.context = context.set_value(_INSIDE, self, trace.set_span_in_context(span, parent))
        self._outer = context.get_current()
        context.attach(self.context)

    def end(self) -> None:
        self.ended = True
        self.span.end()
        # Not a detach: a framework or the garbage collector may end it in another context.
        context.attach(self.live())

    @staticmethod
    def live() -> context.Context:
        """The current context, less those of our spans that have ended."""
        found = context.get_current()
        while isinstance(inside := context.get_value(_INSIDE, found), _Current):
            if not inside.ended or trace.get_current_span(found) is not inside.span:
                break
            found = inside._outer
        return found


class _Opening:
    """What the spans of one ``with`` block share."""

    def __init__(self, run: Run, current: _Current) -> None:
        self.current = current
        self.marks: own.Attributes = {
            "ratchet.format": own.FORMAT,
            own.OPENING: os.urandom(8).hex(),
        }
        self.sent: set[str] = set()
        self.redactor = run.redactor()
        self.lock = threading.Lock()


class OpenTelemetry:
    """A sink: ``Harness(tools, sinks=[OpenTelemetry()])``. It uses the global providers by default.

    *content* adds arguments, results, error messages, input and output, less their secrets.
    *agent* names the agent in each run's span.
    """

    def __init__(
        self,
        *,
        content: bool = False,
        agent: str | None = None,
        tracer_provider: trace.TracerProvider | None = None,
        meter_provider: metrics.MeterProvider | None = None,
    ) -> None:
        self._content, self._agent = content, agent
        self._tracer = trace.get_tracer(_SCOPE, tracer_provider=tracer_provider)
        meter = metrics.get_meter(_SCOPE, meter_provider=meter_provider)
        self._events = meter.create_counter("ratchet.events", "{event}", "Events emitted")
        self._durations = meter.create_histogram(
            "ratchet.step.duration",
            "s",
            "The time of a step, over all its attempts",
            explicit_bucket_boundaries_advisory=_SECONDS,
        )
        self._runs: dict[Run, _Opening] = {}
        self._calls: dict[Call, tuple[_Opening, _Current]] = {}

    @hookimpl
    def ratchet_run_opened(self, run: Run) -> None:
        """Start the run's span."""
        given = {"gen_ai.agent.name": self._agent, "gen_ai.agent.version": run.harness.version}
        current = self._start(run, "invoke_agent", self._agent, given, _Current.live())
        opening = self._runs[run] = _Opening(run, current)
        if self._content and current.span.is_recording():
            opening.redactor.learn_trace(run.trace)

    @hookimpl
    def ratchet_run_closed(self, run: Run, error: BaseException | None) -> None:
        """End the run's span."""
        if not (opening := self._runs.pop(run, None)):
            return
        span = opening.current.span
        try:
            if span.is_recording():
                whole, redactor = run.trace, opening.redactor
                with opening.lock:
                    found = own.run_attributes(whole, self._content, redactor, opening.sent)
                    if error:
                        self._fail(span, type(error).__qualname__, redactor.text(words_of(error)))
                span.set_attributes(found | opening.marks)
        finally:
            opening.current.end()

    @hookimpl
    def ratchet_step_started(self, call: Call) -> None:
        """Start the step's span, under the current span if that is inside the run."""
        if not (opening := self._runs.get(call.run)):
            return
        parent = _Current.live()
        inside = context.get_value(_INSIDE, parent)
        if not (isinstance(inside, _Current) and inside.run is call.run):
            parent = opening.current.context
        # Any other name is the model's text, which is not checked for secrets until the end.
        name = (
            call.name if isinstance(call.name, str) and call.name in call.run.tools.tools else None
        )
        given = {_TOOL: name, "gen_ai.tool.type": "function"}
        self._calls[call] = opening, self._start(call.run, "execute_tool", name, given, parent)

    @hookimpl
    def ratchet_step_finished(self, call: Call, step: Step | None) -> None:
        """End the step's span."""
        if call not in self._calls:
            return
        opening, current = self._calls.pop(call)
        try:
            if step and not step.replayed:
                labels = {_TOOL: step.tool if call.tool else "_OTHER"}
                labels |= {"error.type": str(step.error.category)} if step.error else {}
                self._durations.record(step.duration, labels)
            if step is None:
                self._fail(current.span, "cut_off", None)
            elif current.span.is_recording():
                self._describe(current.span, opening, call, step)
        finally:
            current.end()

    @hookimpl
    def ratchet_event(self, event: Event) -> None:
        """Count an event, and put it on the current span."""
        self._events.add(1, {"ratchet.event.name": printable(event.name)})
        trace.get_current_span().add_event(printable(event.name))

    def _start(
        self,
        run: Run,
        operation: str,
        subject: str | None,
        given: own.Attributes,
        parent: context.Context,
    ) -> _Current:
        attributes = {_OPERATION: operation} | {key: v for key, v in given.items() if v}
        name = f"{operation} {subject}" if subject else operation
        return _Current(self._tracer.start_span(name, parent, attributes=attributes), parent, run)

    def _describe(self, span: trace.Span, opening: _Opening, call: Call, step: Step) -> None:
        with call.run.lock:
            steps = call.run.steps
            position = next((n for n in reversed(range(len(steps))) if steps[n] is step), None)
        with opening.lock:
            if self._content and call.parent:
                opening.redactor.learn_trace(Trace(tuple(_callers(call))))
            found = own.step_attributes(step, self._content, opening.redactor) | opening.marks
            if error := step.error:
                self._fail(span, str(error.category), opening.redactor.text(error.message))
        if position is not None:  # a call that was sent again gets an old step, and adds none
            found |= own.place_attributes(position, call.number)
            opening.sent.add(step.hash)
        span.update_name(f"execute_tool {printable(found[_TOOL])}")
        span.set_attributes(found)

    def _fail(self, span: trace.Span, kind: str, message: str | None) -> None:
        span.set_attribute("error.type", kind)
        # A message often quotes the arguments.
        description = printable(message) if message and self._content else None
        span.set_status(trace.StatusCode.ERROR, description)


def _callers(call: Call) -> Iterator[Step]:
    """The unfinished steps whose tools made a call, and may have handed it their secrets."""
    while call.parent:
        call = call.parent
        yield Step(call.name, call.args, secrets=call.secrets)
