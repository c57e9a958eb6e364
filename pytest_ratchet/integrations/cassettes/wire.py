"""Between vcrpy's requests and responses, and plain JSON. Nothing is hidden here yet."""

import base64
import hashlib
import json
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from http.client import responses
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from vcr.filters import decode_response

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.integrations.cassettes import streams
from pytest_ratchet.integrations.cassettes.placeholders import parsed
from pytest_ratchet.trace.canonical import Json
from pytest_ratchet.trace.credentials import is_credential_name

_KEPT_HEADERS = ("content-type", "location")


def request_of(sent: Any) -> Json:
    """The method, path, query and body of a request."""
    url = urlsplit(sent.uri)
    request: Json = {"method": sent.method, "path": unquote(url.path)}
    if url.query:
        request["query"] = _fields(url.query)
    if body := sent.body_bytes:
        request["body"] = _request_body(body, str(sent.headers.get("content-type", "")))
    return request


def response_of(received: Json) -> Json:
    """A response, decompressed, with only the headers that a client needs."""
    headers = {name.lower(): values[0] for name, values in received["headers"].items()}
    body = _decompressed(received["body"].get("string", b""), headers.get("content-encoding"))
    kept = {name: headers[name] for name in _KEPT_HEADERS if name in headers}
    response = {"status": received["status"]["code"], "headers": kept}
    try:
        text = body.decode()
    except UnicodeError:
        return response | {"base64": base64.b64encode(body).decode()}
    if re.search("event-stream|ndjson", kept.get("content-type", "")):
        return response | {"stream": streams.events_of(text)}
    return response | ({"text": text} if (data := parsed(text)) is None else {"json": data})


def played(response: Json) -> Json:
    """A response as vcrpy hands it to a client."""
    if "json" in response:
        body = json.dumps(response["json"]).encode()
    elif "base64" in response:
        body = base64.b64decode(response["base64"])
    else:
        text = response.get("text") or streams.text_of(response.get("stream", []))
        body = text.encode(errors="replace")
    return {
        "status": {"code": response["status"], "message": responses.get(response["status"], "")},
        "headers": {name: [value] for name, value in response["headers"].items()},
        "body": {"string": body},
    }


def credentials(headers: Any, uri: str = "") -> Iterator[str]:
    """The keys, tokens and cookies in headers and in a query, which a body may quote."""
    for name, values in [*headers.items(), *parse_qsl(urlsplit(uri).query)]:
        if (
            is_credential_name(name)
            or name.lower().endswith(("-key", "signature"))
            or name == "key"
        ):
            for value in values if isinstance(values, list) else [values]:
                text = value.decode("latin-1") if isinstance(value, bytes) else str(value)
                if name.lower().endswith("cookie"):
                    pairs = text.split(";")[: 1 if name.lower() == "set-cookie" else None]
                    yield from (pair.partition("=")[2].strip('" ') for pair in pairs)
                else:
                    yield text.rpartition(" ")[2]


def _fields(query: str) -> Json:
    fields: Json = {}
    for name, value in parse_qsl(query, keep_blank_values=True):
        fields[name] = [fields[name], value] if name in fields else value
    return fields


def _request_body(body: Any, kind: str) -> Json:
    if not isinstance(body, bytes | bytearray):  # aiohttp hands over what it was given
        return json.loads(json.dumps(body, default=lambda other: type(other).__name__))
    if boundary := re.search(r'boundary="?([^";]+)', kind):
        body = body.replace(boundary[1].encode(), b"boundary")
    try:
        text = body.decode()
    except UnicodeError:
        return {"sha256": hashlib.sha256(body).hexdigest()}
    if (data := parsed(text)) is not None:
        return data
    return _fields(text) if "form-urlencoded" in kind else text


def _decompressed(body: bytes, encoding: str | None) -> bytes:
    if encoding in (None, "identity"):
        return body
    given = {"headers": {"content-encoding": [encoding]}, "body": {"string": body}}
    decoded = decode_response(given)
    if "content-encoding" not in decoded["headers"]:
        return bytes(decoded["body"]["string"])
    # vcrpy lacks zstd, which httpx asks for wherever it can read it.
    for httpx in filter(None, map(sys.modules.get, ("httpx", "httpx2"))):
        with suppress(httpx.DecodingError):
            answer = httpx.Response(200, headers={"content-encoding": encoding}, content=body)
            if answer.content != body:
                return bytes(answer.content)
    raise RatchetError(f"its answer is compressed with {encoding!r}, which could hide a secret")
