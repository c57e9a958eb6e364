"""A measurement: one number, or the lowest and highest that passing trials gave."""

from collections.abc import Iterable

from pytest_ratchet.trace.canonical import Json


def ends(measured: Json) -> tuple[float, float]:
    """The lowest and the highest."""
    low, high = measured if isinstance(measured, list) else (measured, measured)
    return low, high


def spread(measurements: Iterable[Json]) -> Json:
    """The measurement that spans them all."""
    numbers = [end for measured in measurements for end in ends(measured)]
    return [min(numbers), max(numbers)] if min(numbers) < max(numbers) else numbers[0]
