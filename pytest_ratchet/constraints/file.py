"""The JSON Lines file: one constraint a line, for people to review and for CI and production."""

import dataclasses
import json
import os
import re
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeAlias

from pytest_ratchet.atomic import write_bytes
from pytest_ratchet.constraints.base import Constraint, ConstraintWarning, InvalidConstraint
from pytest_ratchet.constraints.kinds import KINDS
from pytest_ratchet.trace.text import printable

FORMAT = 1
FilePath: TypeAlias = str | os.PathLike[str]
_ORIGINS = re.compile(r'"origin"\s*:\s*"(\w*)')
_ERRORS_SHOWN = 10


def to_data(constraint: Constraint) -> dict[str, Any]:
    """A constraint as JSON. The origin is first, so that a line which is cut short still has it."""
    data = {
        "origin": "learned" if constraint.learned else "declared",
        "format": FORMAT,
        "id": constraint.id,
        "kind": constraint.kind,
        **constraint.settings(),
    }
    if constraint.evidence:
        data["evidence"] = dataclasses.asdict(constraint.evidence)
    return data


def from_data(data: Any) -> Constraint:
    """The constraint that JSON describes. Its id is worked out afresh."""
    if not isinstance(data, dict):
        raise InvalidConstraint('expected an object such as {"kind": "limit", ...}')
    fields = {name: value for name, value in data.items() if name != "id"}
    if (format := fields.pop("format", FORMAT)) != FORMAT:
        raise InvalidConstraint(f"format {format!r} is not known: upgrade pytest-agent-ratchet")
    kind, origin = fields.pop("kind", None), fields.pop("origin", "declared")
    if not isinstance(kind, str) or kind not in KINDS:
        raise InvalidConstraint(f"kind {kind!r} is not one of {', '.join(sorted(KINDS))}")
    if origin not in ("declared", "learned"):
        raise InvalidConstraint(f"origin {origin!r} is neither declared nor learned")
    fields["evidence"] = (fields.get("evidence") or {}) if origin == "learned" else None
    return KINDS[kind](**fields)


def read_file(path: FilePath) -> list[Constraint]:
    """The constraints in a file.

    A bad line that is plainly a learned constraint is skipped with a warning. Any other bad line
    may hold a declared one, so the file does not load.
    """
    try:
        lines = Path(path).read_text(encoding="utf-8-sig").split("\n")
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise InvalidConstraint(f"cannot read the constraints in {path}: {cause}") from None
    constraints, errors = [], []
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                constraints.append(from_data(json.loads(line, object_pairs_hook=_unique)))
        except (InvalidConstraint, ValueError, RecursionError) as error:
            unparsed = f"not JSON ({error.msg})" if isinstance(error, json.JSONDecodeError) else ""
            problem = printable(f"{path}, line {number}: {unparsed or error}")
            if _ORIGINS.findall(line) == ["learned"] and line.count('"kind"') <= 1:
                message = f"{problem}. This learned constraint is skipped."
                warnings.warn(message, ConstraintWarning, stacklevel=2)
            else:
                errors.append(problem)
    if errors:
        ending = "Nothing was loaded, since a declared constraint would be lost."
        raise InvalidConstraint("\n".join([*errors[:_ERRORS_SHOWN], ending]))
    return constraints


def write_file(path: FilePath, constraints: Iterable[Constraint]) -> None:
    """Replace a file, whole or not at all, in an order that keeps its diff small."""
    ordered = sorted(constraints, key=lambda each: (each.learned, each.watches, each.kind, each.id))
    write_bytes(Path(path), "".join(f"{json.dumps(to_data(each))}\n" for each in ordered).encode())


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(data := dict(pairs)) < len(pairs):
        raise ValueError("a key is given twice")
    return data
