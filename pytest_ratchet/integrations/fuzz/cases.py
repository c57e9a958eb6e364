"""Failures that are kept, in one committed file for each tool."""

import codecs
import hashlib
import json
import re
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from pytest_ratchet.atomic import write_bytes
from pytest_ratchet.errors import RatchetError
from pytest_ratchet.harness.arguments.problems import place

FORMAT = 1


class Case(BaseModel, extra="forbid"):
    """One call, and what kind of call it is meant to be."""

    kind: Literal["valid", "messy", "invalid"]
    arguments: str | dict[str, Any]
    same_as: dict[str, Any] | None = None
    """The clean call that a messy one must come to."""


class _Version(BaseModel):
    format: int


class _File(_Version, extra="forbid"):
    tool: str
    cases: list[Case]


class KeptCases:
    """The cases of one tool."""

    def __init__(self, folder: Path, tool: str) -> None:
        plain = re.sub(r"[^a-z0-9_]", "-", tool.lower())[:80]
        digest = "" if plain == tool else f"-{hashlib.sha256(tool.encode()).hexdigest()[:8]}"
        self.path = folder / f"{plain}{digest}.json"
        self._tool = tool
        self.cases = self._read()

    def add(self, case: Case) -> None:
        """Keep one more case."""
        # Another test of this tool may have added one since this test began.
        if case not in (cases := self._read()):
            file = _File(format=FORMAT, tool=self._tool, cases=[*cases, case])
            text = json.dumps(file.model_dump(exclude_defaults=True), indent=2, sort_keys=True)
            write_bytes(self.path, f"{text}\n".encode())

    def _read(self) -> list[Case]:
        try:
            content = self.path.read_bytes().removeprefix(codecs.BOM_UTF8)
            if _Version.model_validate_json(content).format > FORMAT:
                raise RatchetError(
                    f"{self.path} is in a newer format. Upgrade pytest-agent-ratchet."
                )
            return _File.model_validate_json(content).cases
        except FileNotFoundError:
            return []
        except OSError as error:
            raise RatchetError(f"cannot read {self.path}: {error.strerror}.") from None
        except ValidationError as error:
            first = error.errors()[0]
            problem = f"{place(first['loc'])}: {first['msg']}".removeprefix(": ")
            raise RatchetError(
                f"{self.path} is not a file of fuzz cases in UTF-8 JSON ({problem}). "
                "Mend it, or restore it with `git restore`."
            ) from None
