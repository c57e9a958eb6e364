"""A step as a journal record. A field that has its default is left out."""

import dataclasses
from contextlib import suppress
from typing import Any

from pytest_ratchet.store.codec import is_plain, pack, unpack
from pytest_ratchet.trace import Category, Step, StepError
from pytest_ratchet.trace.canonical import Json, Tagged, Unrepresentable, tag_of


def step_data(
    step: Step, intent: int | None, in_doubt: bool, extra: Json, plain: bool
) -> dict[str, Any]:
    """The record of a step. It is spelled out because every call pays for it."""
    data = {
        "kind": "step",
        "tool": step.tool,
        "args": step.args,
        "result": step.result,
        "effect": step.effect,
        "started": step.started,
        "duration": step.duration,
        "turn": step.turn,
        "extra": extra,
    }
    if intent:
        data["intent"] = intent
    if step.version is not None:
        data["version"] = step.version
    if step.call_id is not None:
        data["call_id"] = step.call_id
    if not (plain or step.value is step.result or is_plain(step.value, step.result)):
        with suppress(Unrepresentable):  # an invalid result, which the step's error reports
            data["value"] = pack(step.value, "result")
    if step.error:
        data["error"] = dataclasses.asdict(step.error)
    if in_doubt:
        data["in_doubt"] = True
    if step.attempts != 1:
        data["attempts"] = step.attempts
    if step.raw is not None:
        data["raw"] = step.raw
    if step.repairs:
        data["repairs"] = step.repairs
    if step.fallback_for:
        data["fallback_for"] = step.fallback_for
    if step.free_text:
        data["free_text"] = step.free_text
    if step.stage is not None:
        data["stage"] = step.stage
    if step.secrets:
        data["secrets"] = step.secrets
    return data


def read_step(hash: str, data: dict[str, Any]) -> Step:
    """The step that a record holds."""
    fields = {name: data[name] for name in Step.__slots__ if name in data}
    for name in ("repairs", "free_text", "secrets"):
        fields[name] = tuple(fields.get(name, ()))
    if error := data.get("error"):
        typed = {"category": Category(error["category"]), "fields": tuple(error["fields"])}
        fields["error"] = StepError(**error | typed)
    fields["value"] = unpack(data["value"]) if "value" in data else data["result"]
    fields["result"] = as_canonical(data["result"])
    return Step(**fields, hash=hash)


def as_canonical(data: Json) -> Json:
    """A canonical value that has been through JSON, with its tags known for tags again."""
    if isinstance(data, list):
        return [as_canonical(item) for item in data]
    if not isinstance(data, dict):
        return data
    fields = {key: as_canonical(item) for key, item in data.items()}
    return Tagged(fields) if tag_of(data) else fields
