"""Constraints that cannot both be obeyed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from pytest_ratchet.constraints.base import Constraint
from pytest_ratchet.constraints.context import overlap
from pytest_ratchet.constraints.storage import created_at


class Contradiction(NamedTuple):
    """Two hard constraints. ``loser`` is softened, unless it is declared too."""

    winner: Constraint
    loser: Constraint

    def __str__(self) -> str:
        outcome = f"{self.loser.id} is softened" if self.loser.learned else "both stay in force"
        pair = " contradicts ".join(f"{each.id} ({each})" for each in (self.loser, self.winner))
        return f"{pair}: {outcome}"


def contradictions(constraints: Iterable[Constraint]) -> Iterator[Contradiction]:
    """The contradictions among the hard ones. Declared beats learned, then older beats newer."""
    hard = [each for each in constraints if each.status == "hard"]
    about: defaultdict[frozenset[str], list[Constraint]] = defaultdict(list)
    for each in sorted(hard, key=_seniority):
        about[_tools(each)].append(each)
    for tools, group in about.items():
        if len(tools) < 2:
            continue
        for place, one in enumerate(group):
            singles = (each for tool in sorted(tools) for each in about.get(frozenset([tool]), ()))
            for other in (*group[:place], *singles):
                if overlap(one, other) and (one.contradicts(other) or other.contradicts(one)):
                    yield Contradiction(*sorted([one, other], key=_seniority))


def settled(constraints: Iterable[Constraint], found: Iterable[Contradiction]) -> list[Constraint]:
    """*constraints*, with the learned losers of the contradictions *found* made soft."""
    losers = {each.loser.id for each in found}
    return [
        each.but(evidence=replace(each.evidence, status="soft"))
        if each.evidence and each.id in losers
        else each
        for each in constraints
    ]


def _seniority(constraint: Constraint) -> tuple[bool, float, str]:
    return constraint.learned, created_at(constraint), constraint.id


def _tools(constraint: Constraint) -> frozenset[str]:
    return frozenset(filter(None, [getattr(constraint, "tool", None), constraint.partner]))
