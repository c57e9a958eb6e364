"""Each kind of lock on its own: all that it says of a change, and what trials share of it."""

import pytest

from pytest_ratchet.baseline import Baseline, Lock
from pytest_ratchet.baseline.differences import Terms
from pytest_ratchet.baseline.judge import is_named, judge, weakens
from pytest_ratchet.baseline.kinds import KINDS
from tests.baseline.helpers import ID

SIGNS = {"regressed": "-", "improved": "+", "new": "?"}


def told(name, old, new, terms=None):
    """The changes in one lock, between two files unless *terms* say otherwise."""
    run = {"writes:1": Lock.of([])}
    sides = (Baseline(ID, run | ({} if v is ... else {name: Lock.of(v)})) for v in (old, new))
    return [f"{SIGNS[c.status]} {c.message}" for c in judge(*sides, terms).changes]


def seen(**terms):
    return Terms(runs={}, **terms)


def call(tool, **args):
    return {"tool": tool, "args": args}


def step(tool, effect="read", **args):
    return call(tool, **args) | {"effect": effect, "result": 1}


def failed(tool):
    return call(tool) | {"effect": "read", "error": "blocked"}


def parallel(*steps):
    return {"parallel": list(steps)}


def count(passed, trials=20):
    return {"passed": passed, "trials": trials}


A, B, C, PAY = step("a"), step("b"), step("c"), step("pay", "write")
MAYBE = {"optional": True}


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ([1, 2, 3], [1, 3], ["[1] is gone, and was 2"]),
        ([1, 1], [1], ["[0] is gone, and was 1"]),
        ([], [1], ["[0] was added: 1"]),
        ([1], {"a": 1}, ['[1] -> {"a": 1}']),
        ({"a": 1}, [1], ['{"a": 1} -> [1]']),
        (1, {"a": 1}, ['1 -> {"a": 1}']),
        ({"a": 1}, {"b": 1}, ["a is gone, and was 1", "b was added: 1"]),
        ("<varies a>", "<any>", ['"<varies a>" -> "<any>"']),
        ("<ignored a>", [1], ['"<ignored a>" -> [1]']),
        ("id <varies a>", ["id 1"], ['"id <varies a>" -> ["id 1"]']),
        ("<varies a>-<varies b>!", "-1-2!", []),
        ("a <differs a> b", "a  b", []),
        ("ab<differs a>ba", "aba", ['"ab<differs a>ba" -> "aba"']),
        ("<differs a>,<differs b>.", "x.", ['"<differs a>,<differs b>." -> "x."']),
        ({"<varies k>": 1}, {"x": 2}, ["<varies k> is gone, and was 1", "x was added: 2"]),
        (["<varies k>", {"<varies k>": 1}], ["x", {"x": 2}], ["[1].x 1 -> 2"]),
        ([{"a<varies k>": 1}, "<varies k>"], [{"ax": 1}, "y"], ['[1] "<varies k>" -> "y"']),
        ([{"<varies k>": 1}, "<varies k>"], [{"x": 1}, "y"], ['[1] "<varies k>" -> "y"']),
    ],
)
def test_a_value_is_compared_place_by_place(old, new, changes):
    assert told("value:v", old, new, seen()) == [f"- v: {change}" for change in changes]


def test_the_tenth_fresh_key_follows_the_ninth():
    old = [{f"<varies key{n}>": 0 for n in (10, 9)}, "<varies key9>"]
    assert told("value:v", old, [{"x": 0, "y": 0}, "x"], seen()) == []


def test_a_file_cannot_drop_an_ignored_field():
    assert told("value:v", {"a": "<ignored>"}, {}) == ['- v: a is gone, and was "<ignored>"']


def test_a_dropped_mask_frees_only_what_it_hid():
    def verdict(old, new, terms):
        masks = {"match": "exact", "ignore": ["x"]}, {"match": "exact"}
        sides = zip(masks, (old, new), strict=True)
        locks = ({"settings": Lock.of(s), "value:v": Lock.of(v)} for s, v in sides)
        return judge(*(Baseline(ID, each) for each in locks), terms)

    assert verdict("<varies a>", [], seen()).lost == ("value:v",)
    assert [change.lock for change in verdict("<varies a>", 1, seen()).changes] == ["settings"]


