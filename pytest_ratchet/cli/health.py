"""``ratchet health``."""

import argparse
import sys
from collections.abc import Mapping
from typing import Any

from pytest_ratchet.cli._output import (
    add_html_option,
    add_json_option,
    print_json,
    print_table,
    progress,
    write_page,
)
from pytest_ratchet.cli._store import add_store_option, count, existing_store
from pytest_ratchet.constraints.health import health
from pytest_ratchet.constraints.replay import stored_runs
from pytest_ratchet.trace.secrets import Redactor

EXAMPLE = "ratchet health --html health.html"
_MEASURES = ("RUNS", "HIT RATE", "FIRST PASS", "STEPS TO RECOVER")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_store_option(parser)
    parser.add_argument("--file", help="a constraints file that the harness loads")
    parser.add_argument(
        "--limit",
        type=count,
        default=10_000,
        help="how many of the latest runs to read, or 0 for all (default: 10000)",
    )
    add_json_option(parser)
    add_html_option(parser)


def run(args: argparse.Namespace) -> int:
    store = existing_store(args)
    runs = progress(stored_runs(store, args.limit or sys.maxsize), "runs read")
    report = Redactor().value(health(store, runs, [args.file] if args.file else []))
    if args.html:
        from pytest_ratchet.report.html import health_page

        write_page(args.html, health_page(report))
    elif args.json:
        print_json(report)
    else:
        _print(report)
    return int(report["status"] == "unhealthy")


def _print(report: Mapping[str, Any]) -> None:
    print(f"{report['status']}: {report['runs']:,} runs\n")
    if report["runs"]:
        print_table(("UTC", *_MEASURES), (_measures(r["period"], r) for r in report["over_time"]))
        print()
        print_table(
            ("VERSION", *_MEASURES), (_measures(r["version"], r) for r in report["by_version"])
        )
        print()
    checks = report["checklist"]
    fields = ("name", "value", "target", "status")
    print_table(("CHECK", "VALUE", "TARGET", "STATUS"), ([c[f] for f in fields] for c in checks))
    for check in checks:
        if check["remedy"]:
            print(f"\n{check['name']}: {check['remedy']}")
    if report["top"]:
        print()
        fields = ("id", "hits", "status", "rule")
        print_table(
            ("FIRES MOST", "HITS", "STATUS", "RULE"),
            ([r[f] for f in fields] for r in report["top"]),
        )


def _measures(label: str | None, row: Mapping[str, Any]) -> list[object]:
    forms = {"hit_rate": ".1%", "first_pass_rate": ".1%", "steps_to_recover": ".2f"}
    cells = ("-" if row[name] is None else format(row[name], form) for name, form in forms.items())
    return [label or "-", row["runs"], *cells]
