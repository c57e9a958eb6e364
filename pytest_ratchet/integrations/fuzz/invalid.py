"""Ways to break a valid call that no repair may undo."""

import json
from collections.abc import Iterator
from typing import Any

from hypothesis import strategies as st

from pytest_ratchet.harness.arguments.nodes import Branch, Node
from pytest_ratchet.integrations.fuzz.places import places, swapped

_LONGEST = 10_000


def invalid_forms(args: dict[str, Any], root: Node) -> st.SearchStrategy[Any]:
    """Calls that differ from *args* in one way that the schema forbids."""
    forms = [
        swapped(args, path, form)
        for path, value, branch in places(args, root)
        for form in _forms(value, branch)
        if path or isinstance(form, dict)
    ]
    return st.sampled_from([*forms, json.dumps(args)[:-1]])


def _forms(value: Any, branch: Branch) -> Iterator[Any]:
    rules = branch.keywords
    yield {"type": "object"} if branch.type in ("string", "boolean") else "not, this"
    if branch.type in ("integer", "number"):
        yield True
        yield from (rules[key] for key in ("exclusiveMinimum", "exclusiveMaximum") if key in rules)
        yield from (
            rules[key] + by for key, by in (("minimum", -1), ("maximum", 1)) if key in rules
        )
    if branch.type == "integer":
        yield 0.5
    if branch.enum is not None or branch.format == "date":
        yield "03/04/27"
    if isinstance(value, str | list):
        if rules.get("minLength") or rules.get("minItems"):
            yield value[:0]
        for key in ("maxLength", "maxItems"):
            if rules.get(key, _LONGEST) < _LONGEST:
                yield value[:1] * (rules[key] + 1)
    if isinstance(value, dict):
        for name in branch.required:
            yield {key: item for key, item in value.items() if key != name}
        if branch.closed:
            yield {**value, "unheard_of": 1}
