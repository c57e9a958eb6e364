"""GitHub Actions: the step summary, and annotations on the files of the pull request."""

import itertools
import os
import posixpath
from collections.abc import Iterable, Iterator
from pathlib import Path

from pytest_ratchet.report import wording
from pytest_ratchet.report.model import Report
from pytest_ratchet.trace.text import printable

# GitHub shows no more than this of each level for one step.
_PER_LEVEL = 10


def publish(report: Report, root: Path) -> list[str]:
    """Add to the step summary, and return the annotations to print, each on a line of its own.

    *root* is the folder that the report's paths start from. Elsewhere than on GitHub Actions,
    nothing happens.
    """
    if os.environ.get("GITHUB_ACTIONS") != "true":
        return []
    from pytest_ratchet.report.markdown import markdown
    from pytest_ratchet.report.redaction import redacted

    report = redacted(report)
    lines = [
        *itertools.islice(_errors(report, root), _PER_LEVEL),
        *(
            _command("warning", f"waived: {w.test}", [w.reason, *w.locks], _place(root, w.path))
            for w in report.waived[:_PER_LEVEL]
        ),
    ]
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with open(summary, "a", encoding="utf-8") as file:
                file.write(f"\n{markdown(report)}")
        except OSError as error:  # as in a container that was given the variable without the file
            lines.append(_command("notice", "no step summary", [str(error)], {}))
    return lines


def _errors(report: Report, root: Path) -> Iterator[str]:
    for f in report.findings:
        yield _command("error", f.test, [f.message, f.lock, f.remedy], _place(root, f.path))
    for r in wording.ranked(result for result in report.results if result.outcome == "failed"):
        place = _place(root, r.path, r.line) or _place(root, r.file)
        lines = [*wording.explanation(r)[:10], r.remedy]
        yield _command("error", f"{r.status}: {r.id}", lines, place)


def _place(root: Path, path: str, line: int | None = None) -> dict[str, str]:
    """Where to annotate. GitHub wants the path from the top of the checkout."""
    if not path:
        return {}
    root, top = root.resolve(), Path(os.environ.get("GITHUB_WORKSPACE", root)).resolve()
    if root.is_relative_to(top):
        path = posixpath.normpath((root.relative_to(top) / path).as_posix())
    return {"file": path, "line": str(line or 1)}


def _command(level: str, title: str, lines: Iterable[str], place: dict[str, str]) -> str:
    fields = ",".join(
        f"{name}={_data(value).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in {**place, "title": wording.clipped(f"ratchet: {title}", 200)}.items()
    )
    message = "%0A".join(_data(wording.clipped(line, 1000)) for line in lines if line)
    return f"::{level} {fields}::{message or _data(title)}"


def _data(text: str) -> str:
    return printable(text).replace("%", "%25")
