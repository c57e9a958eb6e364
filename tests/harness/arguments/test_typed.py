from __future__ import annotations

import dataclasses
import datetime as dt
import enum
import functools
import itertools
import uuid
from collections.abc import Awaitable, Iterable
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, TypedDict

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import (
    AfterValidator,
    AliasChoices,
    AliasPath,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    HttpUrl,
    SecretStr,
    StringConstraints,
    field_validator,
    model_validator,
)

from pytest_ratchet.harness.arguments import Signature
from pytest_ratchet.harness.errors import ToolError
from pytest_ratchet.harness.tools import tool
from tests.harness.arguments.calls import refusal, send


class Unit(enum.Enum):
    CELSIUS = "celsius"
    KELVIN = "kelvin"


class Scale(enum.Enum):
    CELSIUS = "celsius"

    @classmethod
    def _missing_(cls, value):
        return cls.CELSIUS if value == "摄氏度" else None


class Size(NamedTuple):
    width: int
    height: int = 1


class Line(BaseModel):
    sku: str
    qty: int = 1
    price: Decimal | None = None


@dataclasses.dataclass
class Point:
    x: float
    y: float = 0.0


class Tag(TypedDict):
    name: str


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int


class Dog(BaseModel):
    kind: Literal["dog"]
    tricks: list[str] = []


class Tree(BaseModel):
    size: int
    below: list[Tree] = []


class Strict(BaseModel):
    model_config = ConfigDict(strict=True)
    day: dt.date
    unit: Unit


def taking(annotation):
    def func(it): ...

    func.__annotations__ = {"it": annotation}
    return tool(func)


def returning(annotation, **options):
    def func(): ...

    func.__annotations__ = {"return": annotation}
    return tool(func, **options)


ID = "12345678-1234-5678-1234-567812345ABC"
Pet = Annotated[Cat | Dog, Field(discriminator="kind")]


@pytest.mark.parametrize(
    ("annotation", "sent", "received"),
    [
        (int, 10**30, 10**30),
        (float, 2, 2.0),
        (int | str, "14", "14"),
        (Decimal, "10.50", Decimal("10.50")),
        (dt.date, "2024-01-15", dt.date(2024, 1, 15)),
        (bytes, "é", "é".encode()),
        (Unit, "kelvin", Unit.KELVIN),
        (tuple[int, str], [1, "a"], (1, "a")),
        (Size, [2], Size(2)),
        (dict[int, str], {"1": "a"}, {1: "a"}),
        (dict[str, Any], {"a": [None, 1.5]}, {"a": [None, 1.5]}),
        (Point, {"x": 1}, Point(1.0)),
        (Tag, {"name": "a"}, {"name": "a"}),
        (Pet, {"kind": "dog"}, Dog(kind="dog")),
        (Tree, {"size": 1, "below": [{"size": 2}]}, Tree(size=1, below=[Tree(size=2)])),
        (
            Strict,
            {"day": "2024-01-15", "unit": "kelvin"},
            Strict(day=dt.date(2024, 1, 15), unit=Unit.KELVIN),
        ),
        (Annotated[str, Field(pattern=r"^\w+$")], "北京", "北京"),
    ],
)
def test_the_body_gets_its_types_and_the_step_keeps_what_was_sent(annotation, sent, received):
    arguments = send(taking(annotation), {"it": sent})
    assert arguments.kwargs == {"it": received}
    assert type(arguments.kwargs["it"]) is type(received)
    assert (repr(arguments.args), arguments.repairs) == (repr({"it": sent}), ())


