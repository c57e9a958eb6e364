"""The form of a run's final output."""

import contextlib
import json
from functools import cached_property
from typing import Any

import jsonschema_rs

from pytest_ratchet.constraints.base import Constraint, constraint
from pytest_ratchet.constraints.past import FINISH, Call, Past
from pytest_ratchet.trace.canonical import canonical
from pytest_ratchet.trace.text import plain


@constraint
class OutputFormat(Constraint):
    """The run may finish only with an output that fits the JSON *schema*, or is JSON that does."""

    kind = "output_format"

    schema: dict[str, Any]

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
