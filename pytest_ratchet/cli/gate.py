"""``ratchet gate``: one verdict on the reports of many shards."""

import argparse
from collections.abc import Iterable
from pathlib import Path

from pytest_ratchet.baseline.gate import shards
from pytest_ratchet.baseline.gate.git import Repository
from pytest_ratchet.baseline.gate.names import real
from pytest_ratchet.baseline.gate.verdict import Gate
from pytest_ratchet.baseline.gate.wording import Wording
from pytest_ratchet.cli._output import add_json_option, progress
from pytest_ratchet.report import files, github, terminal
from pytest_ratchet.report.model import Finding, Report, Result, Waived
from pytest_ratchet.report.redaction import redacted
from pytest_ratchet.report.serial import dump_report

EXAMPLE = "ratchet gate --base origin/main shard*.json"

_OUTCOMES = ("failed", "xfailed", "passed", "skipped")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    add = parser.add_argument
    add("shards", nargs="+", type=Path, metavar="SHARD", help="from pytest --ratchet-report")
    add("--base", required=True, metavar="REF", help="the branch that this one is to join")
    add("--report", action="append", default=[], type=Path, help="write a .md, .json or .html file")
    add("-v", "--verbose", action="store_true", help="cut no list short")
    add_json_option(parser)


def run(args: argparse.Namespace) -> int:
    """Judge the checkout, with the shards as the evidence that its tests passed."""
    for path in args.report:
        files.check_path(path)
    reports = {str(path): files.read_report(path) for path in progress(args.shards, "shards")}
    evidence = {name: shards.Shard.read(each.evidence, name) for name, each in reports.items()}
    repository = Repository.around(real("."))
    project, attendance = shards.merged(evidence, repository)
    wording = Wording(project, real("."), args.base, sharded=True)
    outcome = Gate(project, wording).verdict(attendance)
    again = "Run that shard again on this commit."
    objections = shards.objections(evidence, repository)
    report = Report(
        results=_merged(result for each in reports.values() for result in each.results),
        findings=[
            *(Finding(name, why, remedy=again) for name, why in objections),
            *(Finding(*problem) for problem in outcome.problems),
        ],
        waived=[Waived(*each) for each in outcome.waived],
        moved=outcome.moved,
        commit=repository.head(),
        base=args.base,
    )
    for path in args.report:
        files.write_report(report, path)
    annotations = github.publish(report, Path(project))
    if args.json:
        print(dump_report(redacted(report)), end="")
    else:
        lines = [line.text for line in terminal.summary(report, verbose=args.verbose)]
        print(*lines, *annotations, sep="\n")
    return int(report.failed)


def _merged(results: Iterable[Result]) -> list[Result]:
    """One result for each test. A failure anywhere counts, and a pass outweighs a skip."""
    kept: dict[tuple[str, str], Result] = {}
    for result in sorted(results, key=lambda result: _OUTCOMES.index(result.outcome)):
        kept.setdefault((result.id, result.file), result)
    return list(kept.values())
