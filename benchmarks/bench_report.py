"""Writing each form of report at 1,000 and 10,000 tests, and using the pages in Chromium."""

import functools
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Row, best_of, duration
from pytest_ratchet import Step, Trace
from pytest_ratchet.report.files import read_report, write_report
from pytest_ratchet.report.html import run_page
from pytest_ratchet.report.model import Budget, Report
from pytest_ratchet.report.terminal import summary
from tests.report import samples
from tests.report.browser import chromium, find_chromium

# Both wait for the frame that shows the outcome.
_LOADED = """async () => {
    await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
    return performance.now();
}"""
_SEARCHED = """async text => {
    const start = performance.now(), box = document.querySelector("[type=search]");
    box.value = text;
    box.dispatchEvent(new Event("input", {bubbles: true}));
    await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
    return performance.now() - start;
}"""


def rows() -> Iterator[Row]:
    """A tenth of the tests have regressed. The ratio is the time at ten times the size."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        small, large = (_times(size, folder) for size in (1_000, 10_000))
        for work, seconds in large.items():
            yield Row(work, duration(seconds), ratio=f"{seconds / small[work]:.1f}x of 1,000")
        write_report(_report(10_000, 10_000), folder / "regressed.html")
        if find_chromium():
            yield from _browsed(
                {
                    "10,000 tests": folder / "r.html",
                    "10,000 regressions": folder / "regressed.html",
                    "10,000 steps": folder / "run.html",
                }
            )


def _report(size: int, regressed: int) -> Report:
    names = [(f"tests/test_{n % 97}.py::test_case[{n}]", (f"tag{n % 20}",)) for n in range(size)]
    budgets = (Budget("steps", 3, 3), Budget("attempts", 3, 3), Budget("tokens", 900, 900))
    return Report(
        [samples.regression(name, tags) for name, tags in names[:regressed]]
        + [samples.held(name, tags=tags, budgets=budgets) for name, tags in names[regressed:]]
    )


def _times(size: int, folder: Path) -> dict[str, float]:
    report = _report(size, size // 10)
    run = Trace(
        [
            Step("search", {"n": n}, {"text": "x" * 200}, started=1e9 + n, duration=0.5)
            for n in range(size)
        ]
    )
    works = {"terminal summary, 10,000 tests": functools.partial(summary, report)}
    for form in ("md", "json", "html"):
        works[f"write .{form} report, 10,000 tests"] = functools.partial(
            write_report, report, folder / f"r.{form}"
        )
    works["read .json report, 10,000 tests"] = functools.partial(read_report, folder / "r.json")
    works["write run timeline, 10,000 steps"] = lambda: (folder / "run.html").write_text(
        run_page(run), "utf-8"
    )
    return best_of(2, **works)


def _browsed(pages: dict[str, Path]) -> Iterator[Row]:
    with chromium() as browser:
        page = browser.new_page()
        for name, path in pages.items():
            page.goto(path.as_uri())
            megabytes = path.stat().st_size / 1e6
            yield Row(
                f"Chromium opens {name} ({megabytes:.0f} MB)",
                duration(page.evaluate(_LOADED) / 1e3),
            )
            slowest = max(page.evaluate(_SEARCHED, text) for text in ("9", "99", "999", ""))
            yield Row(f"Chromium searches {name}, slowest key", duration(slowest / 1e3))
