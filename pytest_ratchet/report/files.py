"""Report files. The extension chooses the form."""

from collections.abc import Callable
from pathlib import Path

from pytest_ratchet.atomic import write_bytes
from pytest_ratchet.errors import RatchetError
from pytest_ratchet.report.markdown import markdown
from pytest_ratchet.report.model import Report
from pytest_ratchet.report.redaction import redacted
from pytest_ratchet.report.serial import dump_report, load_report
from pytest_ratchet.trace.text import printable


def _html(report: Report) -> str:
    from pytest_ratchet.report.html import report_page

    return report_page(report)


_FORMS: dict[str, Callable[[Report], str]] = {
    ".md": markdown,
    ".markdown": markdown,
    ".json": dump_report,
    ".html": _html,
    ".htm": _html,
}


def check_path(path: Path) -> None:
    """Refuse a path that cannot take a report, so that no test runs in vain."""
    name = printable(str(path))
    if path.suffix.lower() not in _FORMS:
        raise RatchetError(f"a report's name ends in .md, .json or .html, and {name} does not.")
    if path.is_dir():
        raise RatchetError(f"cannot write a report to {name}: it is a folder.")
    if any(parent.is_file() for parent in path.parents):
        raise RatchetError(f"cannot write a report to {name}: part of that path is a file.")


def write_report(report: Report, path: Path) -> None:
    """Write Markdown, JSON or HTML, whole or not at all."""
    check_path(path)
    write_bytes(path, _FORMS[path.suffix.lower()](redacted(report)).encode())


def read_report(path: Path) -> Report:
    """Read a JSON report, such as a shard's."""
    try:
        return load_report(path.read_bytes(), str(path))
    except OSError as error:
        raise RatchetError(f"cannot read {printable(str(path))}: {error.strerror}.") from None
