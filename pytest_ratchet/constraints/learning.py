"""From failed steps to soft constraints."""

import functools
import json
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from pytest_ratchet.constraints.base import Constraint, Failure
from pytest_ratchet.constraints.context import Context, Features
from pytest_ratchet.constraints.evidence import Evidence
from pytest_ratchet.constraints.hits import Hit, Outcome, tally
from pytest_ratchet.constraints.kinds import KINDS
from pytest_ratchet.constraints.past import ANY, Call, Past
from pytest_ratchet.constraints.registry import Registry
from pytest_ratchet.constraints.replay import replay, walk
from pytest_ratchet.constraints.storage import key_for
from pytest_ratchet.trace import Step, Trace
from pytest_ratchet.trace.secrets import Redactor

SAMPLE = 50
"""How many runs suggest and sift new constraints. Hardening looks at many more."""
_EXAMPLES, _FAILURES_A_RUN = 5, 50
_MOST_HARM, _LEAST_FORETOLD = 0.2, 0.3
_NEW = Evidence(status="dormant")


class Lesson(NamedTuple):
    """A run to learn from. *hits* are what its live checks saw and a replay could not."""

    trace: Trace
    hits: Sequence[Hit] = ()


def learn(
    registry: Registry, lessons: Sequence[Lesson], others: Sequence[Trace], features: Features
) -> list[Constraint]:
    """Count the hits in *lessons*, on constraints old and new. *others* show what works."""
    traces = [lesson.trace for lesson in lessons]
    known = functools.cache(lambda tool, task: [c for c in registry.known(tool, task) if c.learned])
    proposed = _proposals(traces, _examples([*traces, *others]))
    hits: defaultdict[str, list[Hit]] = defaultdict(list)
    for trace, live in lessons:
        found = sorted([*live, *_hits(trace, proposed, known, features)], key=lambda h: h.outcome)
        for key, hit in {key_for(hit.constraint): hit for hit in found}.items():
            hits[key].append(hit)
    new = {key: each for key, each in hits.items() if all(map(_is_new, each))}
    for key in list(_hopeless(new, traces, others, features)):
        del hits[key]
    now = time.time()
    return registry.change({key: functools.partial(tally, each, now) for key, each in hits.items()})


def _is_new(hit: Hit) -> bool:
    return hit.constraint.evidence == _NEW


def _hopeless(
    new: dict[str, list[Hit]], traces: Sequence[Trace], others: Sequence[Trace], features: Features
) -> Iterator[str]:
    """The keys of rules that often block what works, or seldom foretell their own errors."""
    if not new:
        return
    runs_with: Counter[tuple[str | None, str]] = Counter()
    for trace in traces:
        errors = {_error_kind(step) for step in trace.steps if not step.ok}
        runs_with.update({(task, error) for error in errors for task in (trace.task, None)})
    sample = [*others[:SAMPLE], *traces[:SAMPLE]]
    results = replay((hits[0].constraint for hits in new.values()), sample, features)
    for key, hits in new.items():
        rule, result = hits[0].constraint, results[hits[0].constraint.id]
        failed = sum(runs_with[rule.task, error] for error in {_error_kind(h.step) for h in hits})
        coincidence = rule.needs_examples and len(hits) < _LEAST_FORETOLD * failed
        if coincidence or max(result.harm, result.wrong / max(result.calls, 1)) > _MOST_HARM:
            yield key


def _error_kind(step: Step) -> str:
    """The same for errors that differ only in their ids and numbers. It is never stored."""
    words = (word for word in step.message[:200].split() if word.isalpha())
    return " ".join([step.tool, *words])


def _failures(trace: Trace) -> Iterator[tuple[Call, Step, Past]]:
    past = Past({})
    # A call that never reached its tool was stopped already, and its name may be invented.
    failed = ((c, step, past) for _, c, step in walk(trace, past) if step.error and step.attempts)
    return islice(failed, _FAILURES_A_RUN)


def _examples(traces: Iterable[Trace]) -> dict[str, list[Sequence[Step]]]:
    examples: defaultdict[str, list[Sequence[Step]]] = defaultdict(list)
    for trace in traces:
        firsts = {s.tool: n for n, s in reversed(list(enumerate(trace.steps))) if s.ok}
        for tool, index in firsts.items():
            if len(examples[tool]) < _EXAMPLES:
                examples[tool].append(trace.steps[max(0, index - 100) : index + 1])
    return examples


def _proposals(
    traces: Iterable[Trace], examples: dict[str, list[Sequence[Step]]]
) -> dict[str, dict[str, Constraint]]:
    """By tool and id, the rules that would have stopped some failure. They have no context."""
    proposed: defaultdict[str, dict[str, Constraint]] = defaultdict(dict)
    for trace in traces:
        for call, step, past in _failures(trace):
            failure = Failure(step, past, examples[step.tool])
            for kind in KINDS.values():
                for rule in set(kind.propose(failure)) if kind.explains(step) else ():
                    if (rule := rule.but(evidence=_NEW)).foretells(call, past):
                        proposed[rule.watches][rule.id] = rule
    return proposed


def _hits(
    trace: Trace,
    proposed: dict[str, dict[str, Constraint]],
    known: Callable[[str, str | None], list[Constraint]],
    features: Features,
) -> Iterator[Hit]:
    context = Context(trace.task, trace.input, features)
    redactor = functools.cache(lambda: _redactor(trace))
    for call, step, past in _failures(trace):
        old = known(call.tool, context.task)
        rules = proposed[call.tool] | proposed[ANY] | {(r := _bare(each)).id: r for each in old}
        right = {id for id, r in rules.items() if r.explains(step) and r.foretells(call, past)}
        covered = [each for each in old if _bare(each).id in right and context.covers(each, call)]
        # Where a rule is hard already, a narrower copy would add nothing.
        right -= {_bare(each).id for each in covered if each.status == "hard"}
        for id in sorted(right):
            for each in _in_context(rules[id], context, call):
                text = json.dumps(each.settings(), ensure_ascii=False)
                if redactor().text(text) == text:
                    yield Hit(each, Outcome.FAILED, step, trace)
        yield from (Hit(each, Outcome.FAILED, step, trace) for each in covered)


def _in_context(rule: Constraint, context: Context, call: Call) -> Iterator[Constraint]:
    """The rule for this task, and for any task, which lies dormant until other tasks agree."""
    for task in dict.fromkeys([context.task, None]):
        yield rule.but(
            task=task, stage=call.stage, features=list(context.features), version=call.version
        )


def _bare(constraint: Constraint) -> Constraint:
    return constraint.but(task=None, stage=None, features=(), version=None, evidence=_NEW)


def _redactor(trace: Trace) -> Redactor:
    redactor = Redactor()
    redactor.learn_trace(trace)
    return redactor
