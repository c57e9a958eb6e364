"""The few things that a call waits for, each in a sync and an async way, and the two drivers.

The executor is a generator that yields these, so that it is written once for both.
"""

import contextvars
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Protocol, TypeAlias, TypeVar

from pytest_ratchet.harness.threads import Job, in_thread

T = TypeVar("T")
_MOST_THREADS = 64


class Wait(Protocol):
    """Something to wait for. Its result is sent into the generator, or its error thrown in."""

    def block(self) -> Any:
        """Wait in this thread."""

    async def wait(self) -> Any:
        """Wait without blocking the event loop."""


Life: TypeAlias = Generator[Wait, Any, T]


def drive(life: Life[T], wait: Wait | None = None) -> T:
    """Run *life* to its end in this thread. *wait* is what it has already yielded."""
    __tracebackhide__ = True
    while True:
        resume: Callable[[Any], Wait] = life.send
        try:
            value = wait and wait.block()
        except BaseException as error:
            resume, value = life.throw, error
        try:
            wait = resume(value)
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]


async def adrive(life: Life[T], wait: Wait | None = None) -> T:
    """:func:`drive`, on the running event loop."""
    __tracebackhide__ = True
    while True:
        resume: Callable[[Any], Wait] = life.send
        try:
            value = wait and await wait.wait()
        except BaseException as error:
            resume, value = life.throw, error
        try:
            wait = resume(value)
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]


class Commit:
    """Work on a store. Cancellation waits for it, so that the run knows what its journal holds."""

    def __init__(self, work: Callable[[], Any], blocking: bool = True) -> None:
        self._work, self._blocking = work, blocking

    def block(self) -> Any:
        return self._work()

    async def wait(self) -> Any:
        if not self._blocking:
            return self._work()
        import anyio

        job, cancelled = Job(self._work), None
        while not job.done:
            try:
                with anyio.CancelScope(shield=True):
                    await in_thread(job)
            except anyio.get_cancelled_exc_class() as error:  # asyncio's own ignores the shield
                cancelled = error
        if cancelled is not None:
            raise cancelled
        return job.result()


class Pause:
    """Some seconds. Even none lets an event loop's other tasks run."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds

    def block(self) -> None:
        if self._seconds:
            time.sleep(self._seconds)

    async def wait(self) -> None:
        import anyio

        await anyio.sleep(self._seconds)


class Parallel:
    """Lives that start in order, up to their first wait, and then go on side by side.

    The first error is raised when all have ended, so that it cuts off no other's write.
    """

    def __init__(self, lives: Sequence[Life[Any]]) -> None:
        self._lives = lives
        self._results: list[Any] = [None] * len(lives)
        self._errors: dict[int, BaseException] = {}

    def block(self) -> list[Any]:
        pool = ThreadPoolExecutor(_MOST_THREADS, "ratchet-call")
        try:
            for context, index, wait in self._start():
                pool.submit(context.run, partial(self._finish, index, wait))
            pool.shutdown()
        finally:
            pool.shutdown(cancel_futures=True)
            self._close()
        return self._outcome()

    async def wait(self) -> list[Any]:
        import anyio

        try:
            async with anyio.create_task_group() as group:
                for context, index, wait in self._start():
                    context.run(partial(group.start_soon, self._afinish, index, wait))
        finally:
            self._close()
        return self._outcome()

    def _start(self) -> list[tuple[contextvars.Context, int, Wait]]:
        started = []
        for index, life in enumerate(self._lives):
            context = contextvars.copy_context()  # what a sink sets must not reach a sibling
            try:
                started.append((context, index, context.run(life.__next__)))
            except StopIteration as end:
                self._results[index] = end.value
            except Exception as error:
                self._errors[index] = error
        return started

    def _finish(self, index: int, wait: Wait) -> None:
        try:
            self._results[index] = drive(self._lives[index], wait)
        except BaseException as error:
            self._errors[index] = error

    async def _afinish(self, index: int, wait: Wait) -> None:
        try:
            self._results[index] = await adrive(self._lives[index], wait)
        except BaseException as error:  # the group still raises a cancellation of its own scope
            self._errors[index] = error

    def _close(self) -> None:
        for life in self._lives:
            life.close()

    def _outcome(self) -> list[Any]:
        if self._errors:
            first = min(self._errors, key=lambda i: (isinstance(self._errors[i], Exception), i))
            raise self._errors[first]
        return self._results
