"""The forecast tools: a service's API, and a cache that answers when the API cannot."""

import datetime as dt
import re
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import AfterValidator, AliasChoices, BaseModel, BeforeValidator, Field

from pytest_ratchet import Harness, ToolError, tool

LIVE = {"北京": -3.0, "Oslo": -8.5}
CACHED = {"北京": -2.0}
UNITS = {"摄氏度": "celsius", "华氏度": "fahrenheit"}


def without_city_suffix(name: str) -> str:
    return name.removesuffix("市")


def from_chinese_date(value: object) -> object:
    parts = re.fullmatch(r"(\d{4})年(\d\d?)月(\d\d?)日", str(value))
    return dt.date(*map(int, parts.groups())) if parts else value


def from_chinese_unit(value: object) -> object:
    return UNITS.get(str(value), value)


City = Annotated[
    str,
    Field(validation_alias=AliasChoices("city", "location")),
    AfterValidator(without_city_suffix),
]
Day = Annotated[dt.date, BeforeValidator(from_chinese_date)]
Unit = Annotated[Literal["celsius", "fahrenheit"], BeforeValidator(from_chinese_unit)]


class Forecast(BaseModel):
    city: str
    degrees: float
    unit: str
    stale: bool


@dataclass
class Service:
    """Stands in for a weather provider."""

    up: bool = True

    def ping(self) -> None:
        if not self.up:
            raise ConnectionRefusedError("the weather service does not answer")


def look_up(table: dict[str, float], city: str, unit: str) -> Forecast:
    if city not in table:
        raise ToolError(f"There is no forecast for {city}.")
    degrees = table[city] if unit == "celsius" else table[city] * 9 / 5 + 32
    return Forecast(city=city, degrees=round(degrees, 1), unit=unit, stale=table is CACHED)


def harness_for(service: Service) -> Harness:
    """The API loads as a group. If its probe fails, the group rolls back and the cache answers."""

    @tool(effect="read")
    def cached_forecast(city: City, day: Day, unit: Unit = "celsius") -> Forecast:
        return look_up(CACHED, city, unit)

    @tool(
        effect="read",
        timeout=30,
        fallback=cached_forecast,
        probe=service.ping,
        examples=[{"city": "Oslo", "day": "2024-01-15"}],
    )
    def forecast(city: City, day: Day, unit: Unit = "celsius") -> Forecast:
        """The temperature in a city on a day."""
        service.ping()
        return look_up(LIVE, city, unit)

    harness = Harness()
    harness.load("weather_api", [forecast])
    return harness
