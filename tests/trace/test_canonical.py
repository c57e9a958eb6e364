import dataclasses
import datetime as dt
import enum
import json
import os
import subprocess
import sys
import uuid
from decimal import Decimal, localcontext
from pathlib import PurePosixPath, PureWindowsPath

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import AnyUrl, BaseModel

from pytest_ratchet import RatchetError, Step
from pytest_ratchet.trace.canonical import canonical, encode, fingerprint
from pytest_ratchet.trace.text import as_text, printable, show


class Seat(BaseModel, frozen=True):
    row: int


class Cabin(BaseModel):
    seats: set[Seat]


@dataclasses.dataclass
class Fare:
    total: Decimal
    day: dt.date


class Unit(enum.StrEnum):
    CELSIUS = "celsius"


def digest(value):
    return fingerprint(canonical(value))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}),
        ({1: "a", 2: "b"}, {2.0: "b", 1: "a"}),
        ({3, 1, 2}, frozenset([2, 3, 1])),
        (2, 2.0),
        (0, -0.0),
        (10**16, 1e16),
        (2**70, float(2**70)),
        ((1, 2), [1, 2]),
        (Decimal("10.50"), Decimal("10.5")),
        (Decimal("1E+2"), Decimal("100.0")),
        (Decimal("1.0E+400"), Decimal("10E+399")),
        (float("nan"), -float("nan")),
        (Seat(row=1), {"row": 1}),
        (Cabin(seats={Seat(row=1), Seat(row=2)}), Cabin(seats={Seat(row=2), Seat(row=1)})),
        (Fare(Decimal(1), dt.date(2024, 1, 2)), {"day": dt.date(2024, 1, 2), "total": Decimal(1)}),
        ({Unit.CELSIUS: Unit.CELSIUS}, {"celsius": "celsius"}),
        (PureWindowsPath("a\\b"), PurePosixPath("a/b")),
        (AnyUrl("https://example.com/a"), "https://example.com/a"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_spellings_of_one_value_have_one_fingerprint(one, other):
    assert digest(one) == digest(other)


def test_different_values_have_different_fingerprints():
    values = [
        *(None, float("nan"), float("inf"), -float("inf"), True, False, 1, 0, "1", "", "nan"),
        *(b"1", Decimal(1), Decimal("NaN"), {"$decimal": "1"}, {"$map": [["$decimal", "1"]]}),
        *([1], {1}, {"1": 1}, {1: 1}, {True: 1}, [], {}, set(), "\ud800", "\\ud800", "\ud801"),
        *(dt.date(2024, 1, 2), "2024-01-02", dt.datetime(2024, 1, 2), dt.timedelta(1)),
        *(uuid.UUID(int=1), 2**64, 2**64 + 1, 10**5000, 10**5000 + 1, 0.1 + 0.2, 0.3),
    ]
    assert len({digest(value) for value in values}) == len(values)


def test_decimals_are_not_rounded_to_the_callers_context():
    with localcontext(prec=2):
        assert canonical(Decimal("1234.560")) == {"$decimal": "1234.56"}


def test_the_bytes_are_fixed_under_every_hash_seed():
    code = (
        "from pytest_ratchet.trace.canonical import canonical, encode;"
        "value = {'s': {'b', 'c', 'a'}, 'f': [1e-7, 1e16, 2.5], 'b': b'\\0', 't': '\\u5317'};"
        "print(ascii(encode(canonical(value)).decode()))"
    )
    expected = (
        '{"b":{"$bytes":"AA=="},"f":[1e-07,10000000000000000,2.5],'
        '"s":{"$set":["a","b","c"]},"t":"北"}'
    )
    for seed in ("1", "2"):
        env = {**os.environ, "PYTHONHASHSEED": seed}
        printed = subprocess.check_output([sys.executable, "-c", code], env=env, text=True)
        assert printed.strip() == ascii(expected)


SCALARS = st.one_of(
    *(st.none(), st.booleans(), st.integers(), st.floats(), st.binary(), st.dates(), st.uuids()),
    st.decimals(allow_nan=False),
    st.text(st.characters(exclude_categories=())),
)
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner) | st.dictionaries(SCALARS, inner) | st.frozensets(SCALARS),
    max_leaves=12,
)


@given(VALUES)
def test_a_canonical_value_survives_both_json_libraries_and_a_second_pass(value):
    data = canonical(value)
    assert encode(orjson.loads(orjson.dumps(data))) == encode(data)
    assert encode(json.loads(encode(data))) == encode(data)
    assert encode(canonical(data)) == encode(data)


def test_an_unknown_object_is_named_by_its_path_and_never_by_its_address():
    with pytest.raises(RatchetError, match=r"^order\.items\[1\]\.lock is of type object") as caught:
        canonical({"items": [1, {"lock": object()}]}, "order")
    assert "0x" not in str(caught.value)


def test_a_value_that_contains_itself_is_refused():
    loop = []
    loop.append(loop)
    with pytest.raises(RatchetError, match="contains itself"):
        canonical(loop)


def test_a_step_keeps_its_result_when_the_tool_changes_the_object_later():
    cart = ["apple"]
    step = Step("cart", value=cart)
    cart.append("pear")
    assert step.message == '["apple"]'


def test_text_for_a_model_has_no_tags():
    fare = Fare(Decimal("9.50"), dt.date(2024, 1, 2))
    assert as_text(canonical(fare)) == '{"total": "9.5", "day": "2024-01-02"}'


def test_text_for_a_terminal_is_one_short_inert_line():
    assert printable("a\x1b[2J\nb\u202e") == "a\\x1b[2J\\nb\\u202e"
    assert show(canonical(Decimal(10))) == "10"
    assert len(show("x" * 500)) == 80
    assert printable(" ::error::a ##[group] x.py::t") == " \\x3a:error::a ##\\x5bgroup] x.py::t"
