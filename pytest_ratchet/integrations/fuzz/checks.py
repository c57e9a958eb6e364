"""What must hold for each kind of call."""

import json
from typing import Any

from pytest_ratchet.harness import tickets
from pytest_ratchet.harness.arguments import Arguments
from pytest_ratchet.harness.arguments.problems import short
from pytest_ratchet.harness.arguments.schema import Schema
from pytest_ratchet.harness.classify import classify
from pytest_ratchet.harness.errors import ToolError
from pytest_ratchet.harness.isolation import finished
from pytest_ratchet.harness.tools import Tool
from pytest_ratchet.integrations.fuzz.cases import Case
from pytest_ratchet.trace import Category
from pytest_ratchet.trace.secrets import Redactor


class FuzzFailure(AssertionError):
    """A call showed a fault in a tool."""

    def __init__(self, tool: str, case: Case, problem: str) -> None:
        shown = json.dumps(case.arguments, ensure_ascii=False)
        lines = (f"{tool}: {problem}", f"{case.kind} arguments: {shown}")
        super().__init__("\n".join(short(Redactor().text(line), 2_000) for line in lines))
        self.case = case


class Checks:
    """Checks cases against one tool."""

    def __init__(self, tool: Tool[..., Any], *, run_body: bool) -> None:
        self._tool = tool
        self._run_body = run_body

    def check(self, case: Case) -> bool:
        """Raise if *case* shows a fault. Returns whether the tool accepted the call."""
        arguments = self._accepted(case.arguments, case)
        if case.kind == "valid" and arguments and self._run_body:
            self._run(arguments, case)
        elif case.kind == "invalid" and arguments and not self._became_valid(arguments):
            raise self._failure(case, "invalid arguments would reach the body")
        elif case.kind == "messy":
            self._compare(arguments, case)
        return arguments is not None

    def _accepted(self, sent: object, case: Case) -> Arguments | None:
        try:
            return self._tool.validate(self._tool.parse(sent)[0])
        except ToolError as refusal:
            if case.kind == "valid" and (crash := refusal.__cause__):
                raise self._failure(case, f"a validator raised {crash!r}") from crash
            return None

    def _compare(self, messy: Arguments | None, case: Case) -> None:
        clean = self._accepted(case.same_as, case)
        if clean and not (messy and self._tool.key(messy.args) == self._tool.key(clean.args)):
            outcome = f"become {json.dumps(messy.args)}" if messy else "are refused"
            wanted = json.dumps(clean.args)
            raise self._failure(case, f"messy arguments {outcome}, where clean ones give {wanted}")

    def _became_valid(self, arguments: Arguments) -> bool:
        """A normaliser may well make a valid call of an invalid one."""
        return Schema(self._tool.signature.described.schema).accepts(arguments.args)

    def _run(self, arguments: Arguments, case: Case) -> None:
        ticket = tickets.Ticket.grant(self._tool.scopes, record=lambda *entry: None)
        try:
            with tickets.holding(ticket):
                value = finished(self._tool.func(**arguments.kwargs))
        except Exception as error:
            if classify(error).category is Category.UNKNOWN:
                raise self._failure(case, f"the body raised {error!r}") from error
            return
        try:
            self._tool.check_result(value)
        except ToolError as error:
            raise self._failure(case, str(error)) from None

    def _failure(self, case: Case, problem: str) -> FuzzFailure:
        return FuzzFailure(self._tool.name, case, problem)