@pytest.mark.parametrize(
    ("annotation", "spellings", "recorded", "received"),
    [
        (int, [2, 2.0], 2, 2),
        (Decimal, [19.99, "19.99"], "19.99", Decimal("19.99")),
        (Decimal, [100, 100.0, "100", "1e2"], "100", Decimal(100)),
        (
            dt.datetime,
            ["2024-01-15T10:00", "2024-01-15 10:00:00"],
            "2024-01-15T10:00:00",
            dt.datetime(2024, 1, 15, 10),
        ),
        (
            dt.datetime,
            ["2024-01-15T10:00:00+00:00", "2024-01-15T10:00Z"],
            "2024-01-15T10:00:00Z",
            dt.datetime(2024, 1, 15, 10, tzinfo=dt.UTC),
        ),
        (dt.time, ["10:30", "10:30:00"], "10:30:00", dt.time(10, 30)),
        (dt.timedelta, ["PT90S", "PT1M30S"], "PT1M30S", dt.timedelta(seconds=90)),
        (uuid.UUID, [ID, uuid.UUID(ID).hex], ID.lower(), uuid.UUID(ID)),
        (Path, ["a//b"], "a/b", Path("a/b")),
        (HttpUrl, ["https://example.com"], "https://example.com/", HttpUrl("https://example.com")),
        (set[int], [[3, 1], [1, 3, 3]], [1, 3], {1, 3}),
        (set[Decimal], [[1.50, "2.0"]], ["1.5", "2.0"], {Decimal("1.5"), Decimal(2)}),
        (
            list[Line],
            [[{"sku": "K", "price": 2}]],
            [{"sku": "K", "price": "2"}],
            [Line(sku="K", price=2)],
        ),
    ],
)
def test_every_spelling_of_a_value_is_recorded_alike(annotation, spellings, recorded, received):
    for sent in spellings:
        arguments = send(taking(annotation), {"it": sent})
        assert arguments[:3] == ({"it": received}, {"it": recorded}, ())
        assert type(arguments.kwargs["it"]) is type(received)


def test_spaces_around_a_decimal_are_dropped():
    assert send(taking(Decimal), {"it": " 5.10 "}).args == {"it": "5.10"}


@pytest.mark.parametrize("sent", [["1"] * 20_001, str([1] * 20_001)])
def test_a_call_that_is_too_large_to_repair_is_refused(sent):
    assert refusal(taking(list[int]), {"it": sent}).category == "invalid_params"


@pytest.mark.parametrize(
    ("annotation", "sent", "args"),
    [
        (int, "14", 14),
        (Unit, "KELVIN", "kelvin"),
        (Scale, "摄氏度", "celsius"),
        (Literal[1, 2], "2", 2),
        (dt.date | None, "2024/01/15", "2024-01-15"),
        (list[Line], '[{"sku": "K", "qty": "2"}]', [{"sku": "K", "qty": 2}]),
        (Line, {"sku": "K", "qty": None}, {"sku": "K"}),
        (Pet, {"kind": "Cat", "lives": "9"}, {"kind": "cat", "lives": 9}),
    ],
)
def test_typed_tools_get_the_same_repairs(annotation, sent, args):
    assert send(taking(annotation), {"it": sent}).args == {"it": args}


@pytest.mark.parametrize(
    ("annotation", "sent", "field"),
    [
        *[(kind, True, "it") for kind in (int, float, Decimal, Literal[1], str)],
        *[(kind, 0, "it") for kind in (bool, dt.date, dt.datetime, dt.time, dt.timedelta)],
        *[(dt.datetime, text, "it") for text in ("1700000000", "2024", "03/04/27")],
        *[(Decimal, text, "it") for text in ("NaN", "1_000", "1,000", "1e999999999")],
        (float, "inf", "it"),
        (float, 10**400, "it"),
        (set[int], [True], "it[0]"),
        (Line, {"sku": "K", "colour": "red"}, "it.colour"),
        (Point, {"x": 1, "z": 2}, "it.z"),
        (Tag, {"name": "a", "z": 2}, "it.z"),
        (Pet, {"kind": "cat"}, "it.lives"),
        (list[Annotated[int, Field(gt=0)]] | None, [1, 0], "it[1]"),
    ],
)
def test_what_pydantic_would_guess_or_drop_is_refused(annotation, sent, field):
    assert refusal(taking(annotation), {"it": sent}).fields == (field,)


