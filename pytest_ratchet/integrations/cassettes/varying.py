"""What a second run shows to vary, such as a fresh receipt id in a tool's result."""

import functools
import operator
from collections.abc import Iterable

from pytest_ratchet.integrations.cassettes import streams
from pytest_ratchet.integrations.cassettes.matching import Comparison, loosened
from pytest_ratchet.integrations.cassettes.placeholders import (
    Values,
    can_be_followed,
    follower,
    mapped,
)
from pytest_ratchet.trace.canonical import Json


class Varying:
    """Puts placeholders into *exchanges*, in place."""

    def __init__(self, exchanges: list[Json]) -> None:
        self._exchanges = exchanges
        self._names: dict[str, str] = {}

    def learn(self, left: Iterable[int], asked: Json, values: Values) -> None:
        """Make the nearest of the *left* requests fit *asked*, if they differ only in ids."""
        near = {}
        for index in left:
            found = list(Comparison(self._exchanges[index]["request"], asked, values).differences)
            if all(loosened(difference, str) is not None for difference in found):
                near[index] = found
        if not near:
            return
        index = min(near, key=lambda each: len(near[each]))
        for difference in near[index]:
            *parents, key = difference.path
            holder = functools.reduce(operator.getitem, parents, self._exchanges[index]["request"])
            holder[key] = loosened(difference, self._name)
        self._follow(self._exchanges[index:])

    def _name(self, text: str) -> str:
        return self._names.setdefault(text, f"<varies#{len(self._names) + 1}>")

    def _follow(self, exchanges: list[Json]) -> None:
        follow = follower({text: n for text, n in self._names.items() if can_be_followed(text)})
        for exchange in exchanges:
            response = exchange["response"]
            if "stream" in response:
                response["stream"] = streams.changed_whole(response["stream"], follow)
            exchange.update(mapped(exchange, follow))
