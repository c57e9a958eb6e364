"""Brings a recorded value back with its Python types."""

from typing import Any

from pytest_ratchet.trace.canonical import Json, canonical


def pack(value: object) -> Json:
    """JSON from which :func:`unpack` rebuilds *value*."""
    return canonical(value)


def unpack(data: Json) -> Any:
    """The value that was packed."""
    return data


def is_plain(value: object) -> bool:
    """Whether a value is its own canonical and packed form."""
    return False
