"""Recording one execution of a test, and replaying it."""

import os
import re
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn

from pytest_ratchet.baseline.masks.evidence import Evidence
from pytest_ratchet.baseline.observation import Observation
from pytest_ratchet.baseline.settings import Mask
from pytest_ratchet.errors import RatchetError
from pytest_ratchet.integrations.cassettes import wire
from pytest_ratchet.integrations.cassettes.file import Cassette
from pytest_ratchet.integrations.cassettes.masking import Masking
from pytest_ratchet.integrations.cassettes.matching import Comparison, described
from pytest_ratchet.integrations.cassettes.placeholders import Values, can_be_followed, filled
from pytest_ratchet.integrations.cassettes.varying import Varying
from pytest_ratchet.trace.canonical import Json
from pytest_ratchet.trace.secrets import Redactor, environment_secrets
from pytest_ratchet.trace.text import printable

_SHORTEST_SECRET = 8
_NO_ANSWER = {401, 402, 403, 408, 409, 429, *range(500, 600)}


class Circumstances(NamedTuple):
    """What a test gives to mask by."""

    masks: Sequence[Mask]
    observe: Callable[[], Observation]

    def masking(self, credentials: Iterable[str], requests: Iterable[Json] = ()) -> Masking:
        """A masking that knows the secrets of the test so far, and those in *requests*."""
        seen = self.observe()
        known = (text for text in credentials if len(text) >= _SHORTEST_SECRET)
        redactor = seen._replace(secrets=[*seen.secrets, *known]).redactor()
        evidence = Evidence(seen.started, seen.ended, seen.temp)
        for request in requests:  # a secret may be quoted before the field that gives it away
            Masking((), redactor, evidence).request(request)
        return Masking(self.masks, redactor, evidence)


class Heard(NamedTuple):
    """An exchange with its secrets still in it."""

    request: Json
    response: Json
    credentials: list[str]
    environment: set[str]
    """The secrets that were in the environment then. A test may set one only for a while."""


class Recorder:
    """Lets requests through, and keeps them in memory.

    *problems* has a line for each request to a model, for as long as that has no answer.
    """

    def __init__(self, test: Circumstances, problems: list[str]) -> None:
        self.heard: list[Heard] = []
        self._test, self._problems = test, problems
        self._waiting: dict[str, str] = {}
        self._lock = threading.Lock()

    @property
    def is_whole(self) -> bool:
        """Whether every request to a model got its answer."""
        return not self._waiting

    def answer(self, sent: Any) -> None:
        """Leave a request to its server."""
        if _is_to_a_model(request := wire.request_of(sent)):
            self._wait(request, "it got no answer")

    def hear(self, sent: Any, received: Json) -> None:
        """Keep an exchange. A failure that the client retries is no part of the recording."""
        request, status = wire.request_of(sent), received["status"]["code"]
        try:
            if status in _NO_ANSWER and _is_to_a_model(request):
                raise RatchetError(f"its status was {status}")
            response = wire.response_of(received)
        except RatchetError as error:
            self._wait(request, str(error))
            return
        secrets = [
            *wire.credentials(sent.headers, sent.uri),
            *wire.credentials(received["headers"]),
        ]
        self.heard.append(Heard(request, response, secrets, set(environment_secrets())))
        self._wait(request, "")

    def cassette(self) -> Cassette:
        """What was heard, fit to be stored."""
        credentials = [text for each in self.heard for text in each.credentials]
        secrets = set(credentials).union(*(each.environment for each in self.heard))
        masking = self._test.masking(secrets, (each.request for each in self.heard))
        learner = Masking((), masking.redactor, masking.evidence)
        for each in self.heard:
            learner.response(each.response)
        exchanges = [
            {"request": masking.request(request), "response": masking.response(response)}
            for request, response, *_ in self.heard
        ]
        used = {*credentials, *map(str, masking.values.values())} & set(environment_secrets())
        variables = (name for name, text in os.environ.items() if text in used)
        return Cassette(exchanges, sorted(filter(str.isidentifier, variables)))

    def _wait(self, request: Json, reason: str) -> None:
        key = str(request)
        with self._lock:
            with suppress(KeyError):
                self._problems.remove(self._waiting.pop(key))
            if reason:
                line = f"Nothing was recorded, as {_title(request)} failed: {reason}."
                self._problems.append(self._waiting.setdefault(key, line))


class Player:
    """Answers requests from a cassette, and gives one that it cannot answer to *refuse*.

    It adds to *fresh* the ids that vary from run to run. With *learn*, it is the second run of a
    recording, in which it finds out which those are, and puts placeholders into the cassette.
    """

    def __init__(
        self,
        cassette: Cassette,
        test: Circumstances,
        refuse: Callable[[str], NoReturn],
        *,
        fresh: set[str],
        learn: bool = False,
    ) -> None:
        self._exchanges, self._test, self._refuse = cassette.exchanges, test, refuse
        self._fresh = fresh
        self._varying = Varying(cassette.exchanges, fresh) if learn else None
        self._left = list(range(len(cassette.exchanges)))
        self._values: Values = {}
        self._lock = threading.Lock()

    def answer(self, sent: Any) -> Json:
        """The first unused answer to a request, with the present values of what it quotes."""
        __tracebackhide__ = True
        request, credentials = wire.request_of(sent), [*wire.credentials(sent.headers, sent.uri)]
        with self._lock:
            masking = self._test.masking(credentials)
            asked = masking.request(request)
            response = self._take(asked, masking.values)
            if response is None and self._varying:
                self._varying.learn(self._left, asked, masking.values)
                response = self._take(asked, masking.values)
            if response is None:
                masking = self._test.masking(credentials, [request])
                self._refuse(self._miss(masking.request(request), masking))
        return wire.played(response)

    def _take(self, asked: Json, values: Values) -> Json | None:
        for index in self._left:
            comparison = Comparison(self._exchanges[index]["request"], asked, values)
            if next(comparison.differences, None) is None:
                self._left.remove(index)
                self._values |= comparison.values
                varying = (v for name, v in comparison.values.items() if name.startswith("<varies"))
                self._fresh.update(filter(can_be_followed, varying))
                return filled(self._exchanges[index]["response"], self._values)
        return None

    def _miss(self, asked: Json, masking: Masking) -> str:
        requests = [each["request"] for each in self._exchanges]
        found = [list(Comparison(each, asked, masking.values).differences) for each in requests]
        if [] in found:
            return f"answers {_title(asked)} {found.count([])} time(s), and it was sent once more."
        if not self._left:
            return f"has {len(requests)} request(s), and {_title(asked)} is a further one."
        nearest = min((found[index] for index in self._left), key=len)
        diff = masking.redactor.text(described(nearest))
        return f"is stale. {_title(asked)} is not as it was recorded (- then, + now):\n{diff}"


def _is_to_a_model(request: Json) -> bool:
    body = request.get("body")
    return (isinstance(body, dict) and "model" in body) or bool(
        re.search("/(?:models?|deployments)/", request["path"])
    )


def _title(request: Json) -> str:
    return printable(Redactor().text(f"{request['method']} {request['path']}"))
