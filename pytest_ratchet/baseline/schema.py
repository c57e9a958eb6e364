"""The baseline file's format. It is loaded only to say what is wrong with a file."""

from typing import Literal

from pydantic import BaseModel, Field, JsonValue, ValidationError

from pytest_ratchet.baseline.model import WAY_UP
from pytest_ratchet.trace.canonical import Json


class _Lock(BaseModel, strict=True, extra="forbid"):
    value: JsonValue
    fingerprint: str
    since: str


class _File(BaseModel, strict=True):
    format: Literal[1]
    id: str
    locks: dict[str, _Lock]
    formerly: list[str] = []
    masked: list[str] = []
    shared_in: str = Field("", pattern=WAY_UP)
    tags: list[str] = []


def problem_with(data: Json) -> str | None:
    """The first way in which *data* does not fit the format."""
    try:
        _File.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"][:3]))
        return f"{place}: {first['msg']}" if place else "it is not an object"
    return None
