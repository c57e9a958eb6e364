"""In a marked test, which threads were given their work together.

A test's tools answer at once, so a pool's calls would overlap only by chance, and its baseline
would be flaky. So what a thread hands out before it waits for any of it counts as parallel.
"""

import queue
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, _base
from functools import cache, wraps
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary, WeakSet

from pytest_ratchet.trace import capture

_Batch: TypeAlias = dict[tuple[object, int], int]
"""For work that was handed out together, the turn of each one's n-th call in each run."""

_WAITS = (
    (Future, "result"),
    (Future, "exception"),
    (_base._AcquireFutures, "__enter__"),  # in wait() and as_completed(), which are imported early
    (threading.Thread, "join"),
    (threading.Event, "wait"),
    (threading.Semaphore, "acquire"),
    (threading.Condition, "wait_for"),
    (queue.Queue, "get"),
)


class Work:
    """What a pool was asked to run, or what a thread was started for."""

    def __init__(self, *, pooled: bool) -> None:
        self.pooled = pooled
        if _here.batch is None:
            _here.batch = {}
        self._batch = _here.batch
        self._made = Counter[object]()

    def next_turn(self, numbers: Iterator[int]) -> int:
        """The turn of its next call, in the run whose turns come from *numbers*."""
        key = numbers, self._made[numbers]
        self._made[numbers] += 1
        if key not in self._batch:
            self._batch[key] = next(numbers)
        return self._batch[key]


class _Here(threading.local):
    batch: _Batch | None = None
    work: Work | None = None


_here = _Here()
_threads: WeakKeyDictionary[threading.Thread, Work] = WeakKeyDictionary()
unfinished: WeakSet[Work] = WeakSet()
"""What marked tests gave to pools, for as long as it is queued or running."""


def current_work() -> Work | None:
    """What this thread is doing, if it was handed out after :func:`watch`."""
    return _here.work or _threads.get(threading.current_thread())


def end_batch() -> None:
    """Whatever this thread hands out from now on comes after what it has handed out so far."""
    _here.batch = None


@cache
def watch() -> None:
    """Follow how marked tests hand work to threads.

    The wrappers stay, and are idle between tests: taking them off could undo another library's.
    """
    _wrap(ThreadPoolExecutor, "submit", _submit)
    _wrap(threading.Thread, "start", _start)
    for owner, name in _WAITS:
        _wrap(owner, name, _wait)


def _wrap(owner: type, name: str, wrapper: Callable[..., Any]) -> None:
    original = getattr(owner, name)

    @wraps(original)
    def method(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        return wrapper(original, *args, **kwargs) if capture.current else original(*args, **kwargs)

    setattr(owner, name, method)


def _submit(submit: Any, pool: Any, func: Any, /, *args: Any, **kwargs: Any) -> Any:
    unfinished.add(work := Work(pooled=True))

    def do() -> Any:
        __tracebackhide__ = True
        _here.work, _here.batch = work, None
        try:
            return func(*args, **kwargs)
        finally:
            _here.work = None
            unfinished.discard(work)

    return _handing_out(submit, pool, do)


def _start(start: Any, thread: threading.Thread) -> None:
    if type(thread) is threading.Thread:  # a subclass is most often a library's worker
        _threads[thread] = Work(pooled=False)
    _handing_out(start, thread)


def _handing_out(method: Any, *args: Any) -> Any:
    """What *method* waits for is a thread to take the work, and not the work itself."""
    batch = _here.batch
    try:
        return method(*args)
    finally:
        _here.batch = batch


def _wait(wait: Any, /, *args: Any, **kwargs: Any) -> Any:
    __tracebackhide__ = True
    end_batch()
    return wait(*args, **kwargs)
