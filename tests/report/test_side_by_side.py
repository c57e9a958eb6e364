from hypothesis import given
from hypothesis import strategies as st

from pytest_ratchet.report.html.charts import ticks
from pytest_ratchet.report.html.steps import side_by_side
from pytest_ratchet.report.model import Steps
from tests.report.samples import step

FOLDED = [*["same"] * 3, "gap", *["same"] * 3]


def rows(old, new):
    return list(side_by_side(Steps("1", old, new)))


def marked(cell):
    return {field.path: field.text for field in cell.fields if field.changed}


def test_a_nested_field_is_marked_by_its_path_and_true_is_not_one():
    [row] = rows(
        [step("a", result={"x": [1, 2], "y": 1})], [step("a", result={"x": [1, 3], "y": True})]
    )
    assert marked(row.new) == {"result.x[1]": "3", "result.y": "true"}


def test_a_refusal_that_now_succeeds_is_marked_on_both_sides():
    [row] = rows([{"tool": "a", "args": {}, "effect": "read", "error": "blocked"}], [step("a")])
    assert (marked(row.old), marked(row.new)) == ({"error": '"blocked"'}, {"result": "true"})


def test_a_change_deep_in_a_large_result_is_what_is_shown():
    def large(word):
        return [step("a", result={**{f"f{n}": n for n in range(999)}, "text": "x" * 9999 + word})]

    [row] = rows(large("yes"), large("no"))
    assert marked(row.new)["result.text"].endswith('xxno"')
    assert len(row.new.fields) == 12 and row.new.more


def test_a_masked_value_is_marked_only_where_the_wrong_one_is_passed_on():
    def run(made, used):
        return [step("refund", result={"id": made}), step("notify", receipt=used)]

    old = run("<varies refund#1.id>", "<varies refund#1.id>")
    assert [row.mark for row in rows(old, run("r-17", "r-17"))] == ["same", "same"]
    assert [row.mark for row in rows(old, run("r-17", "r-18"))] == ["same", "changed"]


def test_swapped_steps_are_paired_and_marked():
    found = rows([step("check"), step("refund")], [step("refund"), step("check")])
    assert [(row.mark, row.old.number) for row in found] == [("same", 2), ("reordered", 1)]


def test_where_only_writes_are_locked_reads_and_order_are_not_marked():
    a, b, c = ({"tool": tool, "args": {}, "effect": "write"} for tool in "abc")
    found = rows([a, b | {"optional": True}], [step("look"), b, a, c])
    assert [row.mark for row in found] == ["same", "same", "same", "added"]


def test_one_change_in_ten_thousand_equal_steps_is_shown_with_its_neighbours():
    old = [step("poll")] * 10_000
    found = rows(old, [*old[:5000], step("refund"), *old[5000:]])
    assert [row.mark for row in found] == [*FOLDED, "added", *FOLDED]


def test_changes_far_apart_in_a_long_run_are_all_found():
    old = [step("search", n=n) for n in range(10_000)]
    new = [*old[:10], *old[30:5000], step("search", result=0, n=5000), *old[5001:9990], *old[9991:]]
    found = [row.mark for row in rows(old, new) if row.mark not in FOLDED]
    assert found == [*["removed"] * 20, "changed", "removed"]


RUNS = st.lists(st.builds(step, st.sampled_from("abc"), n=st.integers(0, 2)), max_size=150)


@given(RUNS.filter(bool), RUNS)
def test_rows_keep_their_order_and_hide_no_difference(old, new):
    found = rows(old, new)
    if not found or found[-1].mark != "rest":
        gaps = sum(row.hidden for row in found)
        assert sum(row.old is not None for row in found) + gaps == len(old)
        assert sum(row.new is not None for row in found) + gaps == len(new)
    numbers = [row.new.number for row in found if row.new]
    assert numbers == sorted(set(numbers))
    assert all(row.old.step == row.new.step for row in found if row.mark == "same")
    assert (old == new) == all(row.mark in ("same", "gap") for row in found)


@given(st.floats(1e-7, 1e9))
def test_an_axis_covers_its_data_with_a_few_ticks(highest):
    levels = ticks(highest)
    assert levels[0] == 0 and highest * 0.999999 <= levels[-1] <= highest * 2 and len(levels) <= 5
