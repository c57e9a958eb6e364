"""Postponed annotations find their types."""

from __future__ import annotations

import dataclasses
import enum
from typing import TYPE_CHECKING, Annotated, TypedDict

from pydantic import BaseModel, BeforeValidator

from tests.harness.driving import harness_of

if TYPE_CHECKING:
    import datetime as dt
    import uuid
    from decimal import Decimal as Money

    from not_installed import Thing


def step_of(func, **args):
    with harness_of(func).run() as run:
        return run.call(func.__name__, args)


def test_a_type_that_is_imported_only_for_type_checkers_is_found():
    def pay(amount: Money, day: dt.date, key: uuid.UUID | None = None) -> Money:
        return amount * day.day

    assert str(step_of(pay, amount="1.50", day="2030-01-02").value) == "3.00"
    assert "Money" not in globals()


def test_a_type_that_cannot_be_imported_is_named():
    def make(thing: Thing): ...

    assert "not_installed" in step_of(make, thing=1).message


def test_local_classes_may_name_each_other():
    class Size(enum.Enum):
        SMALL = "small"

    @dataclasses.dataclass
    class Box:
        size: Size

    class Order(TypedDict):
        box: Box

    def pack(order: Order) -> Box:
        return order["box"]

    assert step_of(pack, order={"box": {"size": "small"}}).value == Box(Size.SMALL)


def test_a_function_that_a_factory_has_returned_keeps_the_classes_that_it_uses():
    def factory():
        class Receipt(BaseModel):
            total: int

        def pay(total: int) -> Receipt:
            return Receipt(total=total)

        return pay

    assert step_of(factory(), total=2).value.total == 2


def test_a_normaliser_in_an_annotation_sees_local_names():
    codes = {"Peking": "Beijing"}

    def go(city: Annotated[str, BeforeValidator(lambda name: codes[name])]): ...

    assert step_of(go, city="Peking").args == {"city": "Beijing"}
