"""The report as a pull-request comment."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from pytest_ratchet.report import wording
from pytest_ratchet.report.model import Report, Result
from pytest_ratchet.trace.text import printable

MAX_BYTES = 60_000
"""GitHub takes 65,536 characters in a comment. The rest is left to whatever posts it."""

_UNFOLDED = 10
_DETAILS = 5
# What a chapter or a group may need beside its entries: its fold, and "and 12 more".
_TRIMMINGS = 150


class _Group(NamedTuple):
    heading: str
    entries: list[str]


def markdown(report: Report) -> str:
    """Waivers, then failures by tag, then the rest: as much of each as fits in a comment."""
    facts = [wording.tally(report)]
    if score := wording.score(report):
        facts.append(f"goals: {score}")
    if report.base:
        facts.append(f"gate against {_code(report.base)}")
    mark = "❌" if report.failed else "✅" if report.results and not report.waived else "⚠️"
    head = f"## {mark} Ratchet: {wording.headline(report)}\n\n{' · '.join(facts)}\n"
    chapters = {title: groups for title, groups in _chapters(report) if groups}
    texts = dict.fromkeys(chapters, "")
    room = MAX_BYTES - _size(head)
    # The short chapters go first, and leave what they do not need to the long ones.
    order = sorted(chapters, key=lambda title: sum(_size(*g.entries) for g in chapters[title]))
    for done, title in enumerate(order):
        texts[title] = _chapter(title, chapters[title], room // (len(order) - done))
        room -= _size(texts[title])
    return head + "".join(texts.values())


def _chapters(report: Report) -> Iterator[tuple[str, list[_Group]]]:
    results = wording.ranked(report.results)
    reasons: dict[str, list[str]] = {}
    for waived in report.waived:
        reasons.setdefault(waived.reason, []).append(_entry(waived.test, waived.locks))
    yield "Waived", [_Group(f"Reason: {_code(why, 1000)}", lost) for why, lost in reasons.items()]
    yield (
        "Moved",
        _plain(_entry(test, [f"was {old}"]) for test, old in sorted(report.moved.items())),
    )
    findings = (_entry(f.test, [f.message, f.lock, f.remedy]) for f in report.findings)
    yield "Findings", _plain(findings)
    for status in ("regressed", "failed", "new", "improved"):
        yield status.title(), _tagged(result for result in results if result.status == status)
    yield (
        "Protected, but skipped",
        _tagged(r for r in results if r.status == "skipped" and r.protected),
    )
    stale = (f"- {_code(test)}: {days} days\n" for test, days in sorted(report.stale.items()))
    yield "Not verified here for a long time", _plain(stale)
    yield "Pass rates", _plain(_entry(r.id, [wording.pass_rate(r.rate)]) for r in results if r.rate)
    tags = wording.by_tag(results).items()
    yield (
        "Tags",
        _plain(f"- {_code(t)}: {wording.tally(Report(group))}\n" for t, group in tags if t),
    )


def _plain(entries: Iterable[str]) -> list[_Group]:
    return [_Group("", listed)] if (listed := list(entries)) else []


def _tagged(results: Iterable[Result]) -> list[_Group]:
    """A group for each set of tags, so that no test is told twice."""
    groups: dict[str, list[str]] = {}
    for result in results:
        tags = ", ".join(_code(tag, 60) for tag in sorted(set(result.tags))[:_DETAILS])
        groups.setdefault(tags, []).append(_entry(result.id, wording.explanation(result)))
    untagged = groups.pop("", None)
    tagged = [_Group(*group) for group in sorted(groups.items())]
    return [*tagged, _Group("No tag" if tagged else "", untagged)] if untagged else tagged


def _entry(name: str, details: Sequence[str]) -> str:
    details = [detail for detail in details if detail]
    lines = [f"- {_code(name)}\n", *(f"  - {_code(detail)}\n" for detail in details[:_DETAILS])]
    if len(details) > _DETAILS:
        lines.append(f"  - and {len(details) - _DETAILS:,} more\n")
    return "".join(lines)


def _chapter(title: str, groups: list[_Group], room: int) -> str:
    taken = _shares(groups, room - _TRIMMINGS)
    text = f"\n### {title}\n"
    text += "".join(_group(group, n) for group, n in zip(groups, taken, strict=True) if n)
    if left := sum(len(group.entries) for group, n in zip(groups, taken, strict=True) if not n):
        text += f"\nAnd {left:,} more, which the HTML and JSON reports list.\n"
    return text


def _shares(groups: list[_Group], room: int) -> list[int]:
    """How many entries of each group fit. They take turns, so that none crowds out another."""
    taken = [0] * len(groups)
    for turn in itertools.count():
        waiting = [i for i, group in enumerate(groups) if taken[i] == turn < len(group.entries)]
        if not waiting:
            break
        for i in waiting:
            heading, entries = groups[i]
            need = _size(entries[turn]) + (0 if turn else _size(heading) + _TRIMMINGS)
            if need <= room:
                room -= need
                taken[i] += 1
    return taken


def _group(group: _Group, taken: int) -> str:
    heading, entries = group
    text = f"\n#### {heading} ({len(entries):,})\n\n" if heading else "\n"
    text += "".join(entries[: min(taken, _UNFOLDED)])
    if folded := entries[_UNFOLDED:taken]:
        text += f"\n<details><summary>{len(folded):,} more</summary>\n\n"
        text += f"{''.join(folded)}\n</details>\n"
    if left := len(entries) - taken:
        text += f"\nAnd {left:,} more, which the HTML and JSON reports list.\n"
    return text


def _code(text: str, limit: int = 300) -> str:
    """A code span: the one place where no markup, link, emoji or @mention comes alive."""
    text = wording.clipped(printable(text), limit) or " "
    ticks = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    pad = " " if "`" in text else ""
    return f"{ticks}{pad}{text}{pad}{ticks}"


def _size(*texts: str) -> int:
    return sum(len(text.encode()) for text in texts)
