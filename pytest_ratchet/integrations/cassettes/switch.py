"""Where vcrpy hands over the HTTP requests of every thread."""

import re
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any
from unittest import mock

from vcr.cassette import Cassette
from vcr.patch import force_reset, patch_cassette

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.harness import pools
from pytest_ratchet.integrations.cassettes import wire
from pytest_ratchet.integrations.cassettes.tapes import Player, Recorder
from pytest_ratchet.trace.canonical import Json

# Behind these is the application under test, which has to run.
_IN_PROCESS = (
    ("ASGITransport", "handle_async_request"),
    ("WSGITransport", "handle_request"),
    ("MockTransport", "handle_request"),
    ("MockTransport", "handle_async_request"),
)
# Frameworks upload their traces on a timer, so no two executions send the same.
_TRACE_UPLOAD = re.compile(r"/v1/traces(?:/ingest)?$|/runs/(?:batch|multipart)$")
# These go on to serve other tests, so it is their work that can be late.
_POOL_THREAD = re.compile("ThreadPoolExecutor|asyncio_|AnyIO|Trio|ratchet")


class _Void:
    """Answers for what was only ever set up in a replay, and so has nothing to clean up."""

    def answer(self, sent: Any) -> Json:
        headers = {"content-type": "application/json"}
        return wire.played({"status": 200, "headers": headers, "json": {}})


class _Switch(Cassette):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("")
        self._tape: Recorder | Player | _Void | None = None
        self._late: set[threading.Thread | pools.Work] = set()
        self._patches, self._bypass = ExitStack(), ExitStack()

    @contextmanager
    def to(self, tape: Recorder | Player | _Void) -> Iterator[None]:
        """Give every request to *tape*. Work that outlives this gets no connection after it."""
        pools.watch()
        self._bypass.close()
        if not self._late:
            self._patch()
        self._tape, before = tape, _going_on()
        try:
            yield
        finally:
            self._late, self._tape = _going_on() - (before - self._late), None
            if self._late:
                self._bypass.enter_context(force_reset())
            else:
                self._patches.close()

    @contextmanager
    def aside(self, *, live: bool) -> Iterator[None]:
        """Keep requests off any cassette: they are *live*, or are answered with ``{}``."""
        tape, other = self._tape, None if live else _Void()
        if tape:
            with mock.patch.object(self, "_tape", other):
                yield
        else:
            with self.to(other) if other else nullcontext():
                yield

    def _patch(self) -> None:
        libraries = filter(None, map(sys.modules.get, ("httpx", "httpx2")))
        kept = [
            mock.patch.object(transport, method, vars(transport)[method])
            for library in libraries
            for name, method in _IN_PROCESS
            for transport in [getattr(library, name)]
        ]
        for patch in (patch_cassette(self), *kept):
            self._patches.enter_context(patch)

    def _try_play_response(self, request: Any) -> Json | None:
        __tracebackhide__ = True
        if (tape := self._tape) is None:
            if self._late & {threading.current_thread(), pools.current_work()}:
                raise RatchetError("a thread of a test with a cassette sent a request after it")
            return None
        if _TRACE_UPLOAD.search(request.path):
            return wire.played({"status": 200, "headers": {}})
        return tape.answer(request)

    def _append_filtered_request(self, request: Any, response: Json) -> None:
        if isinstance(tape := self._tape, Recorder):
            tape.hear(request, response)

    def filter_request(self, request: Any) -> Any:
        """None tells vcrpy to leave a request alone."""
        return request if self._tape else None

    def can_play_response_for(self, request: Any) -> bool:
        """vcrpy opens no connection if this is true."""
        return isinstance(self._tape, Player | _Void)

    def find_requests_with_most_matches(self, request: Any) -> list[tuple[Any]]:
        """How vcrpy follows a redirect for aiohttp."""
        return [(request,)]


def _going_on() -> set[threading.Thread | pools.Work]:
    threads = (thread for thread in threading.enumerate() if not _POOL_THREAD.match(thread.name))
    return {*threads, *pools.unfinished}


switch = _Switch()
