import subprocess
import sys

import pytest

from pytest_ratchet.baseline.trials import Rate
from pytest_ratchet.report import wording
from pytest_ratchet.report.model import Report, Result, Waived
from pytest_ratchet.report.terminal import summary
from tests.report import samples


def text_of(report, **options):
    return "\n".join(line.text for line in summary(report, **options))


def test_a_session_that_held_takes_one_line():
    assert summary(Report([samples.held("a"), samples.held("b")])) == [("ratchet: 2 held", "green")]


def test_the_summary_names_all_that_needs_a_look():
    assert text_of(samples.report()) == (
        """\
Waived:
  - test_sms.py::test_notice: SMS is retired
    > gave up: send_sms no longer runs
Moved:
  - test_orders.py::test_status: was test_misc.py::test_status
Findings:
  - test_old.py::test_gone: the test was deleted [passes]
    > ratchet retire x
Regressed:
  - test_refunds.py::test_refund: check_policy no longer runs before refund (and 1 more)
Failed:
  - test_orders.py::test_broken: assert 1 == 2
New; lock with `pytest --ratchet-update`:
  - test_orders.py::test_fresh
Improved; tighten with `pytest --ratchet-update`:
  - test_orders.py::test_short: tokens 900 -> 700
Protected, but skipped:
  - test_orders.py::test_windows: needs Windows
Not verified here for a long time:
  - test_slow.py::test_nightly: 45 days
Pass rates:
  - test_live.py::test_rebook: 17 of 20 trials passed (85%, 95% interval 64% to 95%, \
locked at 90%), pass^2 72%, pass^5 40%
Goals that now pass; lock with `pytest --ratchet-update`:
  - test_goals.py::test_ready
Goals: 1 of 3 locked, 1 ready to lock
ratchet: 1 finding, 1 waiver, 1 regressed, 1 failed, 1 new, 1 improved, 1 skipped, 2 pending, \
3 held; the gate against origin/main failed"""
    )


def test_an_update_does_not_offer_itself():
    results = [
        Result("a", verdict="new", written=True),
        Result("b", verdict="improved", written=True),
    ]
    assert (
        text_of(Report(results, action="update"))
        == "ratchet: 1 new, 1 improved; 2 baselines written"
    )


def test_long_lists_are_cut_short_unless_verbose():
    report = Report([samples.regression(f"test_{n}") for n in range(500)])
    assert "... and 490 more" in text_of(report)
    assert text_of(report, verbose=True).count("amount 10 -> 10000") == 500


@pytest.mark.parametrize("text", [*samples.HOSTILE, "::error::x", "##[error]x"])
def test_no_line_can_command_a_terminal_or_a_runner(text):
    for line, _ in summary(samples.hostile_report(text), verbose=True):
        assert line.isprintable()
        assert not line.lstrip().startswith("::") and "##[" not in line


@pytest.mark.parametrize(
    ("result", "status"),
    [
        (Result("t", "failed", "regressed", protected=True), "regressed"),
        (Result("t", "failed", "regressed", protected=True, pending=True), "regressed"),
        (Result("t", "passed", "regressed", protected=True, written=True), "waived"),
        (Result("t", "failed", "regressed", protected=True, written=True), "regressed"),
        (Result("t", "failed", "held", protected=True), "failed"),
        (Result("t", "failed", "new"), "new"),
        (Result("t", "failed", "new", written=True), "failed"),
        (Result("t", "xfailed", protected=True), "skipped"),
        (Result("t", "xfailed", pending=True), "pending"),
        (Result("t", "passed", "new", pending=True, written=True), "new"),
    ],
)
def test_each_result_has_one_status(result, status):
    assert result.status == status


@pytest.mark.parametrize(
    ("report", "headline"),
    [
        (Report(), "No marked test ran"),
        (Report([samples.held("t")]), "No regressions"),
        (Report([Result("t", "failed")]), "1 test failed"),
        (Report([Result("t", "failed", "new")]), "New behaviour is not locked yet"),
        (Report(findings=samples.report().findings, base="main"), "The gate failed"),
        (Report(waived=[Waived("t", "why")]), "Passed with 1 waiver"),
    ],
)
def test_the_headline_gives_the_worst_news(report, headline):
    assert wording.headline(report) == headline


def test_pass_k_needs_k_trials():
    assert wording.pass_rate(Rate(2, 3, 0.2, 0.9, None, "too few")).endswith(
        "pass^2 33%, pass^3 0%; too few"
    )


def test_a_session_that_writes_no_page_loads_no_heavy_library():
    code = (
        "import sys; from pytest_ratchet.report import files, github, terminal\n"
        "print({'jinja2', 'pydantic'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
