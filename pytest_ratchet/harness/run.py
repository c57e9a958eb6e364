"""A run: what an agent calls its tools through."""

import threading
import time
from collections.abc import Coroutine, Iterable, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.harness import pools, turns, writes
from pytest_ratchet.harness.call import Call
from pytest_ratchet.harness.context import inside
from pytest_ratchet.harness.executor import life
from pytest_ratchet.harness.lifetime import Lifetime
from pytest_ratchet.harness.progress import kept
from pytest_ratchet.harness.waits import Life, Parallel, Pause, adrive, drive
from pytest_ratchet.trace import Step, Usage, capture

Request: TypeAlias = Sequence[Any]
"""``(name, arguments)`` or ``(name, arguments, call_id)``."""

# For threads that may take their work from a queue, where nobody sees it being handed out.
_TIME_TO_OVERLAP = 0.01


class Run(Lifetime):
    """One live execution of an agent. Open it with ``with`` or ``async with``.

    Any number of threads and tasks may call through it at once.
    """

    def call(self, name: str, arguments: Any = None, call_id: str | None = None) -> Step:
        """Call a tool with the model's raw text, or a dict. A mistake is a step that is not ok."""
        __tracebackhide__ = True
        if capture.current:
            call = self._call_in_test(name, arguments, call_id)
        else:
            call = Call(self, name, arguments, call_id)
        rest = life(call, True)
        if wait := next(rest, None):  # most calls never wait, and so need no driver
            drive(rest, wait)
        return call.step  # type: ignore[return-value]

    def acall(
        self, name: str, arguments: Any = None, call_id: str | None = None
    ) -> Coroutine[Any, Any, Step]:
        """:meth:`call`, to await. Calls that are made before any is awaited share a turn."""
        call = Call(self, name, arguments, call_id)
        call.thread = threading.get_ident()
        # In a test, tasks that start together must overlap even if no tool ever waits.
        return adrive(life(call), Pause(0) if capture.current else None)

    def call_many(self, calls: Iterable[Request]) -> list[Step]:
        """Make one parallel turn of ``(name, arguments[, call_id])``. Its steps come in order."""
        __tracebackhide__ = True
        return drive(self._many(calls, None))

    async def acall_many(self, calls: Iterable[Request]) -> list[Step]:
        """:meth:`call_many`, to await."""
        __tracebackhide__ = True
        return await adrive(self._many(calls, threading.get_ident()))

    def respond(self, response: Any) -> list[turns.Message]:
        """Make the calls in a model's response, and return the messages for the next request."""
        __tracebackhide__ = True
        return drive(self._respond(response, None))

    async def arespond(self, response: Any) -> list[turns.Message]:
        """:meth:`respond`, to await."""
        __tracebackhide__ = True
        return await adrive(self._respond(response, threading.get_ident()))

    def expect(self, call_ids: Iterable[str | None]) -> None:
        """Declare that the next calls with these ids are one parallel turn, however they run."""
        self.check_open()
        ids = [call_id or "" for call_id in call_ids]
        run, caller, _ = inside.get()
        with self.lock:
            if run is self and caller and caller in caller.overlap.running:
                caller.inner_overlap().declare(ids)
                return
            turn = self.overlap.declare(ids)
        if len(ids) > 1:
            self.recorder.record(self.journal.append, "turn", {"number": turn, "size": len(ids)})

    def note(self, text: str) -> None:
        """Record a later user message. It starts a new user turn."""
        self.check_entered()
        if not isinstance(text, str):
            raise RatchetError(f"A note is text, not {type(text).__name__}.")
        self.take_note(text)

    def spend(self, tokens: int | None = 0, cost: float | None = 0.0) -> None:
        """Add to the model's usage. None, which providers give for "not known", adds nothing."""
        self.check_entered()
        tokens, cost = int(_amount("tokens", tokens)), _amount("cost", cost)
        self.recorder.record(self.journal.spend, tokens, cost)
        with self.lock:
            self.usage = Usage(self.usage.tokens + tokens, self.usage.cost + cost)
            self.checker.usage = self.usage

    def finish(self, output: Any = None, passed: bool | None = None) -> None:
        """Record the run's output, and its label if that is known.

        A declared constraint can refuse it with ``ConstraintViolated``, which leaves the run open.
        """
        __tracebackhide__ = True
        self.check_entered()
        output = kept(output, "The output")
        passed = None if passed is None else bool(passed)
        with self.lock:
            self.checker.finish(output, stage=self.stage)
        self.recorder.record(self.journal.finish, output, passed)
        self.output, self.passed, self.finished = output, passed, True

    def narrow(self, scopes: Iterable[str]) -> None:
        """Keep only these of the ticket's scopes, for good."""
        self.check_entered()
        self.ticket.narrow(self.less_dropped(scopes) if self.replaying else scopes)

    def _call_in_test(self, name: str, raw: Any, call_id: Any) -> Call:
        """A call whose turn does not depend on how threads happen to be scheduled."""
        pools.end_batch()
        run, caller, _ = inside.get()
        with self.lock:
            self.check_entered()
            is_placed = self.overlap.expects(call_id) or (caller is not None and run is self)
            if is_placed or threading.get_ident() == self.opener:
                return Call(self, name, raw, call_id)
            turn = None
            if work := pools.current_work():
                self.overlap.parallel.add(turn := work.next_turn(self.overlap.numbers))
            call = Call(self, name, raw, call_id, turn=turn)
        if not (work and work.pooled):
            self.overlap.running.add(call)
            time.sleep(_TIME_TO_OVERLAP)
        return call

    def _many(self, requests: Iterable[Request], thread: int | None) -> Life[list[Step]]:
        __tracebackhide__ = True
        asked = [_checked(request) for request in requests]
        if not asked:
            return []
        self.expect(call_id for _, _, call_id in asked)
        calls = [Call(self, *request) for request in asked]
        for call in calls:
            call.thread = thread
        if len(calls) == 1:
            return [(yield from life(calls[0]))]
        try:
            steps: list[Step] = yield Parallel([life(call) for call in calls])
        except BaseException:
            for call in calls:
                writes.keep_undelivered(call)
            raise
        return steps

    def _respond(self, response: Any, thread: int | None) -> Life[list[turns.Message]]:
        __tracebackhide__ = True
        turn = turns.Turn(response)
        if turn.tokens:
            self.spend(turn.tokens)
        return turn.messages((yield from self._many(turn.calls, thread)))


def _amount(name: str, given: Any) -> float:
    if given is None:
        return 0.0
    if isinstance(given, (int, float, Decimal, Real)) and 0 <= float(given) < 1e18:
        return float(given)
    raise RatchetError(f"Usage is finite and not negative, unlike {name}={given!r}.")


def _checked(request: Request) -> tuple[str, Any, str | None]:
    if not isinstance(request, tuple | list) or len(request) not in (2, 3):
        raise RatchetError(
            "Each call of a turn is (name, arguments) or (name, arguments, call_id)."
        )
    call_id = request[2] if len(request) == 3 else None
    return request[0], request[1], None if call_id is None else str(call_id)
