"""The few things that a call waits for, each in a sync and an async way, and the two drivers.

The executor is a generator that yields these, so that it is written once for both.
"""

import contextvars
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar

from pytest_ratchet.harness import tickets
from pytest_ratchet.harness.context import inside
from pytest_ratchet.harness.threads import Job, await_from_sync

if TYPE_CHECKING:
    from pytest_ratchet.harness.call import Call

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


class Invoke:
    """A user's function, sync or async, run as part of a call and within a time limit."""

    __slots__ = ("_call", "_func", "_is_async", "_kwargs", "_timeout", "job")

    def __init__(
        self,
        call: "Call",
        func: Callable[..., Any],
        kwargs: dict[str, Any],
        is_async: bool = False,
        timeout: float | None = None,
    ) -> None:
        self._call, self._func, self._kwargs = call, func, kwargs
        self._is_async, self._timeout = is_async, timeout
        self.job: Job | None = None
        """The function's thread, which cannot be stopped and so can outlive the wait."""

    def block(self) -> Any:
        __tracebackhide__ = True
        if self._is_async:
            return await_from_sync(self.wait)
        call = self._call
        place, ticket = inside.set((call.run, call)), tickets.held.set(call.ticket)
        try:
            if self._timeout is None:
                value = self._func(**self._kwargs)
            else:
                job = self.job = Job(lambda: self._func(**self._kwargs))
                if not job.run_for(self._timeout):
                    raise self._late()
                value = job.result()
        finally:
            if self.job:
                self.job.abandon()
            tickets.held.reset(ticket)
            inside.reset(place)
        if hasattr(type(value), "__await__"):
            return Invoke(call, lambda: value, {}, True, self._timeout).block()
        return value

    async def wait(self) -> Any:
        __tracebackhide__ = True
        if self._timeout is None:
            return await self._awaited()
        import anyio

        with anyio.move_on_after(self._timeout):
            return await self._awaited()
        raise self._late()

    async def _awaited(self) -> Any:
        __tracebackhide__ = True
        call = self._call
        place, ticket = inside.set((call.run, call)), tickets.held.set(call.ticket)
        try:
            if self._is_async:
                return await self._func(**self._kwargs)
            job = self.job = Job(lambda: self._func(**self._kwargs))
            await _in_thread(job)
            value = job.result()
            return await value if hasattr(type(value), "__await__") else value
        finally:
            if self.job:
                self.job.abandon()
            tickets.held.reset(ticket)
            inside.reset(place)

    def _late(self) -> TimeoutError:
        return TimeoutError(f"no answer within {self._timeout:g} s")


class Commit:
    """Work on a store. Cancellation waits for it, so that the run knows what its journal holds."""

    __slots__ = ("block",)

    def __init__(self, work: Callable[[], Any]) -> None:
        self.block = work

    async def wait(self) -> Any:
        import anyio

        job, cancelled = Job(self.block), None
        while not job.done:
            try:
                with anyio.CancelScope(shield=True):
                    await _in_thread(job)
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
            for started in self._start():
                pool.submit(contextvars.copy_context().run, self._finish, *started)
            pool.shutdown()
        finally:
            pool.shutdown(cancel_futures=True)
            self._close()
        return self._outcome()

    async def wait(self) -> list[Any]:
        import anyio

        try:
            async with anyio.create_task_group() as group:
                for started in self._start():
                    group.start_soon(self._afinish, *started)
        finally:
            self._close()
        return self._outcome()

    def _start(self) -> list[tuple[int, Wait]]:
        started = []
        for index, life in enumerate(self._lives):
            try:
                started.append((index, next(life)))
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
        import anyio

        try:
            self._results[index] = await adrive(self._lives[index], wait)
        except anyio.get_cancelled_exc_class():
            raise
        except BaseException as error:
            self._errors[index] = error

    def _close(self) -> None:
        for life in self._lives:
            life.close()

    def _outcome(self) -> list[Any]:
        if self._errors:
            first = min(self._errors, key=lambda i: (isinstance(self._errors[i], Exception), i))
            raise self._errors[first]
        return self._results


async def _in_thread(job: Job) -> None:
    import anyio.to_thread

    # Under the shared limit, slow tools would hold up commits and use up each other's time.
    limiter = anyio.CapacityLimiter(1)
    await anyio.to_thread.run_sync(job.run, abandon_on_cancel=True, limiter=limiter)
