"""What the subcommands that read trace files share."""

import argparse
import re
from collections.abc import Collection, Iterator

from pytest_ratchet.cli._output import progress
from pytest_ratchet.errors import RatchetError
from pytest_ratchet.trace.model import Trace
from pytest_ratchet.trace.readers import iter_traces


def add_failed_option(parser: argparse.ArgumentParser) -> None:
    """Offer ``--failed``."""
    parser.add_argument("--failed", metavar="REGEX", help="results that start so are failed calls")


def traces_in(path: str, failed: str | None, reads: Collection[str] = ()) -> Iterator[Trace]:
    """The traces in a file, with progress. *failed* is the value of ``--failed``."""
    try:
        failure = re.compile(failed) if failed else None
    except re.error as error:
        raise RatchetError(f"--failed is not a regular expression: {error}") from None
    traces = iter_traces(path, reads, failure and (lambda text: bool(failure.match(text))))
    return progress(traces, "runs")
