import collections
import dataclasses
import datetime as dt
import enum
import ipaddress
import sys
from decimal import Decimal
from pathlib import Path, PureWindowsPath
from typing import Generic, NamedTuple, TypeVar
from zoneinfo import ZoneInfo

import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_ratchet.store.chain import dumps, loads
from pytest_ratchet.store.codec import is_flat, is_plain, pack, unpack
from pytest_ratchet.trace.canonical import Unrepresentable, canonical

T = TypeVar("T")


class Colour(enum.StrEnum):
    RED = "red"


class Access(enum.Flag):
    READ = 1
    WRITE = 2


class Point(NamedTuple):
    x: int
    y: Decimal


class Name(str):
    pass


@dataclasses.dataclass(frozen=True, slots=True)
class Line:
    price: Decimal
    colour: Colour = Colour.RED


class Receipt(pydantic.BaseModel, extra="allow"):
    receipt_id: str = pydantic.Field(alias="id")
    cents: int
    lines: tuple[Line, ...] = ()
    token: pydantic.SecretStr | None = None

    @pydantic.field_validator("cents")
    @classmethod
    def in_cents(cls, value):
        return value * 100


class Page(pydantic.BaseModel, Generic[T]):
    items: list[T]


def stored(value):
    return unpack(loads(dumps(pack(value))))


@pytest.mark.parametrize(
    "value",
    [
        *(2.0, -0.0, float("nan"), 1 + 2j, "\ud800", Decimal("10.50"), Name("n"), range(1, 9, 2)),
        *(Colour.RED, Access.READ | Access.WRITE, Point(1, Decimal("2.0")), Line(Decimal(1))),
        *(Path("a/b"), PureWindowsPath("c:/x"), ipaddress.ip_network("192.0.2.0/24")),
        *(collections.OrderedDict(b=1, a=2), collections.Counter("aab"), collections.deque([1])),
        *({"$type": ["set", [1]]}, {"$decimal": "1"}, {(1, 2): {3}, None: frozenset()}),
        *(pydantic.HttpUrl("https://example.com/a"), pydantic.RootModel[list[int]]([1])),
        dt.datetime(2024, 10, 27, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Paris")),
        Receipt(id="r", cents=2, lines=[Line(Decimal("1.10"))], token="s", more=(1,)),
        Page[Point](items=[Point(1, Decimal(2))]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_comes_back_with_its_types(value):
    back = stored(value)
    assert type(back) is type(value)
    assert repr(back) == repr(value)
    assert canonical(back) == canonical(value)
    assert not is_plain(value, canonical(value)) or "$type" in value


scalars = st.one_of(
    *(st.none(), st.booleans(), st.integers(), st.floats(), st.text(), st.binary(), st.uuids()),
    *(st.decimals(allow_nan=False), st.fractions(), st.dates(), st.times(), st.timedeltas()),
    st.datetimes(timezones=st.none() | st.just(dt.UTC)),
)
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.text() | scalars, inner),
    max_leaves=8,
)


@given(values)
def test_any_mix_of_standard_types_comes_back(value):
    assert repr(stored(value)) == repr(value)
    if is_plain(value, canonical(value)):
        assert repr(loads(dumps(canonical(value)))) == repr(value)


def test_an_integer_too_long_to_print_comes_back():
    assert stored(10**5000) == 10**5000


def test_a_class_made_in_a_function_is_the_latest_of_its_name():
    def make():
        class Local(pydantic.BaseModel):
            n: int

        return Local

    packed = pack(make()(n=1))
    latest = make()
    assert unpack(packed) == latest(n=1)


def test_a_name_in_the_store_imports_nothing_and_calls_nothing(tmp_path, monkeypatch):
    (tmp_path / "not_loaded.py").write_text("raise SystemExit")
    monkeypatch.syspath_prepend(tmp_path)
    assert unpack({"$type": ["dataclass", {"n": 1}, "not_loaded:Thing"]}) == {"n": 1}
    assert "not_loaded" not in sys.modules
    target = str(tmp_path / "made")
    for name in ("os:mkdir", "logging:FileHandler"):
        assert unpack({"$type": ["text", target, name]}) == target
    assert not Path(target).exists()


def test_a_class_that_has_changed_gives_defaults_or_plain_data():
    name = f"{__name__}:Line"
    assert unpack({"$type": ["dataclass", {"price": 1, "gone": 2}, name]}) == Line(1)
    assert unpack({"$type": ["dataclass", {"cost": 1}, name]}) == {"cost": 1}


def test_a_secret_whose_class_is_not_loaded_is_still_marked():
    assert canonical(unpack({"$type": ["secret", "s", "gone:Key"]})) == {"$secret": "s"}


def test_a_model_with_a_field_that_only_it_can_dump_comes_back():
    class Odd(pydantic.BaseModel):
        n: int
        client: object = pydantic.Field(default=None, exclude=True)

    assert stored(Odd(n=1, client=object())) == Odd(n=1)


def test_what_cannot_be_recorded_is_refused_by_its_path():
    cycle = []
    cycle.append(cycle)
    with pytest.raises(Unrepresentable, match=r"output\.a\[0\] is of type object"):
        pack({"a": [object()]}, "output")
    with pytest.raises(Unrepresentable, match="contains itself"):
        pack(cycle)


@pytest.mark.parametrize(
    ("value", "flat"),
    [
        ({"a": "é", "b": 1, "c": 0.5, "d": True, "e": None}, True),
        ({}, True),
        *(({"a": item}, False) for item in (2.0, float("nan"), 2**63, "\ud800", [], Decimal(1))),
        *(({key: 1}, False) for key in (1, "$date", "\ud800")),
        ([1], False),
    ],
)
def test_only_a_dict_that_is_its_own_canonical_form_is_flat(value, flat):
    assert is_flat(value) is flat
    assert not flat or repr(canonical(value)) == repr(value)
