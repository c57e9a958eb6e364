"""What every subcommand prints with."""

import argparse
import json
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from pytest_ratchet.atomic import write_bytes
from pytest_ratchet.trace.text import printable

T = TypeVar("T")


def add_json_option(parser: argparse.ArgumentParser) -> None:
    """Offer ``--json``."""
    parser.add_argument("--json", action="store_true", help="print JSON, for a script to read")


def add_html_option(parser: argparse.ArgumentParser) -> None:
    """Offer ``--html``, whose value is for :func:`write_page`."""
    parser.add_argument(
        "--html", nargs="?", const="-", metavar="FILE", help="write a page to FILE, or print it"
    )


def write_page(target: str, page: str) -> None:
    """Write an HTML page to a file, or print it if *target* is "-"."""
    if target == "-":
        sys.stdout.buffer.write(page.encode())
    else:
        write_bytes(Path(target), page.encode())
        print(f"wrote {printable(target)}")


def print_json(data: object) -> None:
    """Print plain data as JSON."""
    print(json.dumps(data, indent=2))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns. A cell cannot break out of its line."""
    lines = [[printable(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())


def progress(items: Iterable[T], noun: str) -> Iterator[T]:
    """Yield *items*, and count them on standard error once the work has taken a while."""
    pause, end = (1, "\r") if sys.stderr.isatty() else (10, "\n")
    due = time.monotonic() + pause
    for count, item in enumerate(items, 1):
        if time.monotonic() >= due:
            print(f"{count:,} {noun}", end=end, file=sys.stderr, flush=True)
            due = time.monotonic() + pause
        yield item
