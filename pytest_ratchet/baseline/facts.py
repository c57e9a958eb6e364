"""An observation with its secrets hidden and its masks applied: what locks are made from."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pytest_ratchet.baseline.masks.evidence import Evidence
from pytest_ratchet.baseline.masks.named import NamedMasks
from pytest_ratchet.baseline.masks.origins import with_origins
from pytest_ratchet.baseline.observation import Observation, steady
from pytest_ratchet.baseline.runs import Call, Run
from pytest_ratchet.baseline.settings import Settings
from pytest_ratchet.baseline.traces import named, turns_of
from pytest_ratchet.trace.canonical import Json, canonical
from pytest_ratchet.trace.model import Event, MemoryWrite, Step, Trace
from pytest_ratchet.trace.text import printable
from pytest_ratchet.trace.transcript import parsed

# These parts of our own events change with the platform, the release or an unrelated limit.
_INCIDENTAL = ("reason", "rule", "fingerprint", "id")


class Facts(NamedTuple):
    """One run of a test. Values that vary from run to run are still as they came."""

    runs: Mapping[str, Run]
    values: Mapping[str, Json]
    metrics: Mapping[str, tuple[float, str]]
    memory: list[Json]


def facts_of(seen: Observation, settings: Settings) -> Facts:
    """Redact and mask an observation."""
    clean = _Cleaner(seen, settings)
    traces = dict(named(seen.traces, clean.name))
    for name, trace in traces.items():
        clean.evidence.learn(name, trace)
    clean.evidence.learn_anchors([*seen.memory, *(e for t in seen.traces for e in t.memory)])
    exact = settings.match == "exact"
    runs = {name: clean.run(trace, exact) for name, trace in traces.items()}
    values = {
        clean.name(name): clean.named_value(name, value, seen.objects.get(name, value))
        for name, value in seen.values.items()
    }
    metrics = {clean.name(name): metric for name, metric in seen.metrics.items()}
    if (settings.ignore or seen.fresh) and not exact:
        runs = with_origins(runs, seen.fresh)
    return Facts(runs, values, metrics, clean.memory(seen.memory) if exact else [])


class _Cleaner:
    def __init__(self, seen: Observation, settings: Settings) -> None:
        self.evidence = Evidence(seen.started, seen.ended, seen.temp)
        self._named = NamedMasks(settings.ignore)
        self._redactor = seen.redactor()

    def name(self, text: str) -> str:
        return printable(self.evidence.mask(self._redactor.text(str(text))))

    def value(self, data: Json, root: str, original: Any) -> Json:
        return self.evidence.mask(self._redactor.value(self._named.mark(data, root, original)))

    def fields(self, data: Json, root: str) -> Json:
        return self.evidence.mask(self._redactor.value(self._named.mark_fields(data, root)))

    def named_value(self, name: str, data: Json, original: Any) -> Json:
        # Under its name, since a value that is locked as "password" is one.
        (hidden,) = self._redactor.value({name: self._named.mark(data, name, original)}).values()
        return self.evidence.mask(hidden)

    def run(self, trace: Trace, exact: bool) -> Run:
        steps, output = trace.steps, trace.output if exact else None
        usage = {"tokens": trace.usage.tokens, "cost": steady(trace.usage.cost)}
        return Run(
            turns=[[self._call(step) for step in turn] for turn in turns_of(trace)],
            output=self._parsed(canonical(output, "output"), "output", output),
            memory=self.memory(trace.memory) if exact else [],
            events=[self._event(event) for event in trace.events] if exact else [],
            scopes=sorted({self.name(scope) for scope in trace.scopes}),
            budget={"steps": len(steps), "attempts": sum(step.attempts for step in steps)}
            | {name: used for name, used in usage.items() if used},
        )

    def memory(self, entries: Sequence[MemoryWrite]) -> list[Json]:
        return [
            {
                "key": self.name(entry.key),
                "content": self.value(entry.content, f"memory.{entry.key}", entry.content),
                "intent": self.value(canonical(entry.intent), "memory.intent", entry.intent),
                "cause": self.name(entry.cause or ""),
            }
            for entry in entries
        ]

    def _event(self, event: Event) -> Json:
        left_out = _INCIDENTAL if event.name.startswith("RATCHET_") else ()
        data = {key: item for key, item in event.data.items() if key not in left_out}
        name = self.name(event.name)
        return {"name": name, "data": self.fields(data, f"events.{name}")}

    def _call(self, step: Step) -> Call:
        tool = self.name(step.tool)
        args = self.fields(canonical(step.args, tool), f"{tool}.args")
        shown = {"tool": tool, "args": args, "effect": step.effect}
        if step.error is None:
            shown["result"] = self._parsed(step.result, f"{tool}.result", step.value)
        else:
            shown["error"] = str(step.error.category)
        if step.raw is not None and not step.ok:
            shown["raw"] = self.value(canonical(step.raw), f"{tool}.raw", step.raw)
        if step.fallback_for:
            shown["fallback_for"] = self.name(step.fallback_for)
        transient = step.error is not None and step.error.transient
        return Call(shown, step.wrote and not step.replayed, transient, step.free_text)

    def _parsed(self, data: Json, root: str, original: Any) -> Json:
        """JSON in a text is compared field by field, so that masks reach it and order does not."""
        if (inner := parsed(data)) is not data:
            data, original = canonical(inner, root), inner
        return self.value(data, root, original)
