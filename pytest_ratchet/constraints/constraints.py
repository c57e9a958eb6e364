"""``harness.constraints``."""

import dataclasses
import os
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, TypeAlias

from pytest_ratchet.constraints.base import Constraint, ConstraintWarning, InvalidConstraint
from pytest_ratchet.constraints.checker import Checker
from pytest_ratchet.constraints.context import Context
from pytest_ratchet.constraints.contradictions import Contradiction, contradictions, settled
from pytest_ratchet.constraints.evaluator import Evaluator
from pytest_ratchet.constraints.evidence import Evidence, Replay
from pytest_ratchet.constraints.exploration import Explorer
from pytest_ratchet.constraints.file import FilePath, read_file, write_file
from pytest_ratchet.constraints.learner import Learner
from pytest_ratchet.constraints.locks import describe
from pytest_ratchet.constraints.options import Learning
from pytest_ratchet.constraints.past import Past
from pytest_ratchet.constraints.registry import Index, Registry, default_no_loop
from pytest_ratchet.constraints.replay import replay, walk
from pytest_ratchet.constraints.storage import key_for, merged
from pytest_ratchet.constraints.typos import Described, typos
from pytest_ratchet.store import Store
from pytest_ratchet.trace import Trace, capture
from pytest_ratchet.trace.canonical import Json

Source: TypeAlias = Constraint | FilePath

_switching = threading.Lock()


class Constraints:
    """A harness's constraints: those that it was given, and those in its store."""

    def __init__(
        self,
        store: Callable[[], Store],
        given: Iterable[Source] | Source = (),
        *,
        learning: Learning | bool = True,
        tools: Callable[[], Mapping[str, Described]] = dict,
    ) -> None:
        self._store, self._given, self._tools = store, Index(), tools
        self._learns = bool(learning)
        options = learning if isinstance(learning, Learning) else Learning()
        self._features = options.features
        self._explorer = Explorer(options.exploration, options.seed, options.explore_writes)
        self._unchecked = False
        self._current: tuple[Registry, Learner] | None = None
        self.add(*([given] if isinstance(given, Constraint | str | os.PathLike) else given))

    def add(self, *sources: Source) -> None:
        """Put constraints, or JSON Lines files of them, in force for this harness."""
        found = _gathered(sources)
        self._given.add(found)
        self._unchecked = bool(self._unchecked or found)
        self._usual_locks: list[tuple[str, str, Json]] = []
        if self._current:
            self._current[0].forget()
        if any(each.partner or each.limits for each in found):
            added = {each.id for each in found}
            for clash in contradictions(self._given):
                if not added.isdisjoint(each.id for each in clash):
                    warnings.warn(str(clash), ConstraintWarning, stacklevel=2)

    def __iter__(self) -> Iterator[Constraint]:
        """Every constraint, by priority and then recency. Only hard and soft ones are checked."""
        everything = self._registry().everything()
        return iter(settled(everything, contradictions(everything)))

    def contradictions(self) -> list[Contradiction]:
        """The pairs of hard constraints that cannot both be obeyed."""
        return list(contradictions(self._registry().everything()))

    def learn(self, traces: Iterable[Trace]) -> list[Constraint]:
        """Learn from recorded runs, into the store. Returns the constraints that they bore on."""
        return self._on(self._store())[1].now(traces)

    def blocks(self, trace: Trace) -> list[int]:
        """The indexes of the steps that hard constraints would block."""
        if not isinstance(trace, Trace):
            raise InvalidConstraint(f"blocks() takes a Trace, not {type(trace).__name__}")
        context = Context(trace.task, trace.input, self._features)
        evaluator = Evaluator(self._registry(), context, Past({}))
        return [
            index
            for index, call, _ in walk(trace, evaluator.past)
            if index is not None and any(each.status == "hard" for each, _ in evaluator.fired(call))
        ]

    def replay(
        self, constraints: Iterable[Constraint], traces: Iterable[Trace] | None = None
    ) -> dict[str, Replay]:
        """By id, the harm that each would do to *traces*, or to the last successful runs."""
        runs = self._on(self._store())[1].window() if traces is None else traces
        return replay(constraints, runs, self._features)

    def keep(self, *sources: Source) -> list[Constraint]:
        """Put constraints, or files of them, in the store, for every harness that uses it."""
        changes = {key_for(each): partial(_newer, each) for each in merged(_gathered(sources))}
        return self._registry().change(changes)

    def export(self, path: FilePath) -> list[Constraint]:
        """Write the hard and soft constraints to a file, merged with those already in it."""
        self.wait()
        sources: list[Source] = [*self._given, *([path] if os.path.exists(path) else [])]
        found = Constraints(self._store, sources)
        written = [each for each in found if each.is_active and each is not default_no_loop()]
        write_file(path, written)
        return written

    def pin(self, constraint: Constraint) -> None:
        """Make a learned constraint a declared one, in the store."""
        self.keep(constraint.but(evidence=None))

    def drop(self, constraint: Constraint) -> None:
        """Take a constraint out of the store, and do not learn it again."""
        now = time.time()
        evidence = constraint.evidence or Evidence(created=now)
        marker = constraint.but(
            evidence=dataclasses.replace(evidence, status="dropped", updated=now)
        )
        self._registry().change(
            {key_for(constraint): lambda _: None, key_for(marker): lambda _: marker}
        )

    def wait(self) -> None:
        """Return when every run that has closed has been learned from."""
        if self._current:
            self._current[1].wait()

    def open(
        self,
        store: Store,
        *,
        task: str | None,
        input: Any,
        emit: Callable[..., object],
        past: Trace | None = None,
    ) -> Checker:
        """The checker for a run. *past* is what its journal holds, if it is being reopened."""
        registry, learner = self._on(store)
        registry.refresh()
        if self._unchecked:
            self._unchecked = False
            for typo in typos(self._given, self._tools()):
                warnings.warn(typo, ConstraintWarning, stacklevel=1)
        if registry.test and not registry.described:
            registry.described = True
            registry.test.shared.extend(self._locks(registry))
        context = Context(task, input, self._features)
        if self._learns and not registry.test:
            checker = Checker(registry, context, emit, learner, self._explorer)
        else:
            checker = Checker(registry, context, emit, None, None)
        if past is not None:
            checker.resume(past)
        elif input is not None:
            checker.note(input)
        return checker

    def _locks(self, registry: Registry) -> list[tuple[str, str, Json]]:
        if registry.storage.revision() is not None:
            return describe(self)
        # Nearly every test has an empty store, and so the same locks.
        self._usual_locks = self._usual_locks or describe(self)
        return self._usual_locks

    def _on(self, store: Store) -> tuple[Registry, Learner]:
        current = self._current
        if (
            current is None
            or current[0].store is not store
            or current[0].test is not capture.current
        ):
            with _switching:
                if (fresh := self._current) is current or fresh is None:
                    registry = Registry(store, self._given, capture.current)
                    fresh = self._current = registry, Learner(registry, self._features)
            return fresh
        return current

    def _registry(self) -> Registry:
        self.wait()
        registry = self._on(self._store())[0]
        registry.refresh()
        return registry


def _gathered(sources: Iterable[Source]) -> list[Constraint]:
    found = []
    for source in sources:
        if isinstance(source, Constraint):
            found.append(source)
        elif isinstance(source, str | os.PathLike):
            found += read_file(source)
        else:
            raise InvalidConstraint(f"expected a constraint or a path, not {type(source).__name__}")
    return found


def _newer(offered: Constraint, stored: Constraint | None) -> Constraint:
    return merged([offered, stored])[0] if stored and stored.learned else offered
