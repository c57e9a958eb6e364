"""The geometry of charts. Places are percentages, so that a chart fits any width."""

import datetime as dt
import math
from collections.abc import Sequence
from typing import NamedTuple

from pytest_ratchet.trace.canonical import Json


class Point(NamedTuple):
    """One period's value. ``y`` is measured from the top."""

    x: float
    y: float
    period: str
    value: float
    runs: int


class Chart(NamedTuple):
    """A measure over time, with the places and labels of its axes' ticks."""

    points: list[Point]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, float]]


def ticks(highest: float) -> list[float]:
    """Round, even values from zero to at least *highest*."""
    rough = (highest or 1) / 4
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 2.5, 5, 10) if power * factor >= rough)
    return [step * n for n in range(math.ceil(round(rough * 4 / step, 9)) + 1)]


def line_chart(periods: Sequence[dict[str, Json]], measure: str) -> Chart | None:
    """*measure* against time, or None if no period has it. A period is named by its ISO date."""
    known = [period for period in periods if period[measure] is not None]
    if not known:
        return None
    times = {p["period"]: dt.datetime.fromisoformat(p["period"]) for p in periods}
    first, last = min(times.values()), max(times.values())
    x = {
        name: round((time - first) / (last - first) * 100, 2) if last > first else 50
        for name, time in times.items()
    }
    levels = ticks(max(period[measure] for period in known))

    def y(value: float) -> float:
        return round(100 - value / levels[-1] * 100, 2)

    points = [
        Point(x[p["period"]], y(p[measure]), p["period"], p[measure], p["runs"]) for p in known
    ]
    hours = "%H:%M" if first.date() == last.date() else "%a %H:%M"
    style = hours if any("T" in name for name in times) else "%b %d"
    x_ticks: list[tuple[float, str]] = []
    for name in sorted(times, key=x.__getitem__):
        # A label needs a quarter of the width, and the last period always has one.
        if times[name] == last or (
            x[name] <= 75 and (not x_ticks or x[name] - x_ticks[-1][0] >= 25)
        ):
            x_ticks.append((x[name], times[name].strftime(style)))
    return Chart(sorted(points), x_ticks, [(y(level), level) for level in levels])
