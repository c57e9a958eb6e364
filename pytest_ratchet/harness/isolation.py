"""Running somebody else's code so that its failure is only a reason."""

import inspect
import os
import selectors
import signal
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.harness.arguments.problems import short
from pytest_ratchet.harness.threads import await_from_sync
from pytest_ratchet.trace.secrets import Redactor

_WORKED = b"+"
# Within what a pipe delivers in one piece.
_LONGEST_REASON = 500


def failure_of(work: Callable[..., object], *args: Any) -> str | None:
    """Why *work* failed, in words that hold no secret, or None if it did not."""
    try:
        work(*args)
    except (Exception, SystemExit) as error:
        named = not isinstance(error, RatchetError)
        text = f"{type(error).__name__}: {error}".removesuffix(": ") if named else str(error)
        return short(Redactor().text(text), _LONGEST_REASON)
    return None


def finished(result: Any) -> Any:
    """*result*, awaited if need be."""
    return await_from_sync(lambda: result) if inspect.isawaitable(result) else result


def failure_in_own_process(
    work: Callable[[], object], *, seconds: float, megabytes: int
) -> str | None:
    """Like :func:`failure_of`, in a forked process. A fork needs no pickle, and takes closures."""
    if not hasattr(os, "fork"):
        return "this platform cannot fork a process for it"
    reader, writer = os.pipe()
    with open(reader, "rb", 0) as pipe, selectors.DefaultSelector() as selector:
        try:
            with warnings.catch_warnings():
                # Python warns that a lock held by another thread may hang the child. We kill it.
                warnings.simplefilter("ignore", DeprecationWarning)
                child = os.fork()
            if child == 0:
                _be_child(work, megabytes, writer)
        finally:
            os.close(writer)
        try:
            selector.register(pipe, selectors.EVENT_READ)
            answer = pipe.read(16 * _LONGEST_REASON) if selector.select(seconds) else None
        finally:
            status = _end(child)
    if answer is None:
        return f"it took longer than {seconds:g} s"
    if answer == _WORKED:
        return None
    return answer.decode(errors="replace") or f"its process ended with status {status}"


def _be_child(work: Callable[[], object], megabytes: int, writer: int) -> NoReturn:
    def limited() -> None:
        os.setpgid(0, 0)
        _limit_memory(megabytes)
        try:
            work()
        except MemoryError:
            raise RatchetError(f"it needed more than {megabytes} MB") from None

    try:
        reason = failure_of(limited)
        os.write(writer, reason.encode() if reason else _WORKED)
    finally:
        os._exit(0)


def _limit_memory(megabytes: int) -> None:
    import resource

    import psutil

    limit = psutil.Process().memory_info().vms + megabytes * 2**20
    _, hard = resource.getrlimit(resource.RLIMIT_AS)
    limit = limit if hard == resource.RLIM_INFINITY else min(limit, hard)
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))


def _end(child: int) -> int | None:
    """Kill the child and whatever it started, and return its exit status."""
    for kill in (os.killpg, os.kill):
        with suppress(ProcessLookupError, PermissionError):
            kill(child, signal.SIGKILL)
    with suppress(ChildProcessError):  # the program ignores SIGCHLD
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return None