def test_a_file_cannot_fill_in_what_is_still_ignored():
    assert told("value:v", "<ignored a>", 1) == ['- v: "<ignored a>" -> 1']


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ([A], [A, B], ["b() is an extra step"]),
        ([A], [parallel(A, B)], ["b() is an extra step"]),
        ([A, B], [parallel(A, B)], ["a no longer runs before b"]),
        ([A, B], [A | {"result": 2}, C, B], ["a: result 1 -> 2", "c() is an extra step"]),
        ([A, parallel(B, PAY)], [parallel(B, PAY)], ["a no longer runs before pay"]),
        ([B, parallel(A, PAY), C], [B, PAY, C], ["a() no longer runs"]),
        ([A, A], [A], ["a() runs only once"]),
        ([A, B, PAY], [B, PAY], ["a no longer runs before pay"]),
        ([A, B], [B], ["a() no longer runs"]),
        ([parallel(A, PAY)], [PAY], ["a() no longer runs"]),
        ([parallel(A, B), PAY], [B, PAY], ["a no longer runs before pay"]),
        ([parallel(A, B), C], [A, C, B], ["b no longer runs before c"]),
        ([failed("a")], [A], ["a() was refused (blocked) and now succeeds"]),
        (
            [step("a", n=1), step("a", n=2)],
            [step("a", n=2), step("a", n=1)],
            ["a(n=1) no longer runs before a(n=2)"],
        ),
    ],
)
def test_steps_are_held_to_their_order(old, new, changes):
    assert told("steps:1", old, new) == [f"- {change}" for change in changes]


def test_a_write_that_becomes_optional_is_a_loss_and_not_the_reverse():
    pay = call("pay")
    assert told("writes:1", [pay], [pay | MAYBE]) == ["- pay() now runs in only some trials"]
    assert told("writes:1", [pay | MAYBE], [pay]) == []
    assert told("writes:1", [pay | MAYBE, pay], [pay]) == []
    assert told("writes:1", [pay | MAYBE, call("a") | MAYBE], [pay | MAYBE]) == []


def test_a_file_keeps_a_refusal_that_a_run_need_not_try():
    old = [call("wipe") | {"error": "blocked"}]
    assert told("refusals:1", old, []) == ["- the refusal of wipe() is no longer locked"]
    assert told("refusals:1", old, [], seen()) == []


def test_the_mask_for_a_memory_entry_reaches_its_content_or_its_intent():
    def mask(field):
        old, new = ({"k": [{field: f"at 10:00:0{n}"}]} for n in (1, 2))
        return next(iter(KINDS["memory"].compare(old, new, seen()))).ignore

    assert (mask("content"), mask("intent")) == ("memory.k", "**.intent")


def test_a_lost_event_is_a_regression():
    old = [{"name": "ALARM", "data": {}}]
    assert told("events:1", old, []) == ["- the event ALARM() is no longer emitted"]


def test_a_read_that_was_made_again_is_not_missed_with_its_write():
    first, second = (call("pay", n=n) | {"reads": ["a"]} for n in (1, 2))
    old = [first | {"again": ["a"]}, second]
    assert told("reads:1", old, [first], seen()) == []
    assert told("reads:1", [first, second], old, seen(trials=5)) == []


def test_trials_add_reads_to_a_lock_and_take_none_of_its_writes_away():
    first, second = (call("pay", n=n) | {"reads": []} for n in (1, 2))
    gained = first | {"reads": ["a"]}
    tighten = KINDS["reads"].tighten
    assert tighten([first, second], [gained], seen()) == [gained, second]
    assert tighten([first], [gained | {"again": ["a"]}], seen(trials=5)) == [gained]


def test_slack_is_for_runs_and_not_for_files():
    old, dearer, cheaper = ({"tokens": n} for n in (100, 101, 90))
    assert told("budget:1", old, dearer, Terms(slack=1)) == ["- tokens 100 -> 101"]
    assert told("budget:1", old, cheaper, Terms(slack=1)) == ["+ tokens 100 -> 90"]


@pytest.mark.parametrize("value", [1, 2, 3])
@pytest.mark.parametrize("better", ["higher", "lower"])
def test_a_metric_holds_anywhere_in_its_locked_range(value, better):
    old, new = ({"value": v, "better": better} for v in ([1, 3], value))
    assert told("metric:m", old, new) == []


@pytest.mark.parametrize(
    ("old", "new", "change"),
    [
        (count(18), True, "+ the test now has to pass every time"),
        (True, count(20), "- passes 20 of 20 trials, and is locked to pass every time"),
        (count(18), count(19), "+ passes 18 of 20 -> 19 of 20 trials"),
        (count(18), count(14), "- passes 18 of 20 -> 14 of 20 trials"),
    ],
)
def test_a_file_may_only_ask_for_more_passes(old, new, change):
    assert told("passes", old, new) == [change]


def test_trials_that_stopped_early_raise_no_count():
    assert told("passes", count(2), count(15, 15), seen(trials=20)) == []


def test_each_setting_that_changed_is_told_and_no_other():
    assert told("settings", {"match": "effects"}, {"match": "exact"}) == [
        '+ the marker was tightened: match "effects" -> "exact"'
    ]


def test_a_wider_glob_is_not_covered_by_a_narrower_one_that_matches_its_text():
    old, new = ({"match": "exact", "ignore": [mask]} for mask in ("a.*", "a.**"))
    assert '- the marker was loosened: ignore gained "a.**"' in told("settings", old, new)


