"""When learning happens: in a thread after a live run, and at once for traces that are given."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import TypeAlias

from pytest_ratchet.constraints.base import Constraint
from pytest_ratchet.constraints.context import Features
from pytest_ratchet.constraints.hardening import is_due, is_ready, review
from pytest_ratchet.constraints.learning import SAMPLE, Lesson, learn
from pytest_ratchet.constraints.registry import WINDOW, Registry
from pytest_ratchet.constraints.replay import TRANSITION_EVENT, stored_runs, succeeded
from pytest_ratchet.constraints.storage import key_for, log
from pytest_ratchet.errors import RatchetError
from pytest_ratchet.store.forks import renew_after_fork
from pytest_ratchet.trace import Trace

Pending: TypeAlias = Callable[[], Lesson]

_GRACE = 0.05
_SAMPLE_AGE = 60


class Learner:
    """Learns into one registry."""

    def __init__(self, registry: Registry, features: Features) -> None:
        self._registry, self._features = registry, features
        self._offline: deque[Trace] = deque(maxlen=2 * WINDOW)
        self._sample: list[Trace] = []
        self._sampled = 0.0
        self.renew()
        renew_after_fork(self)

    def renew(self) -> None:
        """Start with nothing to do, as a forked child must."""
        self._lock = threading.Lock()
        # In a flood of failures the latest are enough to learn from, and memory stays flat.
        self._pending: deque[Pending] = deque(maxlen=WINDOW)
        self._thread: threading.Thread | None = None

    def later(self, lesson: Pending, *, linger: bool) -> None:
        """Learn from a run that has closed. No fault reaches the caller."""
        try:
            with self._lock:
                self._pending.append(lesson)
                if self._thread is not None:
                    return
                # Not a daemon: a short script's last lesson is learned before it exits.
                thread = threading.Thread(target=self._work, name="ratchet-learner", daemon=False)
                thread.start()
                self._thread = thread
        except RuntimeError as error:
            log.warning("learning cannot start: %s", error)
            return
        # The usual lesson takes a few milliseconds, and then the very next run has the benefit.
        if linger:
            thread.join(_GRACE)

    def wait(self) -> None:
        """Return when every run that has closed has been learned from."""
        if thread := self._thread:
            thread.join()

    def now(self, traces: Iterable[Trace]) -> list[Constraint]:
        """Learn from *traces*, and replay every constraint that is hard or could be."""
        self.wait()
        lessons = []
        for trace in [traces] if isinstance(traces, Trace) else traces:
            if not isinstance(trace, Trace):
                raise RatchetError(
                    f"learn() takes traces, not {type(trace).__name__}. "
                    "Trace.from_messages and read_traces make them."
                )
            self._offline.appendleft(trace)
            moved = any(event.name == TRANSITION_EVENT for event in trace.events)
            if moved or not all(step.ok for step in trace.steps):
                lessons.append(Lesson(trace))
        hit = learn(self._registry, lessons, [*self._offline, *self._recent()], self._features)
        learned = (each for each in self._registry.everything() if each.learned)
        chosen = [each for each in learned if each.status == "hard" or is_ready(each)]
        reviewed = review(self._registry, chosen, self.window(), self._features)
        latest = {key_for(each): each for each in (*hit, *reviewed)}
        return [each for each in latest.values() if each.is_active]

    def window(self) -> Iterator[Trace]:
        """The runs that a replay looks at, the latest first."""
        stored = (trace for _, trace in stored_runs(self._registry.store, WINDOW, successful=True))
        seen, successes = set(), 0
        for trace in chain(list(self._offline), stored):
            if trace.run_id is None or trace.run_id not in seen:
                seen.add(trace.run_id)
                yield trace
                if (successes := successes + succeeded(trace)) >= WINDOW:
                    return
            time.sleep(0)  # lets a live call have the interpreter at once

    def _recent(self) -> list[Trace]:
        if len(self._sample) < SAMPLE or not 0 <= time.time() - self._sampled < _SAMPLE_AGE:
            runs = stored_runs(self._registry.store, SAMPLE, successful=True)
            self._sample, self._sampled = [trace for _, trace in runs], time.time()
        return self._sample

    def _work(self) -> None:
        while True:
            with self._lock:
                batch = list(self._pending)
                self._pending.clear()
                if not batch:
                    self._thread = None
                    return
            try:
                lessons = [lesson() for lesson in batch]
                hit = learn(self._registry, lessons, self._recent(), self._features)
                review(self._registry, list(filter(is_due, hit)), self.window(), self._features)
            except Exception as error:
                # An error's text could quote a secret from the run.
                cause = error if isinstance(error, RatchetError) else type(error).__name__
                log.warning("nothing was learned from %d runs: %s", len(batch), cause)
