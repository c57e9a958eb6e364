"""Running a user's function, sync or async, as part of a call and within a time limit."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from pytest_ratchet.harness.context import inside
from pytest_ratchet.harness.threads import Job, await_from_sync, in_thread

if TYPE_CHECKING:
    from pytest_ratchet.harness.call import Call

_NEVER_AWAITED = frozenset([dict, list, str, int, float, bool, type(None)])


def invoke_here(call: "Call", func: Callable[..., Any], kwargs: dict[str, Any]) -> Any:
    """Run a sync function in this thread. If it hands back an awaitable after all, await that."""
    __tracebackhide__ = True
    place = inside.set((call.run, call, call.ticket))
    try:
        value = func(**kwargs)
        if type(value) in _NEVER_AWAITED or not hasattr(type(value), "__await__"):
            return value
        return await_from_sync(lambda: value)
    finally:
        inside.reset(place)


class Invoke:
    """The wait for a function."""

    __slots__ = ("_call", "_func", "_is_async", "_kwargs", "_timeout", "job")

    def __init__(
        self,
        call: "Call",
        func: Callable[..., Any],
        kwargs: dict[str, Any],
        is_async: bool = False,
        timeout: float | None = None,
    ) -> None:
        self._call = call
        self._func = func
        self._kwargs = kwargs
        self._is_async = is_async
        self._timeout = timeout
        self.job: Job | None = None
        """A sync function's thread, which cannot be stopped and so can outlive the wait."""

    def block(self) -> Any:
        __tracebackhide__ = True
        if self._is_async:
            return await_from_sync(self.wait)
        if self._timeout is None:
            return invoke_here(self._call, self._func, self._kwargs)
        job = self.job = Job(partial(invoke_here, self._call, self._func, self._kwargs))
        try:
            if not job.run_for(self._timeout):
                raise self._late()
        finally:
            job.abandon()
        return job.result()

    async def wait(self) -> Any:
        __tracebackhide__ = True
        call = self._call
        place = inside.set((call.run, call, call.ticket))
        try:
            if self._is_async and self._timeout is None:
                return await self._func(**self._kwargs)
            import anyio

            with anyio.move_on_after(self._timeout):
                return await (self._func(**self._kwargs) if self._is_async else self._in_thread())
            raise self._late()
        finally:
            inside.reset(place)

    async def _in_thread(self) -> Any:
        __tracebackhide__ = True
        job = self.job = Job(partial(self._func, **self._kwargs))
        try:
            await in_thread(job)
        finally:
            job.abandon()
        value = job.result()
        return await value if hasattr(type(value), "__await__") else value

    def _late(self) -> TimeoutError:
        return TimeoutError(f"no answer within {self._timeout:g} s")