def contract(**fields):
    return {"parameters": {}, "result": {}} | fields


def taking(**facts):
    return contract(parameters={"a": facts})


def retrying(retries):
    return contract(policies={"timeout": {"retries": retries}})


@pytest.mark.parametrize(
    ("old", "new", "change"),
    [
        (contract(effect="read"), contract(effect="write"), '- t: effect "read" -> "write"'),
        (contract(), contract(scopes=["a"]), '+ t: scopes none -> ["a"]'),
        (contract(scopes=["a"]), contract(), '- t: scopes ["a"] -> none'),
        (contract(scopes=["a", "b"]), contract(scopes=["b", "a"]), "+ t: scopes"),
        (contract(), contract(retries=0), "+ t: retries none -> 0"),
        (retrying(None), retrying(5), "- t: timeout policy retries none -> 5"),
        (retrying(1), contract(), "- t: the timeout policy was dropped"),
        (contract(), retrying(1), "- t: the timeout policy replaces the default"),
        (taking(), taking(type=["string"]), "+ t: parameter a type none ->"),
        (taking(type=["string"]), taking(type=["integer"]), "- t: parameter a type"),
        (taking(maximum={"$decimal": "9.5"}), taking(maximum=9), "+ t: parameter a maximum"),
        (contract(), taking(), "+ t: parameter a is new"),
        (contract(result={"": {}, "a": {}}), contract(), "- t: result was removed"),
    ],
)
def test_a_contract_changes_one_way_or_the_other(old, new, change):
    (only,) = told("contract:t", old, new)
    assert only.startswith(change)


def test_each_removed_parameter_is_told_but_not_its_fields():
    old = contract(parameters={"a": {}, "a.x": {}, "a[]": {}, "b": {}})
    assert told("contract:t", old, contract()) == [f"- t: parameter {p} was removed" for p in "ab"]


def test_an_added_hook_is_all_that_is_told():
    old, new = ({"on_error": [{"name": n} for n in names]} for names in ("ab", "acb"))
    assert told("hooks", old, new) == ["+ hook c now runs at on_error"]


def test_a_lock_that_comes_or_goes_is_named():
    assert told("uses", [], ["shared/x"]) == ["+ the test is now held to shared/x"]
    rule = {"rule": "check first", "limits": {}}
    assert told("constraint:x", rule, ...) == ['- the constraint "check first" is gone']


def test_a_long_list_of_changes_is_cut_after_its_regressions():
    def changes(removed):
        old = contract(parameters={f"z{n:02}": {} for n in range(removed)})
        return told("contract:t", old, contract(parameters={f"a{n:02}": {} for n in range(25)}))

    assert len(changes(1)) == 26
    assert "more changes" not in changes(1)[-1]
    assert changes(2)[:2] == [f"- t: parameter z0{n} was removed" for n in "01"]
    assert changes(2)[-1] == "+ and 2 more changes in contract:t"


def test_unreadable_settings_drop_no_mask():
    old, new = (
        Baseline(ID, {"settings": Lock.of(settings), "value:v": Lock.of(value)})
        for settings, value in ((7, "<ignored a>"), ({"match": "exact"}, 1))
    )
    assert judge(old, new).lost == ("settings", "value:v")


def test_a_lock_is_no_weaker_than_itself_or_than_nothing():
    unreadable = Lock.of(7)
    assert not weakens("steps:1", unreadable, unreadable)
    assert not weakens("steps:1", None, None)


def test_a_lock_is_named_by_its_kind_too():
    assert is_named("value:total", ["value"])


@pytest.mark.parametrize(
    ("kind", "values", "shared"),
    [
        ("value", [[1, 2], [1, 3]], [1, "<any>"]),
        ("value", [[1, 2], [1]], "<any>"),
        ("value", [{"a": 1}, [1]], "<any>"),
        ("budget", [{"steps": 1}, {"steps": 1}], {"steps": 1}),
        ("steps", [[A], [B]], "<any>"),
        ("refusals", [[call("a"), call("b")], [call("b")]], [call("b")]),
        ("events", [[{"name": name, "data": {}}] for name in "AB"], "<any>"),
        (
            "reads",
            [[call("pay") | {"reads": ["a"]}], []],
            [call("pay") | {"reads": ["a"]}],
        ),
    ],
)
def test_trials_share_what_they_agree_on(kind, values, shared):
    assert KINDS[kind].share(values) == shared


@pytest.mark.parametrize(
    ("texts", "free"), [("aab", False), ("aabc", True), ("aabbcc", False), ("aabbcd", True)]
)
def test_an_argument_is_free_once_most_trials_differ_in_it(texts, free):
    shared = KINDS["writes"].share([[call("mail", text=text)] for text in texts])
    assert (shared == [call("mail", text="<any>")]) is free
