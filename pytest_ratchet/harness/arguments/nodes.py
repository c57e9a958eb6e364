"""A JSON Schema as a tree of plain alternatives, whichever way it is spelt.

A node says no more than its schema does, so what is valid always fits it. The validator has the
last word on everything else.
"""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, TypeAlias
from urllib.parse import unquote

Keywords: TypeAlias = dict[str, Any]

TYPES = ("array", "boolean", "integer", "null", "number", "object", "string")
_NUMBERS = ("integer", "number")
_MAX_ALTERNATIVES = 500
_COMBINERS = ("$ref", "allOf", "anyOf", "oneOf")


class Node:
    """The schema of one place in a value."""

    def __init__(self, schema: Any, root: "Node | None" = None) -> None:
        self.schema = schema
        self._root = root or self
        self._nodes: dict[object, Node] = root._nodes if root else {id(schema): self}

    @cached_property
    def branches(self) -> list["Branch"]:
        """The alternatives, each of one type. A schema that allows nothing has none."""
        return [
            Branch(kind, keywords, self)
            for keywords in self._alternatives(self.schema, ())
            for kind in _types(keywords)
        ]

    @cached_property
    def defaults(self) -> list[Any]:
        """The default value, if the schema gives one."""
        return [b.keywords["default"] for b in self.branches if "default" in b.keywords][:1]

    def of(self, schema: Any) -> "Node":
        """The node for another part of the same document."""
        if (node := self._nodes.get(id(schema))) is None:
            node = self._nodes[id(schema)] = Node(schema, self._root)
        return node

    @cached_property
    def format(self) -> str | None:
        """The format of a text here, if the schema gives one."""
        return next((branch.format for branch in self.branches if branch.format), None)

    @cached_property
    def wants_integer(self) -> bool:
        """Whether the schema asks for an integer, and for no other number."""
        stated = [b.keywords.get("type", ()) for b in self.branches if b.type in _NUMBERS]
        return bool(stated) and all("integer" in it and "number" not in it for it in stated)

    def child(self, key: str | int) -> "Node":
        """The node for a field or an item, whichever alternative holds it."""
        return self._named.get(key) or self._rest["array" if isinstance(key, int) else "object"]

    @cached_property
    def _named(self) -> "dict[str | int, Node]":
        named: dict[str | int, Node] = {}
        for kind in ("array", "object"):
            branches = [branch for branch in self.branches if branch.type == kind]
            for branch in branches:
                for key in branch.properties if kind == "object" else range(len(branch.prefix)):
                    named[key] = named.get(key) or self._either(b.child(key) for b in branches)
        return named

    @cached_property
    def _rest(self) -> "dict[str, Node]":
        return {
            kind: self._either(branch.rest for branch in self.branches if branch.type == kind)
            for kind in ("array", "object")
        }

    def _either(self, nodes: "Iterable[Node]") -> "Node":
        options = tuple(node for node in dict.fromkeys(nodes) if node.schema is not False)
        if len(options) < 2:
            return options[0] if options else self.of(True)
        if options not in self._nodes:
            self._nodes[options] = Node({"anyOf": [node.schema for node in options]}, self._root)
        return self._nodes[options]

    def _alternatives(self, schema: Any, inside: tuple[int, ...]) -> list[Keywords]:
        if schema is False:
            return []
        if not isinstance(schema, dict) or id(schema) in inside:
            return [{}]
        inside = (*inside, id(schema))
        own = {key: value for key, value in schema.items() if key not in _COMBINERS}
        if "const" in own:
            own["enum"] = [own.pop("const")]
        choices = [[part] for part in schema.get("allOf", ())]
        choices += [schema[key] for key in ("anyOf", "oneOf") if key in schema]
        if "$ref" in schema:
            choices.append([self._target(schema["$ref"])])
        found = [own]
        for choice in choices:
            options = [option for part in choice for option in self._alternatives(part, inside)]
            if len(found) * len(options) <= _MAX_ALTERNATIVES:
                found = [_both(left, right) for left in found for right in options]
        return found

    def _target(self, reference: str) -> Any:
        if reference != "#" and not reference.startswith("#/"):
            return True
        target = self._root.schema
        try:
            for part in unquote(reference).split("/")[1:]:
                key = part.replace("~1", "/").replace("~0", "~")
                target = target[int(key) if isinstance(target, list) else key]
        except (LookupError, ValueError, TypeError):
            return True
        return target


class Branch:
    """One alternative of a node."""

    def __init__(self, kind: str, keywords: Keywords, node: Node) -> None:
        self.type = kind
        self.keywords = keywords
        self.format: str | None = keywords.get("format")
        self.enum: list[Any] | None = keywords.get("enum")
        self.properties: Keywords = keywords.get("properties", {})
        self.required: list[str] = keywords.get("required", [])
        items = keywords.get("items", True)
        positional = isinstance(items, list)  # as drafts before 2020-12 spell prefixItems
        self.prefix: list[Any] = items if positional else keywords.get("prefixItems", [])
        items = keywords.get("additionalItems", True) if positional else items
        others = "patternProperties" in keywords or keywords.get("additionalProperties", True)
        self.rest = node.of(items if kind == "array" else others)
        """The node for the items and fields that have no schema of their own."""
        self.closed = self.rest.schema is False

    def child(self, key: str | int) -> Node:
        """The node for a field or an item."""
        if isinstance(key, int):
            return self.rest.of(self.prefix[key]) if key < len(self.prefix) else self.rest
        return self.rest.of(self.properties[key]) if key in self.properties else self.rest


def type_of(value: Any) -> str:
    """The JSON Schema type of a JSON value."""
    if isinstance(value, float):
        return "integer" if value.is_integer() else "number"
    return _TYPE_NAMES.get(type(value), "number")


_TYPE_NAMES = {
    list: "array",
    bool: "boolean",
    int: "integer",
    type(None): "null",
    dict: "object",
    str: "string",
}


def _types(keywords: Keywords) -> list[str]:
    stated = keywords.get("type", TYPES)
    types = {stated} if isinstance(stated, str) else set(stated)
    if "number" in types:
        types.add("integer")
    if "enum" in keywords:
        types &= set(map(type_of, keywords["enum"]))
    return sorted(types - {"integer"} if "number" in types else types)


def _both(left: Keywords, right: Keywords) -> Keywords:
    both = {**right, **left}
    for key in left.keys() & right.keys():
        ours, theirs = left[key], right[key]
        if key == "properties":
            shared = {name: {"allOf": [ours[name], theirs[name]]} for name in ours.keys() & theirs}
            both[key] = {**ours, **theirs, **shared}
        elif key in ("required", "x-checks"):
            both[key] = [*ours, *theirs]
        elif key == "type":
            types = [_types({"type": side}) for side in (ours, theirs)]
            types = [[*side, "integer"] if "number" in side else side for side in types]
            both[key] = [kind for kind in types[0] if kind in types[1]]
        elif ours != theirs and key not in ("title", "description", "default", "examples"):
            both["x-also"] = [*both.get("x-also", ()), {key: theirs}]
    return both