def test_money_keeps_every_digit():
    raw = '{"it": 12345678901234567.89}'
    exact = send(taking(Decimal), raw)
    assert exact.kwargs == {"it": Decimal("12345678901234567.89")}
    assert exact.args == {"it": "12345678901234567.89"}
    assert send(
        taking(list[Line]), '{"it": "[{\\"sku\\": \\"K\\", \\"price\\": 0.10000000000000000001}]"}'
    ).kwargs["it"][0].price == Decimal("0.10000000000000000001")
    assert send(taking(Any), raw).kwargs == {"it": 12345678901234567.89}
    assert send(taking(int), '{"it": 9007199254740993.0}').kwargs == {"it": 9007199254740993}
    assert refusal(taking(int), '{"it": 9007199254740993.5}').fields == ("it",)


def test_an_iterator_is_not_used_up():
    assert list(send(taking(Iterable[int]), {"it": [1, 2]}).kwargs["it"]) == [1, 2]
    assert refusal(taking(list[int]), {"it": itertools.count()}).fields == ("it",)


def test_python_objects_can_be_sent_in_a_dict():
    @tool
    def order(amount: Decimal, day: dt.date, unit: Unit, lines: list[Line], rate: float): ...

    sent = {
        "amount": Decimal("10.50"),
        "day": dt.date(2024, 1, 15),
        "unit": Unit.KELVIN,
        "lines": [Line(sku="K")],
        "rate": Decimal("0.5"),
    }
    arguments = send(order, sent)
    assert (arguments.kwargs, arguments.repairs) == (sent, ())
    assert arguments.args == {
        "amount": "10.50",
        "day": "2024-01-15",
        "unit": "kelvin",
        "lines": [{"sku": "K"}],
        "rate": 0.5,
    }


def chinese_date(text):
    return text.translate(str.maketrans("年月/", "---", "日"))


@tool
def weather(
    city: Annotated[
        str,
        Field(validation_alias=AliasChoices("location", "city")),
        AfterValidator(lambda name: name.removesuffix("市")),
    ],
    day: Annotated[dt.date, BeforeValidator(chinese_date)] = dt.date(2030, 1, 1),
    unit: Annotated[Unit, BeforeValidator(lambda v: {"摄氏度": "celsius"}.get(v, v))] = Unit.KELVIN,
    days: int = Field(3, gt=0),
): ...


def test_aliases_and_normalisers_are_ordinary_pydantic():
    sent = {"location": "北京市", "day": "2024年01月15日", "unit": "摄氏度", "days": "2"}
    arguments = send(weather, sent)
    assert arguments.args == {"city": "北京", "day": "2024-01-15", "unit": "celsius", "days": 2}
    assert arguments.kwargs["day"] == dt.date(2024, 1, 15)
    assert arguments.repairs == (
        "days: read text as a number",
        "city: read from its alias location",
        "city: normalised",
        "day: normalised",
        "unit: normalised",
    )
    assert send(weather, arguments.args).repairs == ()
    assert list(weather.schema["properties"]) == ["city", "day", "unit", "days"]


def test_defaults_are_not_filled_in_and_do_not_change_the_key():
    short, full = (
        send(weather, {"city": "x", **more}) for more in ({}, {"days": 3, "unit": "kelvin"})
    )
    assert (short.args, short.kwargs, short.repairs) == (
        {"city": "x"},
        {"city": "x", "days": 3},
        (),
    )
    assert (
        weather.key(short.args)
        == weather.key(full.args)
        != weather.key(send(weather, {"city": "x", "days": 4}).args)
    )


@pytest.mark.parametrize(
    ("annotation", "spellings", "other"),
    [
        (Decimal, [10, 10.0, "10", "10.00"], "10.01"),
        (float, [2, 2.0, "2"], 2.5),
        (dt.datetime, ["2024-01-15T10:00:00Z", "2024-01-15T11:00+01:00"], "2024-01-15T10:00"),
        (uuid.UUID, [ID, ID.lower()], str(uuid.UUID(int=1))),
        (set[int], [[1, 2], [2, 1, 1]], [1]),
        (Line, [{"sku": "K"}, {"qty": 1, "price": None, "sku": "K"}], {"sku": "K", "qty": 2}),
        (Any, [1, 1.0], True),
    ],
)
def test_every_spelling_of_a_call_has_one_key(annotation, spellings, other):
    it = taking(annotation)
    (key,) = {it.key(send(it, {"it": spelling}).args) for spelling in spellings}
    assert key != it.key(send(it, {"it": other}).args)


