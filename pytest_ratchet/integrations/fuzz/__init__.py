"""Fuzzing a tool with Hypothesis, from its schema."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import hypothesis
from hypothesis import strategies as st

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.harness.tools import Tool
from pytest_ratchet.integrations.fuzz.cases import Case, KeptCases
from pytest_ratchet.integrations.fuzz.checks import Checks, FuzzFailure
from pytest_ratchet.integrations.fuzz.invalid import invalid_forms
from pytest_ratchet.integrations.fuzz.messy import messy_forms
from pytest_ratchet.integrations.fuzz.valid import valid_values

__all__ = ["FuzzFailure", "fuzz"]


def fuzz(
    tool: Callable[..., Any],
    *,
    cases: Path | None = None,
    writes: bool = False,
    max_examples: int = 100,
    seed: int = 0,
) -> None:
    """Send *tool* valid, messy and invalid arguments. Raises :class:`FuzzFailure` on a fault.

    A write's body runs only if *writes* is true. A shrunk failure is kept in the folder *cases*,
    and the cases kept there run first.
    """
    __tracebackhide__ = True
    tool = tool if isinstance(tool, Tool) else Tool.from_function(tool)
    checks = Checks(tool, run_body=writes or tool.effect == "read")
    kept = KeptCases(cases, tool.name) if cases else None
    try:
        for case in kept.cases if kept else ():
            checks.check(case)
        _search(tool, checks, max_examples, seed)
    except FuzzFailure as failure:
        if kept:
            kept.add(failure.case)
            failure.add_note(f"The case is kept in {kept.path}. Commit it: it runs every time.")
        raise failure.with_traceback(None) from failure.__cause__


def _search(tool: Tool[..., Any], checks: Checks, max_examples: int, seed: int) -> None:
    root = tool.signature.described
    examples = [tool.validate(example).args for example in tool.examples]
    accepted = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=max_examples,
        database=None,
        deadline=None,
        report_multiple_bugs=False,
        phases=(hypothesis.Phase.generate, hypothesis.Phase.shrink),
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    @hypothesis.given(st.one_of(valid_values(root), *map(st.just, examples)), st.data())
    def holds(args: dict[str, Any], data: st.DataObject) -> None:
        if checks.check(Case(kind="valid", arguments=args)):
            accepted.append(args)
            messy = data.draw(messy_forms(args, root))
            checks.check(Case(kind="messy", arguments=messy, same_as=args))
            checks.check(Case(kind="invalid", arguments=data.draw(invalid_forms(args, root))))

    try:
        holds()
    except hypothesis.errors.Unsatisfiable:
        accepted.clear()
    except hypothesis.errors.FlakyFailure as flaky:  # a fault that comes and goes is a fault
        raise flaky.exceptions[0] from flaky.exceptions[0].__cause__
    if not accepted:
        raise RatchetError(
            f"{tool.name} refused every call made from its schema, so nothing was tested. "
            "Give the tool examples=[{...}] that it accepts."
        )
