"""Repair of values that do not fit their schema, where the schema leaves exactly one reading."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from pytest_ratchet.harness.arguments import scalars
from pytest_ratchet.harness.arguments.names import folded
from pytest_ratchet.harness.arguments.nodes import Branch, Node, type_of
from pytest_ratchet.harness.arguments.problems import Invalid, Path, Problem
from pytest_ratchet.harness.arguments.syntax import NOT_JSON, Unreadable, lenient, same, strict
from pytest_ratchet.harness.arguments.values import MAX_DEPTH, Copy

MAX_REPAIRED = 20_000
"""The most values in a call that is repaired. That takes far longer than to validate one."""

_WRAPPERS = ("arguments", "args", "kwargs", "parameters", "params", "input", "tool_input")
_ENVELOPES = (*_WRAPPERS, "properties", "function")
_LABELS = ("name", "tool", "tool_name")
# Text with one of these may be several items, and not one.
_SEPARATED = re.compile(r"[,;|\n，、]|\A\s*(?:[\[{(]|\Z)")


class Reading(NamedTuple):
    """A value as far as it could be repaired."""

    value: Any
    fits: bool = True
    repairs: tuple[tuple[Path, str], ...] = ()
    """Each repair's place, counted from this value, and what it did."""

    def after(self, repair: str) -> "Reading":
        """This reading, reached by one more repair."""
        return self._replace(repairs=(((), repair), *self.repairs))


class Repairer:
    """Repairs the arguments of one call. A part that fits is never changed."""

    def __init__(self, tool: str, has_format: Callable[[str, str], bool]) -> None:
        self._tool = folded(tool)
        self._has_format = has_format
        # Without this, unions inside a recursive schema would take exponential time.
        self._seen: dict[tuple[int, int], tuple[Any, Reading]] = {}
        self._decoded: dict[str, Any] = {}
        self._room = MAX_REPAIRED

    def arguments(self, data: dict[str, Any], root: Node, layers: int = 3) -> Reading:
        """The reading of a whole call, which may have come in a wrapper."""
        direct = self._value(data, root, 0)
        if direct.fits or not layers:
            return direct
        declared = {name: branch for branch in root.branches for name in branch.properties}
        if not declared.keys().isdisjoint(data.keys() - self._labels(data)):
            return direct
        if isinstance(inner := self._unwrapped(data), dict):
            return self.arguments(inner, root, layers - 1).after("took off a wrapper")
        if len(declared) == 1 and data:
            ((name, branch),) = declared.items()
            if any(b.type == "object" and b.properties for b in branch.child(name).branches):
                wrapped = self._value({name: data}, root, 0)
                return wrapped.after(f"put the fields inside {name}") if wrapped.fits else direct
        return direct

    def _labels(self, data: dict[str, Any]) -> set[str]:
        """The keys of an envelope that only repeat which tool is called."""
        named = {
            key
            for key in _LABELS
            if isinstance(data.get(key), str) and folded(data[key]) == self._tool
        }
        return named | (
            {"type"} if data.get("type") in ("function", "tool_use", "object") else set()
        )

    def _unwrapped(self, data: dict[str, Any]) -> Any:
        keys = data.keys() - self._labels(data)
        if len(keys) == 1 and ((key := keys.pop()) in _ENVELOPES or folded(key) == self._tool):
            return self._decode(data[key]) if isinstance(data[key], str) else data[key]
        return None

    def _value(self, value: Any, node: Node, depth: int) -> Reading:
        if node.schema is True or depth > MAX_DEPTH:
            return Reading(value, node.schema is True)
        if not isinstance(value, dict | list):
            return self._chosen(value, node, depth)
        key = id(value), id(node)
        if key not in self._seen:
            self._seen[key] = value, Reading(value, False)  # met again by wrapping it in itself
            self._seen[key] = value, self._chosen(value, node, depth)
        return self._seen[key][1]

    def _chosen(self, value: Any, node: Node, depth: int) -> Reading:
        kept = []
        for branch in node.branches:
            if (reading := self._same_type(value, branch, depth)) is not None:
                if reading.fits and not reading.repairs:
                    return reading
                kept.append(reading)
        converted = [r for branch in node.branches for r in self._converted(value, branch, depth)]
        fitting = [reading for reading in (*kept, *converted) if reading.fits]
        if not fitting and not kept and not converted:
            fitting = [r for branch in node.branches for r in self._listed(value, branch, depth)]
        if fitting and all(same(reading.value, fitting[0].value) for reading in fitting):
            return fitting[0]
        # What can be repaired is, so that a refusal names only what the model must change.
        partial = [*kept, *converted]
        return partial[0] if len(partial) == 1 and not fitting else Reading(value, False)

    def _same_type(self, value: Any, branch: Branch, depth: int) -> Reading | None:
        kind = type_of(value)
        if kind == branch.type == "object":
            return self._object(value, branch, depth)
        if kind == branch.type == "array":
            items = [self._value(v, branch.child(i), depth + 1) for i, v in enumerate(value)]
            return _joined([item.value for item in items], dict(enumerate(items)))
        return Reading(value) if self._scalar_fits(value, branch) else None

    def _scalar_fits(self, value: Any, branch: Branch) -> bool:
        kind = type_of(value)
        if kind != branch.type and (kind, branch.type) != ("integer", "number"):
            return False
        if branch.enum is not None:
            return any(same(value, member) for member in branch.enum)
        return kind != "string" or not branch.format or self._has_format(branch.format, value)

    def _converted(self, value: Any, branch: Branch, depth: int) -> Iterator[Reading]:
        if branch.type not in ("array", "object"):
            for scalar, repair in scalars.readings(value, branch):
                if self._scalar_fits(scalar, branch):
                    yield Reading(scalar).after(repair)
        elif isinstance(value, str) and type_of(decoded := self._decode(value)) == branch.type:
            reading = self._same_type(decoded, branch, depth)
            assert reading is not None
            yield reading.after(f"decoded an {branch.type} that was sent as text")

    def _listed(self, value: Any, branch: Branch, depth: int) -> Iterator[Reading]:
        """The last resort: a lone item for an array, or an array of one for its item."""
        if isinstance(value, list):
            if len(value) == 1 and branch.type != "null":
                item = self._same_type(value[0], branch, depth + 1)
                if item is not None and item.fits:
                    yield item.after("took the only item out of an array")
        elif branch.type == "array":
            if isinstance(value, str) and isinstance(decoded := self._decode(value), dict):
                value = decoded
            if _could_be_item(value, branch.child(0)):
                item = self._value(value, branch.child(0), depth + 1)
                if item.fits and not isinstance(item.value, list):
                    yield _joined([item.value], {0: item}).after("put a lone item in an array")

    def _object(self, data: dict[str, Any], branch: Branch, depth: int) -> Reading:
        fields: dict[Any, Reading] = {}
        left_out = []
        renames = _renames(data, branch)
        for sent, value in data.items():
            key = renames.get(sent, sent)
            field = self._value(value, branch.child(key), depth + 1)
            if not field.fits and _stands_for_nothing(key, value, branch):
                left_out.append(((key,) if key else (), "left out an empty optional field"))
            else:
                fields[key] = field if key == sent else field.after("matched the field's spelling")
        whole = _joined({key: field.value for key, field in fields.items()}, fields)
        fits = whole.fits and all(key in fields for key in branch.required)
        return Reading(whole.value, fits, (*whole.repairs, *left_out))

    def _decode(self, text: str) -> Any:
        """The object or array that text holds, with nothing around it, or None."""
        if text not in self._decoded:
            body = text.strip()
            try:
                if body.startswith(('"{', '"[')) and isinstance(inner := strict(body), str):
                    body = inner
                value = strict(body) if body.startswith(("{", "[")) else None
                if value is NOT_JSON:
                    value, end = lenient(body)
                    value = value if end == len(body) else None
            except Unreadable:
                value = None
            copy = Copy(value)
            self._room -= copy.values
            if self._room < 0:
                raise Invalid(Problem((), "are too large to be sent as text: send plain JSON"))
            self._decoded[text] = copy.data
        return self._decoded[text]


