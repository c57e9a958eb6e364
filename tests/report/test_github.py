import pytest

from pytest_ratchet.report.github import publish
from pytest_ratchet.report.markdown import markdown
from pytest_ratchet.report.model import Report
from tests.report import samples


@pytest.fixture(autouse=True)
def step_summary(monkeypatch, tmp_path):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary.md"))
    return tmp_path / "summary.md"


def test_nothing_happens_elsewhere(monkeypatch, tmp_path, step_summary):
    monkeypatch.delenv("GITHUB_ACTIONS")
    assert publish(samples.report(), tmp_path) == []
    assert not step_summary.exists()


def test_the_summary_is_added_to_what_the_step_wrote(tmp_path, step_summary):
    step_summary.write_text("Built.\n")
    publish(samples.report(), tmp_path)
    assert step_summary.read_text("utf-8") == f"Built.\n\n{markdown(samples.report())}"


def test_a_regression_is_annotated_at_its_test_from_the_top_of_the_checkout(tmp_path):
    assert publish(Report([samples.regression()]), tmp_path / "agents") == [
        "::error file=agents/test_refunds.py,line=12,"
        "title=ratchet%3A regressed%3A test_refunds.py%3A%3Atest_refund"
        "::check_policy no longer runs before refund%0Arefund: amount 10 -> 10000"
        "%0Apytest --ratchet-accept 'why' -k refund"
    ]


def test_a_flood_of_errors_does_not_hide_a_waiver(tmp_path):
    report = Report([samples.regression()] * 1000, waived=samples.report().waived)
    levels = [line.split()[0] for line in publish(report, tmp_path)]
    assert levels == ["::error"] * 10 + ["::warning"]


@pytest.mark.parametrize("text", samples.HOSTILE)
def test_no_text_adds_a_command_or_a_property(tmp_path, text):
    lines = publish(samples.hostile_report(text), tmp_path)
    assert len(lines) == 3
    for line in lines:
        assert line.isprintable()
        properties = line.split("::")[1].partition(" ")[2].split(",")
        assert [each.partition("=")[0] for each in properties] == ["file", "line", "title"]


def test_a_summary_that_cannot_be_written_does_not_end_the_session(tmp_path, step_summary):
    step_summary.mkdir()
    assert "no step summary" in publish(Report(), tmp_path)[0]