def test_repair_reaches_under_a_normaliser_only_when_the_normaliser_fails():
    split = taking(
        Annotated[list[str], BeforeValidator(lambda v: v.split() if isinstance(v, str) else v)]
    )
    assert send(split, {"it": "a b"}).args == {"it": ["a", "b"]}
    assert send(weather, {"city": "x", "unit": "Celsius"}).args["unit"] == "celsius"


def test_a_normaliser_opens_no_door_to_guesses_or_crashes():
    for kind, sent in [
        (int, True),
        (float, "nan"),
        (dt.datetime, 20240115),
        (Line, {"sku": "K", "z": 1}),
    ]:
        assert refusal(taking(Annotated[kind, BeforeValidator(lambda v: v)]), {"it": sent}).fields
    for day in (20240115, "03/04/24"):
        assert "day must be a real date" in str(refusal(weather, {"city": "x", "day": day}))
    assert refusal(weather, {"city": "x", "location": "y"}).category == "invalid_params"
    assert refusal(weather, {}).fields == ("city",)


def test_a_models_own_validators_and_aliases_are_followed():
    class Trip(BaseModel):
        origin: Annotated[str, StringConstraints(to_upper=True)] = Field(alias="from")
        seat: int = Field(0, validation_alias=AliasPath("seats", 0))
        note: str = Field("", exclude=True)

        @model_validator(mode="before")
        @classmethod
        def old_name(cls, data):
            if "remark" in data:
                data["note"] = data.pop("remark")
            return data

    @tool
    def book(trip: Trip): ...

    arguments = send(book, {"trip": {"from": "osl", "seats": [4], "remark": "x"}})
    assert arguments.args == {"trip": {"origin": "OSL", "seat": 4, "note": "x"}}
    assert send(book, arguments.args).kwargs == arguments.kwargs
    assert "from" in book.schema["$defs"]["Trip"]["properties"]


def test_a_model_that_asks_for_extra_fields_gets_them():
    class Open(BaseModel, extra="allow"):
        price: Decimal

    assert send(taking(Open), {"it": {"price": "1", "z": 2}}).args == {"it": {"price": "1", "z": 2}}


def test_secrets_are_reported_and_never_quoted():
    class Login(BaseModel):
        pin: SecretStr

        @field_validator("pin")
        @classmethod
        def long_enough(cls, pin):
            if len(pin.get_secret_value()) < 8:
                raise ValueError(f"{pin.get_secret_value()} is too short")
            return pin

    arguments = send(taking(list[Login]), {"it": [{"pin": "open sesame"}]})
    assert (arguments.args, arguments.secrets) == (
        {"it": [{"pin": "open sesame"}]},
        ("open sesame",),
    )
    assert send(taking(str), {"it": SecretStr("abc")}).secrets == ("abc",)
    error = refusal(taking(Login), {"it": {"pin": "sesame"}})
    assert "<secret> is too short" in str(error)


def test_a_validator_cannot_quote_a_value_under_a_credential_name():
    def strong(text):
        raise ValueError(f"{text} is weak")

    @tool
    def sign_up(password: Annotated[str, AfterValidator(strong)]): ...

    assert "<secret> is weak" in str(refusal(sign_up, {"password": "hunter2"}))


def test_the_secrets_of_a_refused_call_are_found_wherever_they_landed():
    @tool
    def login(user: str, pin: SecretStr): ...

    assert login.secrets_in({"user": "ann", "pin": 1234}) == ("1234",)
    assert login.secrets_in({"user": "ann", "code": "1234"}) == ("1234",)
    assert login.secrets_in('{"pin": "12') == ('{"pin": "12',)
    assert weather.secrets_in('{"city": "Os') == ()


