"""A cassette, and its file."""

import codecs
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, NotRequired

from pydantic import Field, JsonValue, PositiveInt, TypeAdapter, ValidationError
from typing_extensions import TypedDict

from pytest_ratchet.atomic import write_bytes
from pytest_ratchet.errors import RatchetError
from pytest_ratchet.integrations.cassettes.repeats import folded, unfolded
from pytest_ratchet.trace.canonical import Json
from pytest_ratchet.trace.text import printable

FORMAT = 1
_WIDTH = 100


class Request(TypedDict):
    """What a request is matched on."""

    method: str
    path: str
    query: NotRequired[JsonValue]
    repeats: NotRequired[dict[str, Literal[True] | PositiveInt]]
    body: NotRequired[JsonValue]


class Response(TypedDict):
    """It has one of ``json``, ``stream``, ``text`` and ``base64``."""

    status: Annotated[int, Field(ge=100, le=999)]
    headers: dict[str, str]
    json: NotRequired[JsonValue]
    stream: NotRequired[list[str | dict[str, JsonValue]]]
    text: NotRequired[str]
    base64: NotRequired[Annotated[str, Field(pattern=r"^(?:[A-Za-z0-9+/=]{4})*$")]]


class Exchange(TypedDict):
    """A request and its answer."""

    request: Request
    response: Response


class _File(TypedDict):
    format: Literal[1]
    variables: list[Annotated[str, Field(pattern=r"^\w+$")]]
    exchanges: list[Exchange]


_FILE = TypeAdapter(_File)


class Cassette(NamedTuple):
    """One test's exchanges, with placeholders for secrets and for what varies."""

    exchanges: list[Json]
    variables: list[str]
    """The names of the secret environment variables that went into the requests."""


def read(path: Path) -> Cassette | None:
    """The cassette in a file, or None if there is no such file. An error says what is wrong."""
    try:
        content = path.read_bytes().removeprefix(codecs.BOM_UTF8)
        data = json.loads(content)
        if isinstance(data, dict) and type(data.get("format")) is int and data["format"] > FORMAT:
            raise RatchetError(
                f"is in format {data['format']}, and this release reads up to {FORMAT}. "
                "Upgrade pytest-agent-ratchet"
            )
        _FILE.validate_python(data, strict=True)
        return Cassette(list(unfolded(data["exchanges"])), data["variables"])
    except FileNotFoundError:
        return None
    except OSError as error:
        problem = f"cannot be read: {error.strerror}"
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"is not a cassette ({'.'.join(map(str, first['loc'][:5]))}: {first['msg']})"
    except LookupError as error:
        problem = f"is not a cassette ({error})"
    except (ValueError, RecursionError) as error:
        conflict = re.search(rb"^(?:<{7}|>{7})", content, re.MULTILINE)
        problem = "has a merge conflict" if conflict else f"is not JSON in UTF-8 ({error})"
    raise RatchetError(printable(problem))


def write(path: Path, cassette: Cassette) -> None:
    """Write a cassette whole or not at all, unless the file says the same already."""
    with suppress(RatchetError):
        old = read(path) or Cassette([], [])
        if _by_request(old) == _by_request(cassette) and old.variables == cassette.variables:
            return
    exchanges = list(folded(cassette.exchanges))
    data = {"format": FORMAT, "variables": cassette.variables, "exchanges": exchanges}
    write_bytes(path, f"{_laid_out(data)}\n".encode(errors="backslashreplace"))


def _by_request(cassette: Cassette) -> list[Json]:
    """Concurrent requests arrive in any order, and only that of identical ones counts."""
    return sorted(cassette.exchanges, key=lambda each: json.dumps(each["request"], sort_keys=True))


def _laid_out(data: Json, indent: str = "", *, stream: bool = False) -> str:
    """JSON in which a short value, or one event of a stream, takes one line."""
    line, inner = _one_line(data), f"{indent}  "
    if not isinstance(data, list | dict) or len(indent + line) <= _WIDTH:
        return line
    if isinstance(data, list):
        parts = [_one_line(item) if stream else _laid_out(item, inner) for item in data]
    else:
        parts = [
            f"{_one_line(key)}: {_laid_out(item, inner, stream=key == 'stream')}"
            for key, item in data.items()
        ]
    body = ",\n".join(inner + part for part in parts)
    return f"{line[0]}\n{body}\n{indent}{line[-1]}"


def _one_line(data: Json) -> str:
    return json.dumps(data, ensure_ascii=False)
