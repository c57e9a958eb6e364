"""The stages of a flow, and the edges between them."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass

from pytest_ratchet.constraints import Budget
from pytest_ratchet.errors import RatchetError
from pytest_ratchet.harness.groups import AnyTool
from pytest_ratchet.harness.run import Run
from pytest_ratchet.harness.tools.model import names_of


@dataclass(frozen=True)
class Edge:
    """A way to the stage *target*, and the guards on it."""

    target: str
    _: KW_ONLY
    requires: Iterable[str | AnyTool] = ()
    """Tools that must have succeeded in this run."""
    budget: Budget | None = None
    """The run must still be within this."""
    when: Callable[[Run], bool] | None = None
    otherwise: str | None = None
    """The stage to take instead, if a guard refuses or *target* cannot be recovered."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "requires", names_of(self.requires))
        if not isinstance(self.target, str) or not isinstance(self.otherwise, str | None):
            raise RatchetError('An edge takes the name of a stage, as in edges=["pay"].')

    def obstacle(self, run: Run) -> str | None:
        """Which guard refuses, if any does."""
        if missing := [str(name) for name in self.requires if name not in run.succeeded]:
            return f"{self.target} needs a successful {' and '.join(missing)} first."
        if self.budget and self.budget.is_spent(len(run.steps), run.usage):
            return f"Too little budget is left for {self.target}."
        met = self.when is None or self.when(run)
        if inspect.isawaitable(met):  # which is true, and so would open the edge
            raise RatchetError(f"The guard on the edge to {self.target} cannot be async.")
        if not met:
            return f"The condition for {self.target} is not met."
        return None


class Stage:
    """A part of a flow in which only *tools* may be called. One with no *edges* is an end.

    A run enters it at most once, unless it is *reentrant*.
    """

    def __init__(
        self,
        name: str,
        *,
        tools: Iterable[str | AnyTool] = (),
        edges: Iterable[Edge | str] = (),
        reentrant: bool = False,
    ) -> None:
        self.name, self.tools, self.reentrant = name, names_of(tools), reentrant
        given = [edges] if isinstance(edges, str | Edge) else edges
        listed = [edge if isinstance(edge, Edge) else Edge(edge) for edge in given]
        self.edges = {edge.target: edge for edge in listed}
        if len(self.edges) < len(listed):
            raise RatchetError(f"The stage {name} has two edges to one stage.")
        for edge in listed:
            if edge.otherwise:
                self.edges.setdefault(edge.otherwise, Edge(edge.otherwise))

    def __repr__(self) -> str:
        return f"<Stage {self.name}>"
