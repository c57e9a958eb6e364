"""What only pydantic knows of a type, as keywords beside its JSON Schema.

``x-checks`` lists validators and the constraints that JSON Schema has no keyword for.
``x-normalised`` says that a user's function sees the value before its type does.
"""

from collections.abc import Callable
from decimal import Decimal
from typing import Any

_BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}
_UNSTATED = (
    *("max_digits", "decimal_places", "now_op", "tz_constraint", "allowed_schemes"),
    *("host_required", "strip_whitespace", "to_lower", "to_upper", "ascii_only"),
)
_FUNCTIONS = ("function-before", "function-after", "function-wrap", "function-plain")
# pydantic builds paths, and much else, with validators that are only its way of spelling a type.
_NOT_THE_USERS = ("pydantic", "pathlib", "enum")


def marked(json: dict[str, Any], schema: dict[str, Any]) -> dict[str, Any]:
    """*json* with the marks for the core schema that it was made from."""
    kind, rules, marks, checks = schema["type"], _rules(schema), dict[str, Any](), []
    for name, value in rules.items():
        keyword = _BOUNDS.get(name) or {"multiple_of": "multipleOf"}.get(name)
        if keyword and isinstance(value, int | float | Decimal):
            marks[keyword] = float(value) if isinstance(value, Decimal) else value
        elif name == "pattern":
            marks[name] = getattr(value, "pattern", value)
        elif (keyword or name in _UNSTATED) and value is not None and value is not False:
            checks.append(f"{name} {value}")
    if validator := _validator(schema):
        checks.append(f"validator {validator}")
        if kind in ("function-before", "function-wrap", "function-plain", "enum"):
            marks["x-normalised"] = True
    if kind in ("set", "frozenset"):
        marks["x-set"] = True
    if checks:
        marks["x-checks"] = [*json.get("x-checks", ()), *checks]
    return {**json, **marks} if marks else json


def _rules(schema: dict[str, Any]) -> dict[str, Any]:
    """A schema's constraints. After a user's validator, pydantic turns them into functions."""
    if schema["type"] == "chain":
        steps = [step.get("schema", {}) for step in schema["steps"][1:]]
        return {name: value for step in steps for name, value in step.items()}
    if schema["type"] in _FUNCTIONS:
        function = schema["function"]["function"]
        return {} if _users(function) else getattr(function, "keywords", {})
    return schema


def _validator(schema: dict[str, Any]) -> str | None:
    if schema["type"] in _FUNCTIONS:
        return _users(schema["function"]["function"])
    if schema["type"] == "enum":
        return _users(schema["cls"]._missing_)
    if schema.get("post_init"):
        name = "model_post_init" if schema["type"] == "model" else "__post_init__"
        return _users(getattr(schema["cls"], name))
    return None


def _users(function: Callable[..., Any]) -> str | None:
    """The name of a validator, or None if it is not the user's."""
    function = getattr(function, "func", function)
    name: str = getattr(function, "__name__", type(function).__name__)
    if (getattr(function, "__module__", None) or "").partition(".")[0] not in _NOT_THE_USERS:
        return name
    return "Predicate" if name == "val_func" else None
