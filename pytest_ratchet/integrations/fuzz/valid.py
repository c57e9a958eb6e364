"""Values that a schema allows. What it asks beyond these keywords is left to its validator."""

import datetime as dt
import math
import re
from decimal import Decimal
from typing import Any

from hypothesis import strategies as st

from pytest_ratchet.harness.arguments.nodes import Branch, Node, type_of
from pytest_ratchet.harness.arguments.scalars import DECIMAL

_DEEPEST = 4
_MOST_ITEMS = 4
_CHARACTERS = st.characters(codec="utf-8")
_WORDS = st.text("abcdefghijklmnopqrstuvwxyz", min_size=1, max_size=8)
_URLS = _WORDS.map("https://example.invalid/{}".format)
_FORMATS: dict[str | None, st.SearchStrategy[str]] = {
    "date": st.dates().map(str),
    "date-time": st.datetimes(timezones=st.just(dt.UTC)).map(dt.datetime.isoformat),
    "time": st.times(timezones=st.just(dt.UTC)).map(str),
    "duration": st.integers(0, 10**7).map("PT{}S".format),
    "email": _WORDS.map("{}@example.com".format),
    "hostname": _WORDS.map("{}.invalid".format),
    # A read's body runs with these, so they are names and addresses reserved for documentation.
    "ipv4": st.ip_addresses(network="192.0.2.0/24").map(str),
    "ipv6": st.ip_addresses(network="2001:db8::/32").map(str),
    "uri": _URLS,
    "uuid": st.uuids().map(str),
    "uuid4": st.uuids(version=4).map(str),
}


def valid_values(node: Node, depth: int = 0) -> st.SearchStrategy[Any]:
    """Values for one place in a schema. At the top, that is the object of arguments."""
    branches = [b for b in node.branches if b.type == "object"] if depth == 0 else node.branches
    if depth >= _DEEPEST:  # end a recursive schema by its simplest way out
        branches = [b for b in branches if b.type not in ("array", "object")] or branches
    if depth > 4 * _DEEPEST:
        return st.nothing()
    return st.deferred(lambda: st.one_of([_values(branch, depth) for branch in branches]))


def _values(branch: Branch, depth: int) -> st.SearchStrategy[Any]:
    if branch.enum is not None:
        kinds = (branch.type, "integer") if branch.type == "number" else (branch.type,)
        return st.sampled_from([member for member in branch.enum if type_of(member) in kinds])
    match branch.type:
        case "null":
            return st.none()
        case "boolean":
            return st.booleans()
        case "integer" | "number":
            return _numbers(branch)
        case "string":
            return _numbers(branch).map(str) if branch.format == DECIMAL else _texts(branch)
        case "array":
            return _arrays(branch, depth)
    return _objects(branch, depth)


def _numbers(branch: Branch) -> st.SearchStrategy[Any]:
    rules = branch.keywords
    low = rules.get("minimum", rules.get("exclusiveMinimum"))
    high = rules.get("maximum", rules.get("exclusiveMaximum"))
    unit = rules.get("multipleOf") or (0.01 if branch.format == DECIMAL else None)
    if branch.type == "number" and unit is None:
        return st.floats(low, high, allow_nan=False, allow_infinity=False)
    step = Decimal(str(unit or 1))
    least = None if low is None else math.ceil(Decimal(str(low)) / step)
    most = None if high is None else math.floor(Decimal(str(high)) / step)
    kind = int if step == int(step) else float
    if least is not None and most is not None and least > most:
        return st.nothing()
    return st.integers(least, most).map(
        lambda count: count * int(step) if kind is int else float(count * step)
    )


def _texts(branch: Branch) -> st.SearchStrategy[str]:
    rules = branch.keywords
    if branch.format in _FORMATS:
        return _FORMATS[branch.format]
    try:
        return st.from_regex(re.compile(rules["pattern"]), fullmatch=True, alphabet=_CHARACTERS)
    except (KeyError, re.error):  # Python cannot read every pattern of JSON Schema's
        return st.text(
            _CHARACTERS, min_size=rules.get("minLength", 0), max_size=rules.get("maxLength")
        )


def _arrays(branch: Branch, depth: int) -> st.SearchStrategy[list[Any]]:
    fixed = [valid_values(branch.child(index), depth + 1) for index in range(len(branch.prefix))]
    least = max(branch.keywords.get("minItems", 0) - len(fixed), 0)
    most = least + _MOST_ITEMS * (depth < _DEEPEST)
    most = max(min(most, branch.keywords.get("maxItems", math.inf) - len(fixed)), least)
    rest = st.lists(
        valid_values(branch.rest, depth + 1),
        min_size=least,
        max_size=None if branch.closed else most,
        unique_by=repr if branch.keywords.get("uniqueItems") else None,
    )
    return st.builds(lambda head, tail: [*head, *tail], st.tuples(*fixed), rest)


def _objects(branch: Branch, depth: int) -> st.SearchStrategy[dict[str, Any]]:
    def fields(names: list[str]) -> dict[str, st.SearchStrategy[Any]]:
        return {name: valid_values(branch.child(name), depth + 1) for name in names}

    if not (
        depth == 0 or depth >= _DEEPEST or branch.closed or branch.properties or branch.required
    ):
        keys = _WORDS | st.integers(0, 99).map(str)
        return st.dictionaries(keys, valid_values(branch.rest, depth + 1), max_size=_MOST_ITEMS)
    optional = [name for name in branch.properties if name not in branch.required]
    return st.fixed_dictionaries(
        fields(branch.required), optional=fields(optional * (depth < _DEEPEST))
    )
