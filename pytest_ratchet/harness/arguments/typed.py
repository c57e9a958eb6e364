"""Parameters that Python annotations describe, validated by pydantic."""

import inspect
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cached_property
from types import NoneType, UnionType
from typing import Annotated, Any, NotRequired, Union, get_args, get_origin

from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config
from pydantic.errors import PydanticInvalidForJsonSchema, PydanticSchemaGenerationError
from pydantic.fields import FieldInfo
from typing_extensions import TypedDict

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.harness.arguments.annotations import Takes
from pytest_ratchet.harness.arguments.hints import Namespace
from pytest_ratchet.harness.arguments.nodes import Node
from pytest_ratchet.harness.arguments.normalised import Normalised
from pytest_ratchet.harness.arguments.problems import Invalid, Path, Problem, short
from pytest_ratchet.harness.arguments.scalars import DECIMAL
from pytest_ratchet.harness.arguments.schema import Schema
from pytest_ratchet.harness.arguments.shapes import Described, Published, shape
from pytest_ratchet.harness.arguments.signature import SCALARS, Arguments, Signature, worded
from pytest_ratchet.harness.arguments.values import Copy, texts_in
from pytest_ratchet.harness.arguments.walks import effort
from pytest_ratchet.trace.secrets import Redactor

_MOST_ERRORS = 30
_SHALLOW = 6
_MOST_EFFORT = 1_000_000


class TypedSignature(Signature):
    """The schema refuses what pydantic would guess at, and pydantic then builds the values."""

    def __init__(
        self, tool: str, parameters: list[inspect.Parameter], takes: Takes, names: Namespace
    ) -> None:
        self._defaults = dict(_json_defaults(parameters))
        try:
            self._adapter = TypeAdapter(_typed_dict(parameters))
            self._adapter.rebuild(_types_namespace=names)  # a local class may name another
            described = self._json_schema(Described)
        except (PydanticSchemaGenerationError, PydanticInvalidForJsonSchema) as error:
            raise RatchetError(
                f"{error.message.partition('. ')[0]}. A model can send only JSON: "
                "give that parameter its value with functools.partial"
            ) from None
        self._validate = self._adapter.validator.validate_python
        super().__init__(
            tool,
            shape(described, trust_normalisers=True),
            Takes(fixed=takes.fixed if takes.others else ()),
        )
        self.described = Node(described)
        self.scalars, self.suffices = _bare_scalars(parameters)
        marks = str(described)
        self._normalises = "'x-normalised'" in marks
        # Such values can equal what was sent and still be spelt otherwise, as Decimal(2) does 2.
        self._respells = self._normalises or f"'{DECIMAL}'" in marks
        self.has_secrets = "'writeOnly': True" in marks
        # pydantic drops unknown fields silently, and under a normaliser the schema cannot see them.
        self._extra: Any = None if "'x-open'" in marks else "forbid"
        if self._normalises:
            self._exact = Schema(shape(described, trust_normalisers=False))
            self.repair_under = [self.schema.root, self._exact.root]

    @cached_property
    def published(self) -> dict[str, Any]:
        document = self._json_schema(Published)
        document.pop("title", None)
        return document

    def bind(self, args: dict[str, Any], kwargs: dict[str, Any], depth: int) -> Arguments:
        if depth > _SHALLOW and effort(args, self.described, tags_help=True) > _MOST_EFFORT:
            raise Invalid(Problem((), "are nested too deeply: send fewer levels"))
        try:
            # The schema has been strict already, and a strict model would refuse a date as text.
            kwargs = self._validate(kwargs, strict=False, extra=self._extra, by_name=True)
        except ValidationError as error:
            found = problems(error, args, hide_values=self.has_secrets)
            # The schema says what to send. pydantic says only that "input is too short".
            plainer = {problem.path: problem for problem in self._misfits(args)}
            raise Invalid(
                *(plainer.get(p.path, p) if p.text.startswith("must") else p for p in found)
            ) from None
        except Exception as error:  # a normaliser that expected text, say, and got a number
            crash = Problem((), f"could not be read ({type(error).__name__} in a validator)")
            raise Invalid(*self._misfits(args) or [crash]) from error
        if not self._respells and kwargs == args:
            return Arguments(kwargs, args)
        result = Normalised(kwargs, args, self.described)
        repairs = worded(result.repairs) if result.repairs else ()
        return Arguments(kwargs, result.args, repairs, result.secrets)

    def _misfits(self, args: dict[str, Any]) -> list[Problem]:
        """What the schema let through for the sake of a normaliser."""
        return self._exact.problems(args) if self._normalises else []

    def _json_schema(self, generator: type[Published]) -> dict[str, Any]:
        document = self._adapter.json_schema(by_alias=False, schema_generator=generator)
        fields = document["properties"]
        for name in self._defaults.keys() & fields:
            fields[name] = {**fields[name], "default": self._defaults[name]}
        return document


