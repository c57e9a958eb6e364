"""The places in a call where one value can be swapped for another."""

from collections.abc import Iterator
from typing import Any

from pytest_ratchet.harness.arguments.nodes import Branch, Node, type_of
from pytest_ratchet.harness.arguments.problems import Path


def places(value: Any, node: Node, path: Path = ()) -> Iterator[tuple[Path, Any, Branch]]:
    """Each value whose place allows just one type, apart from null."""
    branches = [branch for branch in node.branches if branch.type != "null" and value is not None]
    if len(branches) == 1:
        yield path, value, branches[0]
        if type_of(value) == branches[0].type and isinstance(value, dict | list):
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                yield from places(item, node.child(key), (*path, key))


def swapped(data: Any, path: Path, value: Any) -> Any:
    """A copy of *data* with *value* at *path*."""
    if not path:
        return value
    copy = data.copy()
    copy[path[0]] = swapped(data[path[0]], path[1:], value)
    return copy
