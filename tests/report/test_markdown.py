import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from pytest_ratchet.report.markdown import markdown
from pytest_ratchet.report.model import Finding, Report, Waived
from pytest_ratchet.trace.text import printable
from tests.report import samples

COMMENT_LIMIT = 65_536


def parsed(text):
    """The kinds of token in a document, and the content of its code spans."""
    blocks = MarkdownIt("commonmark").enable("table").parse(text)
    tokens = [token for block in blocks for token in block.children or [block]]
    shape = [(token.type, token.type == "text" and token.content) for token in tokens]
    return shape, [token.content for token in tokens if token.type == "code_inline"]


def test_waivers_lead_with_their_reasons_and_regressions_follow_by_tag():
    report = samples.report()
    report.results.append(samples.regression("test_bare.py::test_x", ()))
    text = markdown(report)
    order = [
        "2 regressions",
        "goals: 1 of 3 locked, 1 ready to lock",
        "Reason: `SMS is retired`",
        "send_sms no longer runs",
        "was test_misc.py::test_status",
        "the test was deleted",
        "#### `refunds` (1)",
        "refund: amount 10 -> 10000",
        "#### No tag (1)",
        "needs Windows",
        "45 days",
        "pass^5",
        "- `orders`: 1 improved, 2 held",
    ]
    places = [text.index(piece) for piece in order]
    assert places == sorted(places)


@pytest.mark.parametrize("tags", [1, 30, 1000])
@pytest.mark.parametrize("padding", ["", "退款`" * 500])
def test_a_thousand_of_everything_fit_in_a_comment(tags, padding):
    names = [f"test_{n}.py::test{padding}" for n in range(1000)]
    report = Report(
        [samples.regression(name, (f"tag{n % tags}{padding}",)) for n, name in enumerate(names)],
        [Finding(name, f"deleted{padding}") for name in names],
        [Waived(name, f"reason {name}", (padding or "x",) * 20) for name in names],
        stale=dict.fromkeys(names, 40),
    )
    text = markdown(report)
    assert len(text.encode()) < COMMENT_LIMIT
    for piece in ("1,000 regressions", "reason test_0.py", "deleted", "amount 10 -> 10000"):
        assert piece in text


def test_a_crowded_tag_leaves_room_for_the_others_and_counts_what_it_leaves_out():
    results = [samples.regression(f"test_a.py::test_{n}", ("a",)) for n in range(999)]
    text = markdown(Report([*results, samples.regression("test_z.py::test_last", ("z",))]))
    assert "test_z.py::test_last" in text
    assert f"And {999 - text.count('test_a.py::')} more" in text


@given(st.sampled_from(samples.HOSTILE) | st.text("`` \\*<b>@|\n#-a", min_size=1))
def test_no_text_can_change_the_documents_shape(text):
    shape, spans = parsed(markdown(samples.hostile_report(text)))
    assert shape == parsed(markdown(samples.hostile_report("plain")))[0]
    assert spans[0].strip() == printable(text).strip()