def problems(error: ValidationError, data: Any, *, hide_values: bool = False) -> Iterator[Problem]:
    """pydantic's errors as problems."""
    for found in error.errors(include_url=False)[:_MOST_ERRORS]:
        path = _path(found["loc"], data, missing=found["type"] == "missing")
        text = found["msg"].removeprefix("Value error, ").removeprefix("Assertion failed, ")
        if found["type"] == "missing":
            text = "is required"
        elif found["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            text = "is not a known field, or repeats another under its alias: leave it out"
        elif text.startswith("Input should"):
            text = text.replace("Input should", "must", 1)
        elif found["type"] in ("value_error", "assertion_error"):
            text = f"is not valid: {_without_secrets(text, found['input'], path, hide_values)}"
        else:
            text = f"is not valid: {text}"
        yield Problem(path, short(text, 300))


def _without_secrets(text: str, value: Any, path: Path, hide_value: bool) -> str:
    """A validator's own message, which may quote the value."""
    with suppress(Invalid):
        data = Copy(value).data
        redactor = Redactor(texts_in(data) if hide_value else ())
        redactor.learn({str(path[-1]) if path else "": data})
        return redactor.text(text)
    return text


def _path(location: tuple[Any, ...], data: Any, *, missing: bool) -> Path:
    """A location without the names of union members that pydantic puts in it."""
    path = []
    for index, key in enumerate(location):
        try:
            data = (data if isinstance(data, dict | list | tuple) else vars(data))[key]
        except (LookupError, TypeError):
            if index and not (missing and index == len(location) - 1):
                continue
        path.append(key)
    return tuple(path)


def _bare_scalars(
    parameters: list[inspect.Parameter],
) -> tuple[dict[str, Collection[type]], Callable[[dict[str, Any]], bool]]:
    """The types that pydantic would hand on as they are, and whether it has nothing to fill in."""
    scalars: dict[str, Collection[type]] = {}
    to_be_sent = set()
    for each in (each for each in parameters if each.kind is not each.VAR_KEYWORD):
        origin, is_field = get_origin(each.annotation), isinstance(each.default, FieldInfo)
        if is_field or each.default is each.empty or origin is Annotated:
            to_be_sent.add(each.name)
        kinds = get_args(each.annotation) if origin in (Union, UnionType) else (each.annotation,)
        if not is_field and all(kind in (*SCALARS, NoneType) for kind in kinds):
            scalars[each.name] = [kind for kind in kinds if kind in SCALARS]
    return scalars, to_be_sent.issubset


def _typed_dict(parameters: list[inspect.Parameter]) -> Any:
    """Unlike a model, a TypedDict can have fields named ``json``, ``copy`` or ``_id``."""
    fields: dict[str, Any] = {}
    options: dict[str, Any] = {}
    for parameter in parameters:
        annotation = parameter.annotation
        if parameter.kind is parameter.VAR_KEYWORD:
            options["extra_items"] = annotation
        elif isinstance(parameter.default, FieldInfo):
            fields[parameter.name] = Annotated[annotation, parameter.default]
        elif parameter.default is parameter.empty:
            fields[parameter.name] = annotation
        else:
            fields[parameter.name] = NotRequired[annotation]
    config = ConfigDict(extra="allow" if options else "forbid", loc_by_alias=False)
    return with_config(config)(TypedDict("Parameters", fields, **options))  # type: ignore[operator]


def _json_defaults(parameters: list[inspect.Parameter]) -> Iterator[tuple[str, Any]]:
    for parameter in parameters:
        if parameter.default is not parameter.empty and not isinstance(
            parameter.default, FieldInfo
        ):
            with suppress(Invalid):
                if not (copy := Copy(parameter.default)).secrets:
                    yield parameter.name, str(copy.data) if copy.has_decimals else copy.data
