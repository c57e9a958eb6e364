"""The one path by which arguments reach a tool, whether it has types or a JSON Schema."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.harness.arguments.annotations import Takes
from pytest_ratchet.harness.arguments.nodes import Node
from pytest_ratchet.harness.arguments.problems import Invalid, Path, Problem, place
from pytest_ratchet.harness.arguments.repairs import MAX_REPAIRED, Repairer
from pytest_ratchet.harness.arguments.schema import Schema, has_format
from pytest_ratchet.harness.arguments.values import Copy, clone
from pytest_ratchet.harness.arguments.walks import secrets_in, with_plain_numbers

SCALARS = (str, int, float, bool)
_SHORT, _VAST = 10_000, 10**18
_MOST_REPAIRS = 20
_TOO_MANY = f"do not fit the schema: send at most {MAX_REPAIRED:,} values to be told where"
_SECRET_MARKS = ("'writeOnly': True", "'format': 'password'")


class Arguments(NamedTuple):
    """A call that has passed validation."""

    kwargs: dict[str, Any]
    """What the tool's function receives."""
    args: dict[str, Any]
    """What was sent, normalised, as JSON values. The function cannot reach this copy."""
    repairs: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()


class Signature:
    """The parameters that a JSON Schema describes. Types build on it in ``TypedSignature``."""

    def __init__(self, tool: str, document: dict[str, Any], takes: Takes) -> None:
        self.tool = tool
        self.schema = Schema(document)
        self.described = self.schema.root
        """Everything that is known of the parameters, constraints included."""
        self.has_secrets = any(mark in str(document) for mark in _SECRET_MARKS)
        if not any(branch.type == "object" for branch in self.described.branches):
            raise RatchetError('its schema must describe an object: set "type": "object"')
        if (narrower := takes.narrow(document)) != document:
            self.schema = Schema(narrower)
        self.repair_under: Sequence[Node] = [self.schema.root]
        self.scalars: dict[str, Collection[type]] = dict.fromkeys(
            () if self.has_secrets else document.get("properties", ()), SCALARS
        )
        """By parameter, the types of the values that reach the function as they are."""
        self.suffices: Callable[[dict[str, Any]], bool] = self.schema.accepts
        """Whether arguments that are all such values are valid."""

    @cached_property
    def published(self) -> dict[str, Any]:
        """The JSON Schema to show to a model."""
        return {"type": "object", "properties": {}, **self.described.schema}

    def takes_as_it_is(self, data: dict[str, Any]) -> bool:
        """Whether these are a few short scalars that :meth:`validate` would only copy."""
        for name, value in data.items():
            kind = type(value)
            if kind not in self.scalars.get(name, ()) or not (
                value.isascii() and len(value) < _SHORT if kind is str else -_VAST < value < _VAST
            ):
                return False
        return self.suffices(data)

    def validate(self, data: dict[str, Any]) -> Arguments:
        """Check a call, and repair it if that fails. *data* is neither changed nor kept."""
        try:
            sent = Copy(data)
            try:
                arguments = self._accept(sent)
            except Invalid as invalid:
                arguments = self._repair(sent, invalid)
        except Invalid as invalid:
            raise invalid.as_arguments() from invalid.__cause__
        if not (sent.secrets or self.has_secrets):
            return arguments
        declared = secrets_in(arguments.args, self.described, misplaced=False)
        return arguments._replace(
            secrets=tuple(sorted({*sent.secrets, *arguments.secrets, *declared}))
        )

    def problem_with(self, example: dict[str, Any]) -> str | None:
        """What keeps an example from being valid as it is, without repair."""
        try:
            self._accept(Copy(example))
        except Invalid as invalid:
            return _explained(invalid).sentences("the arguments")
        return None

    def secrets_in(self, sent: Any) -> tuple[str, ...]:
        """What may be secret in a call that was refused: its raw text, or its parsed arguments."""
        if not self.has_secrets:
            return ()
        try:
            return tuple(secrets_in(Copy(sent).data, self.described, misplaced=True))
        except Invalid:
            return (sent,) if isinstance(sent, str) else ()

    def bind(self, args: dict[str, Any], kwargs: dict[str, Any], depth: int) -> Arguments:
        """Turn data that the schema accepts into a call. *kwargs* is a second copy of *args*."""
        return Arguments(kwargs, args)

    def _accept(self, sent: Copy) -> Arguments:
        if sent.has_decimals or sent.has_whole_floats:
            sent.data = with_plain_numbers(sent.data, self.described)
        args = sent.data
        if not self.schema.accepts(args):
            raise _Misfit(self.schema, args)
        return self.bind(args, clone(args) if sent.depth else args.copy(), sent.depth)

    def _repair(self, sent: Copy, invalid: Invalid) -> Arguments:
        if sent.values > MAX_REPAIRED:
            raise Invalid(Problem((), _TOO_MANY)) if isinstance(invalid, _Misfit) else invalid
        for root in self.repair_under:
            reading = Repairer(self.tool, has_format).arguments(sent.data, root)
            if reading.repairs:
                try:
                    arguments = self._accept(Copy(reading.value))
                except Invalid as still_invalid:
                    invalid = still_invalid
                else:
                    return arguments._replace(repairs=worded(reading.repairs) + arguments.repairs)
        raise _explained(invalid)


class _Misfit(Invalid):
    """Data that a schema refuses. Finding the words costs time, and a repair may spare it."""

    def __init__(self, schema: Schema, data: Any) -> None:
        self.schema, self.data = schema, data


def _explained(invalid: Invalid) -> Invalid:
    if isinstance(invalid, _Misfit):
        return Invalid(*invalid.schema.problems(invalid.data))
    return invalid


def worded(repairs: Iterable[tuple[Path, str]]) -> tuple[str, ...]:
    """Repairs as a step records them."""
    repairs = list(repairs)
    words = [f"{place(path)}: {text}" if path else text for path, text in repairs[:_MOST_REPAIRS]]
    more = [f"and {len(repairs) - len(words)} more"] if len(repairs) > len(words) else []
    return (*words, *more)
