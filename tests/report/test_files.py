import json

import pytest

from pytest_ratchet import RatchetError, Step, Trace
from pytest_ratchet.report import github
from pytest_ratchet.report.files import check_path, read_report, write_report
from pytest_ratchet.report.html import health_page, run_page
from pytest_ratchet.report.model import Report
from pytest_ratchet.report.serial import dump_result, load_result
from pytest_ratchet.report.terminal import summary
from tests.report import samples


@pytest.mark.parametrize(
    ("name", "start"), [("r.md", "## "), ("new/r.JSON", "{"), ("r.html", "<!doctype html>")]
)
def test_the_extension_chooses_the_form_and_the_order_of_tests_plays_no_part(tmp_path, name, start):
    report = samples.report()
    write_report(report, tmp_path / name)
    text = (tmp_path / name).read_text("utf-8")
    assert text.startswith(start)
    report.results.reverse()
    write_report(report, tmp_path / name)
    assert (tmp_path / name).read_text("utf-8") == text


@pytest.mark.parametrize(
    ("name", "cause"),
    [("r.txt", "ends in .md"), ("folder.md", "a folder"), ("file/r.md", "a file")],
)
def test_a_path_that_cannot_take_a_report_is_refused(tmp_path, name, cause):
    (tmp_path / "folder.md").mkdir()
    (tmp_path / "file").touch()
    with pytest.raises(RatchetError, match=cause):
        check_path(tmp_path / name)


@pytest.mark.parametrize(
    "report", [samples.report(), samples.hostile_report(" ".join(samples.HOSTILE))]
)
def test_json_reads_back_as_it_was_written(tmp_path, report):
    report.results.sort(key=lambda result: result.id)
    report.evidence = {"seen": ["a", 1, True]}
    write_report(report, tmp_path / "shard.json")
    read = read_report(tmp_path / "shard.json")
    read.results.sort(key=lambda result: result.id)
    assert read == report


def test_json_has_a_summary_for_scripts_and_no_proposed_baseline(tmp_path):
    result = samples.regression(proposed="a whole baseline")
    assert load_result(dump_result(result)) == result
    write_report(Report([result]), tmp_path / "r.json")
    data = json.loads((tmp_path / "r.json").read_bytes())
    assert (data["format"], data["failed"], data["counts"]) == (1, True, {"regressed": 1})
    assert data["tags"] == {"refunds": {"counts": {"regressed": 1}, "tests": [result.id]}}
    assert "a whole baseline" not in str(data)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_shard_that_another_tool_saved_again_reads_the_same(tmp_path, encoding):
    path = tmp_path / "shard.json"
    write_report(samples.report(), path)
    clean = read_report(path)
    text = json.dumps(json.loads(path.read_bytes()), indent=4, sort_keys=True)
    path.write_text(text, encoding, newline="\r\n")
    assert read_report(path) == clean


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "cannot read"),
        (b"", "not a ratchet report"),
        (b"\xff\xff\xff", "not a ratchet report"),
        (b"[]", "lacks"),
        (b'{"format": 1}', "lacks"),
        (b"[" * 100_000, "not a ratchet report"),
        (b'{"format": 1, "results": [{"id": "t", "outcome": "fine"}]}', "results.0.outcome"),
        (b'{"format": 2}', "Upgrade pytest-agent-ratchet"),
    ],
    ids=range(8),
)
def test_a_file_that_is_no_report_is_named_with_the_cause(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "shard.json").write_bytes(content)
    with pytest.raises(RatchetError, match=cause) as raised:
        read_report(tmp_path / "shard.json")
    assert "shard.json" in str(raised.value)


@pytest.mark.parametrize("secret", ["from-the-environment", "ghp_" + "a1" * 18])
def test_no_form_holds_a_secret(tmp_path, monkeypatch, secret):
    monkeypatch.setenv("SHOP_API_KEY", "from-the-environment")
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary"))
    report = samples.hostile_report(f"test[{secret}]")
    for name in ("r.md", "r.json", "r.html"):
        write_report(report, tmp_path / name)
    health = samples.health()
    health["top"][0]["rule"] = secret
    texts = [
        str(summary(report, verbose=True)),
        str(github.publish(report, tmp_path)),
        health_page(health),
        run_page(
            Trace([Step("t", {"q": secret}, secret)], secret, run_id=secret, scopes=(secret,))
        ),
        *(path.read_text("utf-8") for path in tmp_path.iterdir()),
    ]
    assert [secret in text for text in texts] == [False] * 8
    assert all("secret" in text for text in texts)
