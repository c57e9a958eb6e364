"""The description of a tool that baselines lock, the same however its schema is spelt."""

import dataclasses
import json
from collections import Counter, deque
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from pytest_ratchet.harness.arguments.annotations import underlying
from pytest_ratchet.harness.arguments.nodes import TYPES, Branch, Node
from pytest_ratchet.harness.errors import ToolError
from pytest_ratchet.trace.canonical import Json, canonical, encode

if TYPE_CHECKING:
    from pytest_ratchet.harness.tools.model import Tool

# Models that refer to one another have more paths than anyone could read.
_MAX_PATHS = 2_000
_NUMBERS = ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum")
_BOUNDS = {
    "integer": _NUMBERS,
    "number": _NUMBERS,
    "string": ("minLength", "maxLength"),
    "array": ("minItems", "maxItems"),
    "object": ("minProperties", "maxProperties"),
}
_CHECKS = (
    *("pattern", "format", "multipleOf", "uniqueItems", "contains", "minContains", "maxContains"),
    *("propertyNames", "patternProperties", "dependencies", "dependentRequired"),
    *("dependentSchemas", "unevaluatedItems", "unevaluatedProperties", "not", "if", "then", "else"),
)
_PROSE = ("title", "description", "examples", "$comment")


def describe(tool: "Tool[..., Any]") -> Json:
    """A tool's contract, as a canonical value."""
    try:
        parameters, result = _paths(tool.signature.described), _paths(tool.result.described)
    except ToolError:  # admission has reported it
        parameters, result = {}, {}
    for facts in result.values():
        facts.pop("default", None)  # the steps show what a result held
    function = underlying(tool.func)
    module = (getattr(function, "__module__", None) or "").rpartition(".")[2]
    return canonical(
        {
            "origin": f"{module}:{getattr(function, '__qualname__', '')}",
            "effect": tool.effect,
            "idempotent": tool.idempotent,
            "timeout": tool.timeout,
            "retries": tool.retries,
            "fallback": tool.fallback_name,
            "scopes": tool.scopes,
            "free_text": sorted(tool.free_text),
            "requires": sorted(tool.requires),
            "reconcile": tool.reconcile is not None,
            "policies": {name: dataclasses.asdict(p) for name, p in tool.policies.items()},
            "parameters": parameters,
            "result": result,
        }
    )


def _paths(root: Node) -> dict[str, dict[str, Any]]:
    """The facts about each place in a value, under paths such as ``lines[].sku``."""
    paths: dict[str, dict[str, Any]] = {}
    waiting = deque([("", [root], False, frozenset[Node]())])
    while waiting and len(paths) < _MAX_PATHS:
        path, nodes, required, outer = waiting.popleft()
        branches = [branch for node in nodes for branch in node.branches]
        paths[path] = _facts(branches) | ({"required": True} if required else {})
        if not outer.issuperset(nodes):
            for suffix, children, needed in _children(branches):
                inner = f"{path}{suffix}".removeprefix(".")
                waiting.append((inner, children, needed, outer.union(nodes)))
    return paths


def _children(branches: list[Branch]) -> Iterator[tuple[str, list[Node], bool]]:
    objects = [branch for branch in branches if branch.type == "object"]
    arrays = [branch for branch in branches if branch.type == "array"]
    for name in sorted({name for b in objects for name in (*b.properties, *b.required)}):
        owners = [b for b in objects if name in b.properties or name in b.required]
        yield f".{name}", [b.child(name) for b in owners], all(name in b.required for b in owners)
    for index in range(max((len(branch.prefix) for branch in arrays), default=0)):
        yield f"[{index}]", [branch.child(index) for branch in arrays], False
    for suffix, containers in (("[]", arrays), (".*", objects)):
        if rest := [b.rest for b in containers if b.rest.schema not in (True, False, {})]:
            yield suffix, rest, False


def _facts(branches: list[Branch]) -> dict[str, Any]:
    facts: dict[str, Any] = {}
    types = {branch.type for branch in branches}
    if len(types) < len(TYPES) - 1:
        facts["type"] = sorted(types - {"integer"} if "number" in types else types)
    facts |= _members(branches) | _bounds(branches)
    checks = {check for branch in branches for check in _checks(branch)}
    if (objects := [b for b in branches if b.type == "object"]) and all(b.closed for b in objects):
        facts["closed"] = True
    for branch in branches:
        if "default" in branch.keywords:
            facts["default"] = branch.keywords["default"]
        if aliases := branch.keywords.get("x-aliases"):
            facts["aliases"] = sorted(".".join(map(str, alias)) for alias in aliases)
    return facts | ({"checks": sorted(checks)} if checks else {})


def _members(branches: list[Branch]) -> dict[str, Any]:
    """The allowed values of each type that allows only some."""
    free = {branch.type for branch in branches if branch.enum is None}
    listing = [branch for branch in branches if branch.type not in free]
    members = {encode(canonical(m)): m for b in listing for m in b.enum or () if m is not None}
    return {"enum": [members[key] for key in sorted(members)]} if members else {}


def _bounds(branches: list[Branch]) -> dict[str, Any]:
    """The loosest of each bound, if every alternative that could have it does."""
    found: dict[str, list[Any]] = {}
    for branch in branches:
        for keyword in _BOUNDS.get(branch.type, ()):
            found.setdefault(keyword, []).append(branch.keywords.get(keyword))
    return {
        keyword: min(bounds) if "min" in keyword.lower() else max(bounds)
        for keyword, bounds in found.items()
        if None not in bounds
    }


def _checks(branch: Branch) -> Iterator[str]:
    stated = [(key, branch.keywords[key]) for key in _CHECKS if key in branch.keywords]
    stated += [pair for more in branch.keywords.get("x-also", ()) for pair in more.items()]
    for key, value in stated:
        if key == "format":
            yield f"format {value.removeprefix('x-')}"
        elif (key, value) != ("uniqueItems", False):
            yield f"{key} {json.dumps(canonical(_without_prose(value)), sort_keys=True)}"
    for check, count in Counter[str](branch.keywords.get("x-checks", ())).items():
        yield from (check, *(f"{check} ({n})" for n in range(2, count + 1)))


def _without_prose(schema: Any) -> Any:
    if isinstance(schema, list):
        return list(map(_without_prose, schema))
    if not isinstance(schema, dict):
        return schema
    return {
        key: _without_prose(value)
        for key, value in schema.items()
        if key not in _PROSE or isinstance(value, dict)  # a property may be named "title"
    }
