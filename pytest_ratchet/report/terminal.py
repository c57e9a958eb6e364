"""The summary at the end of a pytest session, and of ``ratchet gate``."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, TypeAlias

from pytest_ratchet.report import wording
from pytest_ratchet.report.model import Report, Result
from pytest_ratchet.trace.secrets import Redactor
from pytest_ratchet.trace.text import printable

Colour: TypeAlias = Literal["red", "yellow", "green"]

_SHOWN = 10
# A loss is listed for longer: nothing else in the output names it.
_LOSSES_SHOWN = 50


class Line(NamedTuple):
    """One line that is safe to print."""

    text: str
    colour: Colour | None = None


class _Entry(NamedTuple):
    name: str
    note: str = ""
    details: Sequence[str] = ()


class _Section(NamedTuple):
    title: str
    colour: Colour | None
    entries: Sequence[_Entry]
    limit: int = _SHOWN


def summary(report: Report, *, verbose: bool = False) -> list[Line]:
    """The lines to print. Long lists are cut short unless *verbose*."""
    lines = [
        line
        for section in _sections(report, verbose)
        if section.entries
        for line in _listed(section, verbose)
    ]
    lines.extend(_totals(report))
    hide = Redactor().text
    return [Line(printable(hide(text)), colour) for text, colour in lines]


def findings_line(report: Report) -> str:
    """The findings of a report that has some, in one line that is safe to print."""
    first, how_many = report.findings[0], wording.count(len(report.findings), "finding")
    text = f"The summary lists {how_many}, starting with {first.test}: {first.message}"
    return printable(Redactor().text(text))


def _sections(report: Report, verbose: bool) -> Iterator[_Section]:
    notable = wording.ranked(result for result in report.results if result.status != "held")

    def having(status: str) -> list[Result]:
        return [result for result in notable if result.status == status and not result.written]

    def explained(status: str) -> list[_Entry]:
        return [_explained(result, verbose) for result in having(status)]

    waived = [_Entry(w.test, w.reason, [f"gave up: {x}" for x in w.locks]) for w in report.waived]
    yield _Section("Waived", "yellow", waived, _LOSSES_SHOWN)
    moved = [_Entry(test, f"was {old}") for test, old in sorted(report.moved.items())]
    yield _Section("Moved", "yellow", moved)
    findings = [
        _Entry(f.test, f.message + (f" [{f.lock}]" if f.lock else ""), [f.remedy] * bool(f.remedy))
        for f in report.findings
    ]
    yield _Section("Findings", "red", findings, _LOSSES_SHOWN)
    yield _Section("Regressed", "red", explained("regressed"))
    yield _Section("Failed", "red", explained("failed"))
    yield _Section(f"New; lock with `{wording.UPDATE}`", "yellow", explained("new"))
    yield _Section(f"Improved; tighten with `{wording.UPDATE}`", "green", explained("improved"))
    skipped = [_Entry(result.id, result.detail) for result in having("skipped") if result.protected]
    yield _Section("Protected, but skipped", "yellow", skipped)
    stale = [_Entry(test, f"{days} days") for test, days in sorted(report.stale.items())]
    yield _Section("Not verified here for a long time", "yellow", stale)
    rates = [_Entry(r.id, wording.pass_rate(r.rate)) for r in report.results if r.rate]
    yield _Section("Pass rates", None, sorted(rates))
    ready = [_Entry(result.id) for result in having("pending") if result.outcome == "passed"]
    yield _Section(f"Goals that now pass; lock with `{wording.UPDATE}`", "green", ready)


def _explained(result: Result, verbose: bool) -> _Entry:
    first, *rest = wording.explanation(result) or [""]
    if verbose or not rest:
        return _Entry(result.id, first, rest)
    return _Entry(result.id, f"{first} (and {len(rest):,} more)")


def _listed(section: _Section, verbose: bool) -> Iterator[Line]:
    # Every line begins with a mark of ours, so that a CI runner cannot take one for a command.
    limit = None if verbose else section.limit
    yield Line(f"{section.title}:", section.colour)
    for name, note, details in section.entries[:limit]:
        yield Line(f"  - {': '.join(filter(None, (name, note)))}")
        yield from (Line(f"    > {detail}") for detail in details[:limit])
        yield from _rest(details, limit, "    ")
    yield from _rest(section.entries, limit, "  ")


def _rest(items: Sequence[object], limit: int | None, indent: str) -> Iterator[Line]:
    if limit is not None and len(items) > limit:
        yield Line(f"{indent}... and {len(items) - limit:,} more (-v lists all)")


def _totals(report: Report) -> Iterator[Line]:
    if score := wording.score(report):
        yield Line(f"Goals: {score}")
    text = f"ratchet: {wording.tally(report)}"
    if report.action != "check":
        text += f"; {wording.count(sum(r.written for r in report.results), 'baseline')} written"
    if report.base:
        text += f"; the gate against {report.base} {'failed' if report.failed else 'passed'}"
    clean = report.results and not report.waived
    yield Line(text, "red" if report.failed else "green" if clean else "yellow")
