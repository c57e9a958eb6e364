import datetime as dt
import enum
from decimal import Decimal
from typing import Annotated, Literal, Optional

import pytest
from annotated_types import Predicate
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    StringConstraints,
    field_validator,
    model_validator,
)

from pytest_ratchet.harness.tools import Tool, tool


def typed(annotation, **options):
    def refund(it: annotation): ...

    return tool(refund, **options).contract


def from_schema(schema, **definitions):
    document = {
        "type": "object",
        "properties": {"it": schema},
        "required": ["it"],
        "additionalProperties": False,
        "$defs": definitions,
    }
    return Tool.from_schema("refund", document, dict).contract


class Order(enum.Enum):
    DESC = "desc"
    ASC = "asc"


class Line(BaseModel):
    """A line."""

    qty: int = Field(gt=0, title="Quantity")


def test_prose_and_version_are_left_out():
    assert typed(int) == typed(
        Annotated[int, Field(title="T", description="D", examples=[1])],
        description="New.",
        version="2",
    )


@pytest.mark.parametrize(
    ("annotation", "schema"),
    [
        (Optional[int], {"type": ["null", "integer"]}),  # noqa: UP045
        (Order, {"enum": ["asc", "desc"]}),
        (Literal["asc", "desc"] | None, {"enum": [None, "desc", "asc"]}),
        (Literal["a"], {"type": "string", "enum": ["a"]}),
        (int | float, {"type": "number"}),
        (Annotated[int, Field(le=5)], {"allOf": [{"type": "integer"}, {"maximum": 5}]}),
        (list, {"type": "array"}),
        (
            Line,
            {
                "type": "object",
                "properties": {"qty": {"type": "integer", "exclusiveMinimum": 0}},
                "required": ["qty"],
                "additionalProperties": False,
            },
        ),
    ],
)
def test_the_spelling_of_a_schema_plays_no_part(annotation, schema):
    expected = typed(annotation)["parameters"]
    assert from_schema(schema)["parameters"] == expected
    assert from_schema({"allOf": [{"$ref": "#/$defs/X"}]}, X=schema)["parameters"] == expected


def positive(value):
    return value


@pytest.mark.parametrize(
    ("base", "rule"),
    [
        (int, Field(gt=0)),
        (int, Field(multiple_of=5)),
        (int, AfterValidator(positive)),
        (int, BeforeValidator(positive)),
        (int, Predicate(positive)),
        (Annotated[int, AfterValidator(positive)], AfterValidator(positive)),
        (Annotated[int, AfterValidator(positive)], Field(le=9)),
        (Annotated[Decimal, AfterValidator(positive)], Field(le=9)),
        (Annotated[Decimal, AfterValidator(positive)], Field(decimal_places=2)),
        (int | None, Field(le=9)),
        (str, Field(pattern="^A")),
        (str, Field(max_length=9)),
        (Annotated[str, AfterValidator(positive)], Field(pattern="^A")),
        (Annotated[str, AfterValidator(positive)], Field(max_length=9)),
        (Decimal, Field(multiple_of=Decimal("0.05"))),
        (str, StringConstraints(to_upper=True)),
        (list[int], Field(min_length=1)),
        (Decimal, Field(le=500)),
        (Decimal, Field(decimal_places=2)),
        (dt.date, Field(gt=dt.date(2020, 1, 1))),
    ],
)
def test_each_kind_of_validation_shows(base, rule):
    assert typed(list[Annotated[base, rule]]) != typed(list[base])


def test_a_models_validators_show_at_every_use():
    class Checked(BaseModel):
        qty: int

        @field_validator("qty")
        @classmethod
        def in_stock(cls, qty):
            return qty

        @model_validator(mode="after")
        def adds_up(self):
            return self

    parameters = typed(tuple[Checked, Checked])["parameters"]
    for place in ("it[0]", "it[1]"):
        assert parameters[place]["checks"] == ["validator adds_up"]
        assert parameters[f"{place}.qty"] == {
            "type": ["integer"],
            "required": True,
            "checks": ["validator in_stock"],
        }


def test_a_recursive_schema_has_an_end():
    class Tree(BaseModel):
        below: list["Tree"]

    assert list(typed(Tree)["parameters"]) == [
        "",
        "it",
        "it.below",
        "it.below[]",
        "it.below[].below",
    ]


def test_the_result_and_the_options_are_described():
    @tool(timeout=30, fallback="cache", scopes=["b", "a"])
    def lines() -> list[Line]: ...

    contract = lines.contract
    assert contract["result"]["[].qty"] == {
        "type": ["integer"],
        "exclusiveMinimum": 0,
        "required": True,
    }
    assert (contract["timeout"], contract["fallback"], contract["scopes"]) == (
        30,
        "cache",
        ["a", "b"],
    )