def _stands_for_nothing(key: str, value: Any, branch: Branch) -> bool:
    if key not in branch.properties:
        return key == "" and value in ("", {}, None)
    # Against a default, the word "none" may ask for something else than leaving the field out.
    as_word = value in ("null", "None") and branch.child(key).defaults in ([], [None])
    return key not in branch.required and (value is None or as_word)


def _could_be_item(value: Any, item: Node) -> bool:
    """Whether *value* is surely one item, and not several in some other spelling."""
    if isinstance(value, dict):
        return any(key in branch.properties for branch in item.branches for key in value)
    return not (scalars.means_null(value) or (isinstance(value, str) and _SEPARATED.search(value)))


def _joined(value: Any, parts: dict[Any, Reading]) -> Reading:
    repairs = tuple(
        ((key, *path), repair) for key, part in parts.items() for path, repair in part.repairs
    )
    return Reading(value, all(part.fits for part in parts.values()), repairs)


def _renames(data: dict[str, Any], branch: Branch) -> dict[str, str]:
    """For keys that differ from a missing field only in case or separators, that field."""
    strays = [key for key in data if key not in branch.properties]
    if not strays:
        return {}
    pairs: dict[str, tuple[list[str], list[str]]] = {}
    for name in branch.properties:
        pairs.setdefault(folded(name), ([], []))[0].append(name)
    for key in strays:
        pairs.get(folded(key), ([], []))[1].append(key)
    return {
        keys[0]: names[0]
        for names, keys in pairs.values()
        if len(names) == len(keys) == 1 and names[0] not in data
        if branch.closed or names[0] in branch.required
    }
