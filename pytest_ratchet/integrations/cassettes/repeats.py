"""Each request to a model repeats the one before. A cassette stores only what it adds."""

import json
from collections.abc import Iterator
from itertools import takewhile

from pytest_ratchet.trace.canonical import Json

_SHORTEST = 100


def folded(exchanges: list[Json]) -> Iterator[Json]:
    """The exchanges, with ``repeats`` in place of what a body shares with the one before.

    For a field it is true if the whole value is the same, or else the number of items that are.
    """
    before: Json = {}
    for exchange in exchanges:
        request = exchange["request"]
        body = _fields(request)
        repeats = {
            key: n for key in body if key in before and (n := _shared(before[key], body[key]))
        }
        if repeats:
            rest = {
                key: value[repeats[key] :] if key in repeats else value
                for key, value in body.items()
                if repeats.get(key) is not True
            }
            head = {key: value for key, value in request.items() if key != "body"}
            request = head | {"repeats": repeats, "body": rest}
        yield exchange | {"request": request}
        before = body


def unfolded(exchanges: list[Json]) -> Iterator[Json]:
    """The inverse of :func:`folded`. Raises ``LookupError`` for what is not there to repeat."""
    before: Json = {}
    for index, exchange in enumerate(exchanges):
        request = dict(exchange["request"])
        body = dict(_fields(request))
        for key, count in request.pop("repeats", {}).items():
            match before.get(key), body.get(key):
                case _ if count is True and key in before:
                    body[key] = before[key]
                case list(old), list(new) if count <= len(old):
                    body[key] = old[:count] + new
                case _:
                    raise LookupError(f"exchanges.{index} repeats {key}, which is not there")
            request["body"] = body
        yield exchange | {"request": request}
        before = body


def _fields(request: Json) -> Json:
    return body if isinstance(body := request.get("body"), dict) else {}


def _shared(old: Json, new: Json) -> int:
    # As text, since 1 == 1.0 == True.
    if (text := json.dumps(old)) == json.dumps(new):
        return len(text) >= _SHORTEST
    if not (isinstance(old, list) and isinstance(new, list)):
        return 0
    pairs = zip(map(json.dumps, old), map(json.dumps, new), strict=False)
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
