"""Validation against a JSON Schema, and its failures as problems."""

import functools
import itertools
import re
from collections.abc import Iterator
from typing import Any

import jsonschema_rs

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.harness.arguments.nodes import Node, type_of
from pytest_ratchet.harness.arguments.problems import Path, Problem, listed, place, short
from pytest_ratchet.harness.arguments.scalars import DECIMAL, NUMBER
from pytest_ratchet.harness.arguments.walks import effort
from pytest_ratchet.trace.text import show

_MOST_PROBLEMS = 11
# The library builds every error of every alternative before it returns the first.
_SPARE_EFFORT = 20_000
_FORMATS = {
    DECIMAL: lambda text: bool(NUMBER.fullmatch(text)),
    # pydantic reads the rest. Left to itself it would take "1700000000" for a moment in 2023.
    "x-date-time": lambda text: bool(re.match(r"\d{4}-\d\d-\d\d", text)),
}
_FORMAT_WORDS = {
    DECIMAL: "a number in plain digits, such as 1234.50",
    "date": "a real date, written YYYY-MM-DD",
    "date-time": "a date and time with its offset, such as 2030-01-31T09:00:00Z",
    "x-date-time": "a date and time, such as 2030-01-31T09:00:00Z",
    "time": "a time with its offset, such as 09:00:00Z",
}
_TYPE_WORDS = {
    "array": "an array",
    "boolean": "a boolean (true or false)",
    "integer": "an integer",
    "null": "null",
    "number": "a number",
    "object": "an object",
    "string": "a string",
}


class Schema:
    """A compiled JSON Schema. It never fetches a ``$ref``, from the network or from a file."""

    def __init__(self, document: dict[str, Any]) -> None:
        try:
            self._validator = _compiled(document)
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            where = place(getattr(error, "instance_path", ()))
            problem = short(getattr(error, "message", str(error)), 300)
            at = f" at {where}" if where else ""
            raise RatchetError(f"its schema is not valid{at}: {problem}") from None
        self.root = Node(document)
        self.accepts = self._validator.is_valid

    def problems(self, data: Any) -> list[Problem]:
        """What is wrong with *data*."""
        size = effort(data, Node(True), tags_help=False)
        if effort(data, self.root, tags_help=False) > _SPARE_EFFORT + 4 * size:
            return [Problem((), "must fit the schema, and are nested too deeply to say where not")]
        found = (p for error in self._validator.iter_errors(data) for p in self._explain(error))
        return list(itertools.islice(found, _MOST_PROBLEMS))

    def _explain(self, error: jsonschema_rs.ValidationError) -> Iterator[Problem]:
        path, kinds = tuple(error.instance_path), jsonschema_rs.ValidationErrorKind
        match error.kind:
            case kinds.Required(name):
                yield Problem((*path, name), f"is required: send {self._wanted((*path, name))}")
            case kinds.AdditionalProperties(names) | kinds.UnevaluatedProperties(names):
                yield from (self._unknown(path, name) for name in names)
            case kinds.FalseSchema() if isinstance(error.instance, dict) or not path:
                yield Problem(path, "must be left empty")
            case kinds.AnyOf(branches) | kinds.OneOfNotValid(branches):
                yield from self._nearest(error, branches)
            case kinds.Type():
                yield self._mismatch(error)
            case kinds.Enum() | kinds.Constant() | kinds.Format():
                yield Problem(path, f"must be {self._wanted(path, error)}")
            case _:
                yield Problem(path, short(error.message.removeprefix("it "), 300))

    def _nearest(
        self, error: jsonschema_rs.ValidationError, branches: list[list[Any]]
    ) -> Iterator[Problem]:
        """The problems under the alternative that the model most likely meant."""

        def distance(errors: list[Any]) -> tuple[int, int]:
            return sum(e.kind.name in ("const", "enum") for e in errors), len(errors)

        near = [
            errors
            for errors in branches
            if not any(
                e.kind.name == "type" and e.instance_path == error.instance_path for e in errors
            )
        ]
        if not near:
            yield self._mismatch(error)
        for nested in min(near, key=distance, default=[]):
            yield from self._explain(nested)

    def _mismatch(self, error: jsonschema_rs.ValidationError) -> Problem:
        path, sent = tuple(error.instance_path), type_of(error.instance)
        sent = "a boolean" if sent == "boolean" else _TYPE_WORDS[sent]
        return Problem(path, f"must be {self._wanted(path, error)}, not {sent}")

    def _unknown(self, path: Path, name: str) -> Problem:
        known = dict.fromkeys(key for b in self._node(path).branches for key in b.properties)
        advice = f"use only {listed(known)}" if known else "there are none"
        return Problem((*path, name), f"is not a known field: {advice}")

    def _wanted(self, path: Path, error: jsonschema_rs.ValidationError | None = None) -> str:
        branches = self._node(path).branches
        members = dict.fromkeys(show(m) for branch in branches for m in branch.enum or ())
        words = [f"one of {listed(members)}"] if members else []
        for branch in branches:
            if branch.enum is None and branch.type == "string" and branch.format:
                name = branch.format.removeprefix("x-")
                words.append(_FORMAT_WORDS.get(branch.format, f"a string in {name} format"))
            elif branch.enum is None and branch.format != DECIMAL:
                words.append(_TYPE_WORDS[branch.type])
        if 0 < len(words) < len(_TYPE_WORDS) - 1:
            return " or ".join(dict.fromkeys(words))
        return f"valid ({short(error.message, 200)})" if error else "a value"

    def _node(self, path: Path) -> Node:
        return functools.reduce(Node.child, path, self.root)


def has_format(name: str, text: str) -> bool:
    """Whether text is in a named format. Any text is in a format that nobody knows."""
    return _format_validator(name).is_valid(text)


@functools.lru_cache(maxsize=256)
def _format_validator(name: str) -> jsonschema_rs.Validator:
    return _compiled({"format": name})


def _compiled(document: dict[str, Any]) -> jsonschema_rs.Validator:
    return jsonschema_rs.validator_for(
        document, formats=_FORMATS, validate_formats=True, offline=True, mask="it"
    )
