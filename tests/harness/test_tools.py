from __future__ import annotations

import asyncio
import functools
import inspect
from unittest.mock import AsyncMock, Mock

import pytest
from pydantic import BaseModel

from pytest_ratchet import Harness
from pytest_ratchet.errors import RatchetError
from pytest_ratchet.harness.errors import ToolError
from pytest_ratchet.harness.tools import Tool, tool
from tests.harness.arguments.calls import send

OBJECT = {"type": "object"}


@tool
def refund(order_id: str, cents: int = 100) -> str:
    """Refund an order."""
    return f"{order_id}:{cents}"


def snapshot_of(*tools):
    return Harness(tools, store=":memory:").snapshot


def named(*names):
    return snapshot_of(*(Tool.from_schema(name, OBJECT, dict) for name in names))


def test_a_tool_is_a_write_and_still_the_plain_function():
    assert (refund.effect, refund.idempotent, refund.timeout, refund.retries) == (
        "write",
        False,
        None,
        3,
    )
    assert refund("A1", cents=5) == "A1:5"
    assert (refund.__name__, refund.__doc__) == ("refund", "Refund an order.")
    assert list(inspect.signature(refund).parameters) == ["order_id", "cents"]


@pytest.mark.parametrize(
    "options",
    [
        {"effect": "reed"},
        {"timeout": 0},
        {"timeout": "5"},
        {"retries": -1},
        {"idempotent": "no"},
        {"probe": True},
        {"fallback": "refund"},
        {"dry_run": True},
    ],
)
def test_a_meaningless_option_is_refused_where_it_is_given(options):
    with pytest.raises(RatchetError, match=f"refund: {next(iter(options))} must be"):
        tool(refund, **options)


def test_a_lone_name_is_not_taken_for_its_letters():
    it = tool(refund, scopes="pay", free_text="note", requires=refund)
    assert (it.scopes, it.free_text, it.requires) == (("pay",), ("note",), ("refund",))


def test_what_is_no_function_is_refused():
    def pages():
        yield 1

    with pytest.raises(RatchetError, match="by keyword"):
        tool("read")
    with pytest.raises(RatchetError, match="generator"):
        tool(pages)


def test_postponed_annotations_may_name_local_classes():
    class Order(BaseModel):
        id: int

    @tool(effect="read")
    def copy(order: Order) -> Order: ...

    assert send(copy, {"order": {"id": 1}}).kwargs == {"order": Order(id=1)}
    with pytest.raises(ToolError):
        copy.check_result(None)


def test_a_method_is_bound_with_the_methods_that_its_options_name():
    class Shop:
        def __init__(self, name):
            self.name = name

        def is_up(self):
            return self.name

        def cached(self, sku: str) -> str:
            return f"{self.name} cache"

        @tool(effect="read", fallback=cached, probe=is_up)
        def price(self, sku: str) -> str:
            return f"{self.name} {sku}"

    north, south = Shop("north"), Shop("south")
    assert (north.price("K"), south.price("K")) == ("north K", "south K")
    assert (north.price.fallback("K"), south.price.probe()) == ("north cache", "south")
    assert north.price is north.price
    assert list(north.price.schema["properties"]) == ["sku"]
    assert "from an instance" in snapshot_of(Shop.price).unavailable["price"]


def test_any_callable_can_be_a_tool():
    class Search:
        """Find things."""

        async def __call__(self, query: str) -> list[str]:
            return [query]

    async def fetch(client, page: int) -> int:
        return page

    @functools.wraps(fetch)
    def logged(*args, **kwargs):
        return fetch(*args, **kwargs)

    search = tool(Search())
    assert (search.name, search.description, search.is_async) == ("Search", "Find things.", True)
    assert asyncio.run(search("a")) == ["a"]
    for func in (fetch, logged):
        bound = tool(functools.partial(func, object()))
        assert (bound.name, list(bound.schema["properties"])) == ("fetch", ["page"])
        with Harness([bound], store=":memory:").run() as run:
            assert run.call("fetch", {"page": 2}).value == 2
    for mock, is_async in ((Mock(), False), (AsyncMock(), True)):
        mocked = Tool.from_schema("mocked", OBJECT, mock)
        assert (send(mocked, {"a": 1}).kwargs, mocked.is_async) == ({"a": 1}, is_async)
        assert mocked.contract["effect"] == "write"


def test_definitions_have_each_providers_form():
    function = {"name": "refund", "description": "Refund an order.", "parameters": refund.schema}
    assert refund.export("openai") == {"type": "function", "function": function}
    assert refund.export("openai-responses") == {"type": "function", **function, "strict": False}
    assert refund.export("anthropic") == {
        "name": "refund",
        "description": "Refund an order.",
        "input_schema": {
            "type": "object",
            "properties": {
                "order_id": {"type": "string"},
                "cents": {"type": "integer", "default": 100},
            },
            "required": ["order_id"],
            "additionalProperties": False,
        },
    }


def test_a_name_that_providers_forbid_is_respelt_and_found_again():
    names = ["math.sum", "x" * 100, "天气", "时间"]
    snapshot = named(*names)
    exported = [definition["name"] for definition in snapshot.schemas("anthropic")]
    assert exported[0] == "math_sum"
    assert all(name.isascii() and len(name) <= 64 for name in exported)
    assert [snapshot.resolve(name)[0].name for name in exported] == names
    with pytest.raises(RatchetError, match="one name"):
        named("a.b", "a_b").schemas()


@pytest.mark.parametrize(
    "sent",
    [
        "functions.get_tide",
        "default_api:get_tide",
        "functions.get_tide:0",
        " get_tide\n",
        "GetTide",
        "get-tide",
        "`get_tide`",
        "get_tide()",
        "get_tide<|channel|>commentary",
        "get_tideget_tide",
    ],
)
def test_a_name_with_one_reading_is_repaired(sent):
    found, repairs = named("get_tide", "get_time").resolve(sent)
    assert (found.name, len(repairs)) == ("get_tide", 1)


@pytest.mark.parametrize(
    "sent",
    ["get_tid", "tide", "staging.get_tide", "GETTIME", "", None, ["x"], "x" * 10**6],
    ids=range(8),
)
def test_a_name_is_never_guessed(sent):
    with pytest.raises(ToolError, match=r"Call one of: .*get_tide") as caught:
        named("get_tide", "get_time", "getTime").resolve(sent)
    assert caught.value.category == "invalid_params"
    assert len(str(caught.value)) < 300


def test_the_exact_name_comes_before_any_prefix():
    assert named("functions.sum", "sum").resolve("functions.sum")[0].name == "functions.sum"
