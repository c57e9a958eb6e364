"""A run's way to its journal, which never makes an event loop wait for a disk."""

import threading
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

from pytest_ratchet.harness.threads import on_event_loop
from pytest_ratchet.harness.waits import Commit, Wait


class Recorder:
    """Keeps a run's records in order, also those that plain methods make on an event loop."""

    def __init__(self, blocking: bool) -> None:
        self.blocking = blocking
        self.serves_a_loop = False
        """Then no thread writes at once: it might hold the run's lock, which the loop needs."""
        self.queued: deque[Callable[[], object]] = deque()
        self._flushing = threading.RLock()

    def record(self, write: Callable[..., object], *args: Any) -> None:
        """Call a journal's method: now, or on an event loop with the next commit."""
        if not self.blocking:
            write(*args)
            return
        self.queued.append(partial(write, *args))
        if not (self.serves_a_loop or on_event_loop()):
            self.flush()

    def commit(self, work: Callable[..., object], *args: Any) -> Wait:
        """The wait to yield so that *work* is done, after all that is queued."""
        return Commit(partial(self.commit_here, work, *args), self.blocking)

    def commit_here(self, work: Callable[..., object], *args: Any) -> None:
        """Do *work* in this thread, after all that is queued."""
        self.flush()
        work(*args)

    def flush(self) -> None:
        """Write what is queued."""
        with self._flushing:
            while self.queued:
                self.queued.popleft()()


IN_MEMORY = Recorder(blocking=False)
"""It never queues, so that all runs can share it."""
