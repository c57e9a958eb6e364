"""JSON Schemas of Python types: the one for models, and the ones that the harness works from."""

from collections.abc import Callable
from functools import partial
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from pytest_ratchet.harness.arguments.marks import marked
from pytest_ratchet.harness.arguments.scalars import DECIMAL

_SHAPE = ("$ref", "type", "enum", "const", "required", "format", "default")
_ONE_SCHEMA = ("items", "additionalProperties")
_SCHEMA_LISTS = ("anyOf", "allOf", "prefixItems")
_SCHEMA_MAPS = ("properties", "$defs")


class Published(GenerateJsonSchema):
    """pydantic's schema, less the titles that only repeat a name and cost tokens."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def typed_dict_schema(self, schema: Any) -> JsonSchemaValue:
        return self.with_aliases(super().typed_dict_schema(schema), schema["fields"])

    def model_fields_schema(self, schema: Any) -> JsonSchemaValue:
        return self.with_aliases(super().model_fields_schema(schema), schema["fields"])

    def dataclass_args_schema(self, schema: Any) -> JsonSchemaValue:
        fields = {field["name"]: field for field in schema["fields"]}
        return self.with_aliases(super().dataclass_args_schema(schema), fields)

    def with_aliases(self, json: JsonSchemaValue, fields: dict[str, Any]) -> JsonSchemaValue:
        """Show a field under its own name, unless its aliases leave that out."""
        shown = {name: _shown(name, field) for name, field in fields.items()}
        json["properties"] = {shown.get(k, k): v for k, v in json["properties"].items()}
        if "required" in json:
            json["required"] = [shown.get(name, name) for name in json["required"]]
        return json


class Described(Published):
    """A schema that also tells, in ``x-`` keywords, what only pydantic knows."""

    def build_schema_type_to_method(self) -> dict[Any, Callable[[Any], JsonSchemaValue]]:
        def generate(method: Callable[[Any], JsonSchemaValue], schema: Any) -> JsonSchemaValue:
            return marked(method(schema), schema)

        methods = super().build_schema_type_to_method()
        return {kind: partial(generate, method) for kind, method in methods.items()}

    def function_plain_schema(self, schema: Any) -> JsonSchemaValue:
        stated = schema.get("json_schema_input_schema")
        return self.generate_inner(stated) if stated else {}

    def decimal_schema(self, schema: Any) -> JsonSchemaValue:
        return {"type": ["number", "string"], "format": DECIMAL}

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        return _closed(super().model_schema(schema), schema["cls"].model_config)

    def dataclass_schema(self, schema: Any) -> JsonSchemaValue:
        config = getattr(schema["cls"], "__pydantic_config__", {})
        return _closed(super().dataclass_schema(schema), config)

    def typed_dict_schema(self, schema: Any) -> JsonSchemaValue:
        config = getattr(schema.get("cls"), "__pydantic_config__", {})
        return _closed(super().typed_dict_schema(schema), config)

    def with_aliases(self, json: JsonSchemaValue, fields: dict[str, Any]) -> JsonSchemaValue:
        for name, field in fields.items():
            if name in json["properties"] and (paths := _alias_paths(field)):
                aliases = [path for path in paths if path != [name]]
                json["properties"][name] = {**json["properties"][name], "x-aliases": aliases}
        return json


def shape(described: Any, *, trust_normalisers: bool) -> Any:
    """The part of a described schema that keeps pydantic from guessing: types and field names.

    Constraints are left to pydantic, whose patterns and lengths differ from JSON Schema's.
    """
    if not isinstance(described, dict):
        return described
    if trust_normalisers and described.get("x-normalised"):
        return {}

    def inner(schema: Any) -> Any:
        return shape(schema, trust_normalisers=trust_normalisers)

    json = {key: described[key] for key in _SHAPE if key in described}
    json |= {key: inner(described[key]) for key in _ONE_SCHEMA if key in described}
    json |= {key: list(map(inner, described[key])) for key in _SCHEMA_LISTS if key in described}
    json |= {
        key: {name: inner(schema) for name, schema in described[key].items()}
        for key in _SCHEMA_MAPS
        if key in described
    }
    if "oneOf" in described:
        json["anyOf"] = list(map(inner, described["oneOf"]))
    if len(patterned := described.get("patternProperties", {})) == 1:
        json["additionalProperties"] = inner(*patterned.values())
    if json.get("format", DECIMAL) not in (DECIMAL, "date"):
        json["format"] = f"x-{json['format']}"
    for name, field in described.get("properties", {}).items():
        for first, *rest in field.get("x-aliases", ()):
            json["properties"].setdefault(first, True if rest else json["properties"][name])
            json["required"] = [other for other in json.get("required", ()) if other != name]
    return json


def _closed(json: JsonSchemaValue, config: Any) -> JsonSchemaValue:
    if config.get("extra") == "ignore" or json.get("additionalProperties"):
        return {**json, "x-open": True} if "properties" in json else json
    return {"additionalProperties": False, **json} if "properties" in json else json


def _alias_paths(field: dict[str, Any]) -> list[list[Any]]:
    alias = field.get("validation_alias") or []
    if isinstance(alias, str):
        return [[alias]]
    return alias if not alias or isinstance(alias[0], list) else [alias]


def _shown(name: str, field: dict[str, Any]) -> str:
    plain = [path[0] for path in _alias_paths(field) if len(path) == 1]
    return name if name in plain or not plain else str(plain[0])
