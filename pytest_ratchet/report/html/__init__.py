"""The three pages. Each is one file that needs no network, and may not use one."""

from collections import Counter
from collections.abc import Mapping, Sequence

from pytest_ratchet.report import wording
from pytest_ratchet.report.html.charts import line_chart
from pytest_ratchet.report.html.page import render
from pytest_ratchet.report.html.steps import side_by_side
from pytest_ratchet.report.html.timeline import timeline
from pytest_ratchet.report.model import STATUSES, Report, Result
from pytest_ratchet.report.redaction import redacted
from pytest_ratchet.trace.canonical import Json
from pytest_ratchet.trace.model import Trace
from pytest_ratchet.trace.secrets import Redactor

__all__ = ["health_page", "report_page", "run_page"]


def report_page(report: Report) -> str:
    """The test report. :func:`~pytest_ratchet.report.files.write_report` redacts it first."""
    groups: dict[str, list[Result]] = {status: [] for status in STATUSES}
    for result in wording.ranked(report.results):
        groups[result.status].append(result)
    # A tag may hold a space, so the filter knows it by number.
    tags = {tag: str(n) for n, tag in enumerate(wording.by_tag(report.results)) if tag}
    kinds = Counter(findings=len(report.findings), **report.counts)
    kinds["waived"] = max(kinds["waived"], len(report.waived))
    kinds["trials"] = sum(result.rate is not None for result in report.results)
    kinds.update(moved=len(report.moved), stale=len(report.stale))
    return render(
        "report.html",
        report=report,
        groups=groups,
        kinds=kinds,
        tags=tags,
        tag_keys={
            result.id: " ".join(filter(None, map(tags.get, result.tags)))
            for result in report.results
        },
        wording=wording,
        side_by_side=side_by_side,
    )


def health_page(health: Mapping[str, Json]) -> str:
    """The constraints' health, from the data that ``ratchet health --json`` prints."""
    return render("health.html", health=redacted(dict(health)), line_chart=line_chart)


def run_page(
    trace: Trace, *, status: str = "ended", causes: Mapping[str, Sequence[str]] | None = None
) -> str:
    """One run's timeline, with its secrets hidden.

    *causes* gives, by anchor, what led to a memory entry: a line for each cause, nearest first.
    """
    redactor = Redactor()
    trace = redactor.trace(trace)
    causes = {anchor: list(map(redactor.text, lines)) for anchor, lines in (causes or {}).items()}
    return render(
        "run.html",
        trace=trace,
        name=redactor.text(trace.run_id or ""),
        scopes=redactor.text(", ".join(trace.scopes)),
        status=status,
        causes=causes,
        timeline=timeline(trace),
    )
