"""The form of a run's final output."""

import contextlib
import json
from functools import cached_property
from typing import Annotated, Any

import jsonschema_rs
import pydantic

from pytest_ratchet.constraints.base import Constraint, constraint
from pytest_ratchet.constraints.past import FINISH, Call, Past
from pytest_ratchet.trace.canonical import canonical
from pytest_ratchet.trace.text import plain


def _schema_of(given: Any) -> Any:
    is_model = isinstance(given, type) and issubclass(given, pydantic.BaseModel)
    return given.model_json_schema(mode="serialization") if is_model else given


@constraint
class OutputFormat(Constraint):
    """The run may finish only with an output that fits the JSON *schema*, or is JSON that does.

    A pydantic model stands for its schema.
    """

    kind = "output_format"

    schema: Annotated[dict[str, Any], pydantic.BeforeValidator(_schema_of)]

    def __post_init__(self) -> None:
        try:
            self._validator.is_valid(None)
        except jsonschema_rs.ValidationError as error:
            where = ".".join(map(str, error.instance_path)) or "its top"
            raise ValueError(f"not a JSON Schema at {where}: {error.message}") from None

    @cached_property
    def _validator(self) -> Any:
        return jsonschema_rs.validator_for(self.schema, offline=True, mask="the value")

    @property
    def watches(self) -> str:
        return FINISH

    @property
    def rule(self) -> str:
        return f"the output must fit the schema {json.dumps(self.schema, sort_keys=True)}"

    def check(self, call: Call, past: Past) -> str | None:
        if "output" not in call.args:
            return None
        output = plain(canonical(call.args["output"], "output"))
        if isinstance(output, str) and not self._validator.is_valid(output):
            with contextlib.suppress(ValueError, RecursionError):
                output = plain(canonical(json.loads(output), "output"))
        for error in self._validator.iter_errors(output):
            where = ".".join(map(str, ["output", *error.instance_path]))
            return f"Answer again, and mend {where}: {error.message}."
        return None
