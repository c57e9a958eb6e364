"""The sentences that every form of report shares. Each form escapes them in its own way."""

from collections.abc import Iterable

from pytest_ratchet.baseline.model import Change
from pytest_ratchet.baseline.trials import Rate
from pytest_ratchet.report.model import STATUSES, Report, Result

UPDATE = "pytest --ratchet-update"


def count(number: int, noun: str) -> str:
    """Such as "1 test" or "1,000 tests"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def clipped(text: str, limit: int = 300) -> str:
    """*text*, less its middle if it is too long: ids and changes differ at both ends."""
    return text if len(text) <= limit else f"{text[: limit // 2]} ... {text[-(limit // 2 - 5) :]}"


def tally(report: Report) -> str:
    """Such as "2 regressed, 1 new, 47 held"."""
    counts = report.counts
    parts = [f"{number:,} {status}" for status, number in counts.items()]
    if report.waived and "waived" not in counts:
        parts.insert(0, count(len(report.waived), "waiver"))
    if report.findings:
        parts.insert(0, count(len(report.findings), "finding"))
    return ", ".join(parts) or "no marked test ran"


def headline(report: Report) -> str:
    """The one thing to know about a report."""
    counts = report.counts
    if "regressed" in counts:
        return count(counts["regressed"], "regression")
    if report.findings:
        return "The gate failed" if report.base else count(len(report.findings), "finding")
    if "failed" in counts:
        return f"{count(counts['failed'], 'test')} failed"
    if report.failed:
        return "New behaviour is not locked yet"
    if report.waived:
        return f"Passed with {count(len(report.waived), 'waiver')}"
    return "No regressions" if report.results else "No marked test ran"


def score(report: Report) -> str:
    """Such as "31 of 50 locked, 2 ready to lock". Empty if there are no goals."""
    total, locked, ready = report.goals
    if not total:
        return ""
    return f"{locked:,} of {total:,} locked" + (f", {ready:,} ready to lock" if ready else "")


def changes(result: Result) -> list[Change]:
    """The changes worth telling, each once. That a lost step saved a step is not one."""
    told: dict[str, Change] = {}
    for change in result.changes:
        if change.status != "improved" or result.verdict != "regressed":
            told.setdefault(change.message, change)
    return list(told.values())


def explanation(result: Result) -> list[str]:
    """Why a result has its status, a line for each cause."""
    lines = [change.message for change in changes(result)]
    return [*lines, result.detail] if result.detail else lines


def pass_rate(rate: Rate) -> str:
    """A pass rate, with its interval and pass^k: the chance that k trials all pass."""
    text = f"{rate.passed} of {rate.trials} trials passed ({rate.passed / rate.trials:.0%}"
    text += f", 95% interval {rate.low:.0%} to {rate.high:.0%}"
    text += ")" if rate.locked is None else f", locked at {rate.locked:.0%})"
    for k in sorted({min(k, rate.trials) for k in (2, 5)} - {1}):
        text += f", pass^{k} {rate.pass_k(k):.0%}"
    return f"{text}; {rate.note}" if rate.note else text


def ranked(results: Iterable[Result]) -> list[Result]:
    """The most pressing first, in an order that does not depend on how the tests were run."""
    return sorted(results, key=lambda result: (STATUSES.index(result.status), result.id))


def by_tag(results: Iterable[Result]) -> dict[str, list[Result]]:
    """The results under each of their tags, by name. Those with none come last, under ""."""
    groups: dict[str, list[Result]] = {}
    for result in results:
        for tag in set(result.tags) or {""}:
            groups.setdefault(tag, []).append(result)
    return {tag: groups[tag] for tag in sorted(groups, key=lambda tag: (not tag, tag))}
