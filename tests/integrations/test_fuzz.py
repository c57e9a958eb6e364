import asyncio
import datetime as dt
import enum
import json
import uuid
from decimal import Decimal
from typing import Annotated, Any, Literal

import pytest
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    HttpUrl,
    SecretStr,
    WrapValidator,
)

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.harness.errors import ToolError
from pytest_ratchet.harness.tools import Tool, tool
from pytest_ratchet.integrations.fuzz import FuzzFailure, fuzz


def share_tool(fixed=False):
    @tool(effect="read")
    def share(people: int, note: str = "") -> float:
        if fixed and not people:
            raise ToolError("Nobody to share with.")
        return 100 / people

    return share


def test_a_failure_is_shrunk_kept_and_run_ever_after(tmp_path):
    with pytest.raises(FuzzFailure, match="the body raised ZeroDivisionError") as caught:
        fuzz(share_tool(), cases=tmp_path)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    kept = (tmp_path / "share.json").read_text()
    assert json.loads(kept)["cases"] == [{"kind": "valid", "arguments": {"people": 0}}]

    fuzz(share_tool(fixed=True), cases=tmp_path, max_examples=20)
    with pytest.raises(FuzzFailure):
        fuzz(share_tool(), cases=tmp_path)
    assert (tmp_path / "share.json").read_text() == kept


def test_a_kept_case_finds_what_the_search_would_not(tmp_path):
    @tool(effect="read")
    def look(word: str) -> None:
        assert word[::-1] != "tsohg fo ecart"

    case = {"kind": "valid", "arguments": {"word": "tsohg fo ecart"[::-1]}}
    text = json.dumps({"format": 1, "tool": "look", "cases": [case]}, indent=1)
    fuzz(look, cases=tmp_path, max_examples=10)
    (tmp_path / "look.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    with pytest.raises(FuzzFailure, match="trace of ghost"):
        fuzz(look, cases=tmp_path, max_examples=10)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("<<<<<<<", "not a file of fuzz cases"),
        ('{"format": 2}', "Upgrade"),
        ('{"format": 1}', "tool"),
    ],
)
def test_a_damaged_file_is_named_and_left_alone(tmp_path, text, words):
    (tmp_path / "share.json").write_text(text)
    with pytest.raises(RatchetError, match=rf"share\.json.*{words}"):
        fuzz(share_tool(), cases=tmp_path)
    assert (tmp_path / "share.json").read_text() == text


def test_a_writes_body_runs_only_when_asked():
    paid = []

    @tool(scopes=["pay"])
    def pay(cents: Annotated[int, Field(gt=0, le=500)]) -> None:
        paid.append(cents)

    fuzz(pay, max_examples=20)
    assert paid == []
    fuzz(pay, writes=True, max_examples=20)
    assert paid and all(type(cents) is int and 0 < cents <= 500 for cents in paid)


def test_the_same_seed_sends_the_same_calls():
    def calls(seed):
        seen = []
        fuzz(tool(lambda n: seen.append(n), name="f", effect="read"), seed=seed, max_examples=15)
        return seen

    assert calls(1) == calls(1) != calls(2)


def swallow(value, handler):
    try:
        return handler(value)
    except ValueError:
        return value


@pytest.mark.parametrize(
    ("annotation", "result", "words"),
    [
        (Annotated[int, Field(ge=0), WrapValidator(swallow)], 0, "would reach the body"),
        (Annotated[int, BeforeValidator(lambda v: v * 2)], 0, "messy arguments become"),
        (Annotated[str, AfterValidator(lambda v: v[0])], 0, "a validator raised IndexError"),
        (int, None, "invalid result"),
    ],
)
def test_each_check_can_fail(annotation, result, words):
    @tool(effect="read")
    def read(it: annotation) -> int:
        return result

    with pytest.raises(FuzzFailure, match=words):
        fuzz(read)


def test_an_async_body_is_awaited_also_from_a_running_loop():
    @tool(effect="read")
    async def first(items: list[int]) -> int:
        return items[0]

    async def main():
        fuzz(first)

    for start in (lambda: fuzz(first), lambda: asyncio.run(main())):
        with pytest.raises(FuzzFailure, match="IndexError"):
            start()


def test_a_tool_that_accepts_nothing_is_not_called_tested():
    def known(code):
        assert code[::-1] == "7-XQ"
        return code

    def look(code: Annotated[str, AfterValidator(known)]): ...

    with pytest.raises(RatchetError, match="nothing was tested"):
        fuzz(tool(look), max_examples=10)
    fuzz(tool(look, examples=[{"code": "7-XQ"[::-1]}]), max_examples=10)


class Unit(enum.Enum):
    C = "celsius"
    K = "kelvin"


class Part(BaseModel):
    sku: Annotated[str, Field(pattern=r"^[A-Z]-\d+$")]
    parts: list["Part"] = []


@pytest.mark.parametrize(
    "annotation",
    [
        *(float, bool, Any, Unit | None, Literal[1, 2], int | str, SecretStr, Part, HttpUrl),
        *(dt.date, dt.datetime, dt.time, dt.timedelta, uuid.UUID, set[int], dict[str, float]),
        tuple[int, str],
        Annotated[Decimal, Field(gt=0, decimal_places=2)],
        Annotated[list[str], Field(min_length=1, max_length=2)],
        Annotated[int, BeforeValidator(lambda v: v), Field(multiple_of=5)],
        Annotated[str, BeforeValidator(str.strip)],
    ],
    ids=lambda kind: str(kind)[:40],
)
def test_a_sound_tool_passes_whatever_its_types(annotation):
    seen = []

    @tool(effect="read")
    def read(it: annotation) -> None:
        seen.append(repr(it))

    fuzz(read, max_examples=20)
    assert len(seen) > 1


def test_real_schemas_pass(shared_data):
    for entry in json.loads((shared_data / "tau-bench/airline-tools.json").read_text()):
        name, schema = entry["function"]["name"], entry["function"]["parameters"]
        fuzz(Tool.from_schema(name, schema, lambda **a: a, effect="read"), max_examples=8)