def test_a_recursive_union_cannot_take_forever():
    class And(BaseModel):
        op: Literal["and"]
        of: list[And | Or]

    class Or(BaseModel):
        op: Literal["or"]
        of: list[And | Or]

    And.model_rebuild()
    rule = {"op": "or", "of": []}
    for depth in range(30):
        rule = {"op": "or", "of": [rule]}
        if depth == 8:
            assert send(taking(And | Or), {"it": rule}).args == {"it": rule}
    assert "too deeply" in str(refusal(taking(And | Or), {"it": rule}))


def test_parameters_may_be_named_like_pydantics_attributes():
    @tool
    def odd(model_config: int, json: str, copy: bool, _id: int, schema: str, cls: str = ""): ...

    sent = {"model_config": 1, "json": "a", "copy": True, "_id": 2, "schema": "s"}
    assert send(odd, sent).kwargs == sent


def test_extra_keywords_have_their_annotation():
    @tool
    def count(name: str, **counts: int): ...

    assert send(count, {"name": "a", "x": "1"}).kwargs == {"name": "a", "x": 1}
    assert refusal(count, {"name": "a", "x": "many"}).fields == ("x",)


def test_what_a_partial_fixes_is_out_of_the_models_reach():
    def pay(amount: int, user: str, **notes): ...

    mine = tool(functools.partial(pay, user="me"))
    assert (mine.name, list(mine.schema["properties"])) == ("pay", ["amount"])
    assert refusal(mine, {"amount": 1, "user": "you"}).fields == ("user",)


@pytest.mark.parametrize(
    ("annotation", "good", "bad", "field"),
    [
        (int, 5, "5", ()),
        (int, 5, True, ()),
        (float, 5, None, ()),
        (None, None, 0, ()),
        (Awaitable[int], 5, None, ()),
        (list[int], (1, 2), [1, "2"], ("[1]",)),
        (Line, {"sku": "K", "price": Decimal(1)}, {"qty": 1}, ("sku",)),
        (Line | None, Line(sku="K"), "K", ()),
        (Tag, {"name": "a", "more": 1}, {"name": 1}, ("name",)),
        (Annotated[int, Field(gt=0)], 1, 0, ()),
        (dt.date, dt.date(2024, 1, 15), 0, ()),
    ],
)
def test_a_result_is_checked_and_never_changed(annotation, good, bad, field):
    it = returning(annotation)
    assert it.check_result(good) is good
    with pytest.raises(ToolError, match="invalid result") as caught:
        it.check_result(bad)
    assert (caught.value.category, caught.value.fields) == ("tool_internal", field)


def test_an_output_schema_checks_any_kind_of_object():
    it = returning(Any, output_schema={"properties": {"x": {"type": "number", "minimum": 0}}})
    assert it.check_result(Point(1)) == Point(1)
    for bad in ({"x": "1"}, Point(-1)):
        with pytest.raises(ToolError, match="invalid result: x"):
            it.check_result(bad)


def test_json_is_read_as_the_return_type():
    assert returning(list[Line]).typed_result([{"sku": "K", "price": "2"}]) == [
        Line(sku="K", price=2)
    ]
    with pytest.raises(ToolError, match="sku is required"):
        returning(Line).typed_result({})


@given(
    st.fixed_dictionaries(
        {},
        optional=dict.fromkeys(
            ["text", "count", "size", "flag", "limit", "other"],
            st.text(max_size=2) | st.integers() | st.floats() | st.booleans() | st.none(),
        ),
    )
    | st.fixed_dictionaries({"text": st.text("ab"), "count": st.integers(), "size": st.floats()})
)
def test_plain_scalars_get_the_answer_of_the_full_check(sent):
    def bare(text: str, count: int = 1, size: float = 1.0, flag: bool = False): ...

    def with_field(text: str, count: int = Field(5, ge=0), size: float = 1.0): ...

    def outcome(validate, signature):
        try:
            kwargs, args, *rest = validate(signature, sent)
            return repr([sorted(kwargs.items()), sorted(args.items()), rest])
        except ToolError as error:
            return str(error)

    for func in (bare, with_field):
        signature = tool(func).signature
        assert outcome(type(signature).validate, signature) == outcome(
            Signature.validate, signature
        )
