"""From an exception to a failure. Libraries are known by name, so none is imported."""

import dataclasses
import datetime as dt
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

from pytest_ratchet.harness.errors import ToolError, checked_category
from pytest_ratchet.harness.failures import Failure, words_of
from pytest_ratchet.harness.tickets import TicketError
from pytest_ratchet.trace import Category

Classifier: TypeAlias = Callable[[Exception], Failure | Category | str | None]
"""Says what an exception means, or returns None to leave it to the next classifier."""

_STATUSES = {
    400: Category.INVALID_PARAMS,
    401: Category.PERMISSION_DENIED,
    403: Category.PERMISSION_DENIED,
    408: Category.TIMEOUT,
    409: Category.STATE_CONFLICT,
    412: Category.STATE_CONFLICT,
    422: Category.INVALID_PARAMS,
    429: Category.RATE_LIMIT,
}
_HTTPX = ("httpx", "httpx2", "httpcore", "httpcore2")


def _of(packages: Sequence[str], *classes: str) -> set[str]:
    return {f"{package}.{name}" for package in packages for name in classes}


_NEVER_SENT = {
    *("builtins.ConnectionRefusedError", "socket.gaierror", "requests.ConnectTimeout"),
    *("urllib3.ConnectTimeoutError", "aiohttp.ClientConnectorError"),
    *_of(_HTTPX, "ConnectError", "ConnectTimeout", "PoolTimeout"),
}
_LOST = {
    *_of(["builtins"], "TimeoutError", "ConnectionError"),
    *_of(_HTTPX, "TimeoutException", "NetworkError", "RemoteProtocolError", "ProxyError"),
    *_of(["requests"], "Timeout", "ConnectionError", "ChunkedEncodingError"),
    *_of(["urllib3"], "TimeoutError", "ProtocolError"),
    *_of(["openai", "anthropic"], "APIConnectionError"),
    *_of(["aiohttp"], "ClientConnectionError", "ClientPayloadError"),
    "http.IncompleteRead",
}
_STALE = _of(["pytest_ratchet"], "AnchorMismatch", "StaleState")
_TRANSIENT = (Category.TIMEOUT, Category.RATE_LIMIT)
_LONGEST_CHAIN = 12


def classify(error: Exception, classifiers: Sequence[Classifier] = ()) -> Failure:
    """What *error* means: by the user's classifiers, else by its type, status or cause."""
    failure = _built_in(error)
    for classifier in classifiers:
        if (found := classifier(error)) is not None:
            if not isinstance(found, Failure):
                found = dataclasses.replace(failure, category=checked_category(found))
            failure = found
            break
    return dataclasses.replace(
        failure,
        message=failure.message or words_of(error),
        transient=failure.transient or failure.category in _TRANSIENT,
    )


def _built_in(error: Exception) -> Failure:
    if isinstance(error, ToolError):
        return Failure(
            error.category,
            str(error),
            # A ticket's refusal is not the tool's own: it can come halfway through the work.
            no_effect=error.category is not Category.IN_DOUBT
            and not isinstance(error, TicketError),
            retry_after=error.retry_after,
            fields=error.fields,
        )
    if isinstance(error, AssertionError):
        return Failure(Category.UNKNOWN)
    if isinstance(error, ExceptionGroup) and len(error.exceptions) == 1:
        # The group's other tasks may have had their effects.
        return dataclasses.replace(_built_in(error.exceptions[0]), no_effect=False)
    lost = False
    for cause in _causes(error):
        kinds = _kinds(cause)
        if not lost and (failure := _from_status(cause)):
            return failure
        if not kinds.isdisjoint(_NEVER_SENT):
            return Failure(Category.TIMEOUT, no_effect=True)
        if not kinds.isdisjoint(_STALE):
            return Failure(Category.STATE_CONFLICT)
        # A library's "connection error" may wrap a refused connection. A bare timeout may not.
        lost = lost or not kinds.isdisjoint(_LOST)
        if isinstance(cause, TimeoutError):
            break
    return Failure(Category.TIMEOUT if lost else Category.UNKNOWN)


def _kinds(error: BaseException) -> set[str]:
    return {f"{kind.__module__.partition('.')[0]}.{kind.__name__}" for kind in type(error).__mro__}


def _causes(error: Any) -> Iterator[BaseException]:
    # Never __context__: a handler that caught a refusal may have gone on to have an effect.
    for _ in range(_LONGEST_CHAIN):
        yield error
        inner = error.__cause__
        if inner is None and type(error).__module__.startswith(("requests", "urllib")):
            inner = getattr(error, "reason", None) or next(iter(error.args), None)
        if not isinstance(error := inner, Exception):
            return


def _from_status(error: BaseException) -> Failure | None:
    response = getattr(error, "response", None)
    places = (error, "status_code"), (response, "status_code"), (error, "status")
    statuses = (getattr(holder, name, None) for holder, name in places)
    status = next((s for s in statuses if isinstance(s, int) and 400 <= s < 600), None)
    if status is None:
        return None
    headers = getattr(error if response is None else response, "headers", None)
    # After a 301, 302 or 303, the refusal is of a later GET, and the write itself was served.
    served = any(r.status_code < 307 for r in getattr(response, "history", None) or ())
    return Failure(
        _STATUSES.get(status, Category.TOOL_INTERNAL),
        f"HTTP {status:d}. {words_of(error)}",
        no_effect=status < 500 and not served,
        retry_after=_retry_after(headers),
        transient=status >= 500,
    )


def _retry_after(headers: Any) -> float | None:
    from email.utils import parsedate_to_datetime

    values = {str(name).lower(): str(value) for name, value in getattr(headers, "items", list)()}
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            seconds = float(values[name]) * unit
            return None if math.isnan(seconds) else max(seconds, 0)
    with suppress(KeyError, ValueError):
        moment = parsedate_to_datetime(values["retry-after"])
        moment = moment if moment.tzinfo else moment.replace(tzinfo=dt.UTC)
        return max((moment - dt.datetime.now(dt.UTC)).total_seconds(), 0)
    return None
