"""A tool's contract. Its schemas are flat: the facts about each path, such as ``lines[].sku``."""

import math
from collections.abc import Iterator, Mapping

from pytest_ratchet.baseline.differences import Terms
from pytest_ratchet.baseline.kinds import fields
from pytest_ratchet.baseline.kinds.fields import Rule, compare_fields
from pytest_ratchet.baseline.kinds.kind import Found, Kind
from pytest_ratchet.trace.canonical import Json

_NESTED = ("origin", "parameters", "policies", "result")
_OPTIONS: dict[str, Rule] = {
    "timeout": fields.may_rise(math.inf),
    "retries": fields.may_rise(0),
    "fallback": fields.may_be_gained,
    "reconcile": fields.may_be_gained,
    "idempotent": fields.may_be_dropped,
    "scopes": fields.may_grow,
    "requires": fields.may_grow,
    "free_text": fields.may_shrink,
}
_POLICY: dict[str, Rule] = {
    "retries": lambda old, new: None not in (old, new) and new > old,
    "fallback": fields.may_be_gained,
    **dict.fromkeys(("backoff", "max_wait", "max_retry_after"), fields.may_rise(0)),
    "jitter": fields.may_be_gained,
}
_RESULT: dict[str, Rule] = {
    "type": lambda old, new: fields.may_narrow(_with_integers(old), new),
    "enum": fields.may_narrow,
    "checks": fields.may_grow,
    "aliases": fields.may_grow,
    "closed": fields.may_be_gained,
    "required": fields.may_be_gained,
    "default": lambda old, new: old is None,
    **dict.fromkeys(
        ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties"),
        fields.may_rise(-math.inf),
    ),
    **dict.fromkeys(
        ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties"), fields.may_fall
    ),
}
_PARAMETER = _RESULT | {"required": fields.may_be_dropped}


def _with_integers(types: Json) -> Json:
    return [*types, "integer"] if types and "number" in types else types


def _compare(old: Json, new: Json, terms: Terms) -> Iterator[Found]:
    tool = f"{terms.subject}:"
    before, after = ({k: v for k, v in side.items() if k not in _NESTED} for side in (old, new))
    yield from compare_fields(tool, before, after, _OPTIONS)
    before, after = old.get("policies", {}), new.get("policies", {})
    for name in sorted(before.keys() | after.keys()):
        if name in before and name in after:
            yield from compare_fields(f"{tool} {name} policy", before[name], after[name], _POLICY)
        else:  # what the default policy would do is not in the contract
            ending = "was dropped" if name in before else "replaces the default"
            yield Found("regressed", f"{tool} the {name} policy {ending}")
    yield from _paths(f"{tool} parameter", old["parameters"], new["parameters"], _PARAMETER)
    yield from _paths(f"{tool} result", old["result"], new["result"], _RESULT)


def _paths(subject: str, old: Json, new: Json, rules: Mapping[str, Rule]) -> Iterator[Found]:
    one_sided: tuple[str, ...] = ()
    for path in sorted(old.keys() | new.keys()):
        place = f"{subject} {path}".rstrip()
        if path in old and path in new:
            yield from compare_fields(place, old[path], new[path], rules)
        elif not path.startswith(one_sided):
            one_sided += (f"{path}.", f"{path}[") if path else ("",)
            if path in old:
                yield Found("regressed", f"{place} was removed")
            elif rules is _PARAMETER and new[path].get("required"):
                yield Found("regressed", f"{place} is new and required")
            else:
                yield Found("improved", f"{place} is new")


KIND = Kind(_compare)
