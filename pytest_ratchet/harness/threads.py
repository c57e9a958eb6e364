"""Work that is done in another thread, or on another thread's event loop."""

import contextvars
import os
import sys
import threading
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import asyncio

_background: dict[int, "asyncio.AbstractEventLoop"] = {}


class Job:
    """Work that runs at most once, in the context that it was made in, and keeps its outcome."""

    def __init__(self, work: Callable[[], Any]) -> None:
        self.done = False
        self._work = work
        self._context = contextvars.copy_context()
        self._lock = threading.Lock()
        self._value: Any = None
        self._error: BaseException | None = None

    def run(self) -> None:
        """Do the work, or wait for the thread that is doing it."""
        __tracebackhide__ = True
        with self._lock:
            if not self.done:
                try:
                    self._value = self._context.run(self._work)
                except BaseException as error:
                    self._error = error
                self.done = True

    def run_for(self, seconds: float | None) -> bool:
        """Run in a thread that cannot keep the process alive. False if time ran out first."""
        thread = threading.Thread(target=self.run, name="ratchet-tool", daemon=True)
        thread.start()
        thread.join(seconds)
        return self.done

    def abandon(self) -> None:
        """Make sure that work which has not started never does."""
        if self._lock.acquire(blocking=False):
            self.done = True
            self._lock.release()

    def result(self) -> Any:
        """Return what the work returned, or raise what it raised."""
        __tracebackhide__ = True
        if self._error is not None:
            raise self._error
        return self._value


async def in_thread(job: Job) -> None:
    """Run a job without blocking the event loop. Cancelling the wait does not stop the job."""
    import anyio.to_thread

    # Under the shared limit, slow tools would hold up commits and use up each other's time.
    limiter = anyio.CapacityLimiter(1)
    await anyio.to_thread.run_sync(job.run, abandon_on_cancel=True, limiter=limiter)


def on_event_loop() -> bool:
    """Whether blocking this thread would block asyncio or trio."""
    asyncio, trio = sys.modules.get("asyncio"), sys.modules.get("trio")
    return bool(asyncio and asyncio._get_running_loop()) or bool(
        trio and trio.lowlevel.in_trio_task()
    )


def await_from_sync(work: Callable[[], Awaitable[Any]]) -> Any:
    """Await *work* for a caller that cannot.

    One loop serves the whole process, because a tool's connection pool dies with its first loop.
    """
    import asyncio

    async def outcome() -> tuple[Any, BaseException | None]:
        try:
            return await work(), None
        except BaseException as error:  # KeyboardInterrupt would stop the loop for everyone
            return None, error

    loop = _background_loop()
    if asyncio._get_running_loop() is loop:  # it cannot wait for itself
        job = Job(lambda: asyncio.run(outcome()))
        job.run_for(None)
        value, error = job.result()
    else:
        future = asyncio.run_coroutine_threadsafe(outcome(), loop)
        try:
            value, error = future.result()
        finally:
            future.cancel()
    if error is not None:
        raise error
    return value


def _background_loop() -> "asyncio.AbstractEventLoop":
    import asyncio

    pid = os.getpid()  # a forked child inherits the loop, and not its thread
    if pid not in _background:
        loop = asyncio.new_event_loop()
        if _background.setdefault(pid, loop) is loop:
            threading.Thread(target=loop.run_forever, name="ratchet-loop", daemon=True).start()
        else:
            loop.close()
    return _background[pid]
