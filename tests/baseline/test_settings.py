"""A marker's options are checked, and locked with a direction."""

import pytest
from syrupy.filters import props
from syrupy.matchers import path_type

from pytest_ratchet import RatchetError
from pytest_ratchet.baseline.judge import judge
from pytest_ratchet.baseline.settings import Settings
from tests.baseline.helpers import locked, read, trace, write

BODY = trace(read("a"), write("b", n=1))
STRICT_AND_LOOSE = [
    ({}, {"match": "effects"}),
    ({"match": "effects", "slack": 0.2}, {"match": "effects"}),
    ({}, {"slack": 0.1}),
    ({}, {"ignore": ["**.x"]}),
    ({"ignore": ["b.args.x"]}, {"ignore": ["**.x"]}),
    ({"ignore": [props("x")]}, {"ignore": [props("x"), props("x", "y")]}),
    ({}, {"ignore": [path_type(types=(float,))]}),
    ({"trials": 20}, {"trials": 10}),
    ({"trials": 2}, {}),
    ({}, {"pending": True}),
    ({}, {"may_skip": "needs a GPU"}),
    ({"cassette": True}, {"match": "effects"}),
    ({}, {"real_store": True}),
]


@pytest.mark.parametrize(("strict", "loose"), STRICT_AND_LOOSE)
def test_loosening_is_a_regression(strict, loose):
    baseline = locked(BODY, **strict)
    baseline.options = loose
    assert "settings" in baseline.update(BODY).lost
    assert "settings" in judge(baseline.baseline, locked(BODY, **loose).baseline).lost
    assert "settings" in baseline.accept(BODY)
    assert not baseline.check(BODY).regressed


@pytest.mark.parametrize(("strict", "loose"), STRICT_AND_LOOSE)
def test_tightening_needs_only_an_update(strict, loose):
    baseline = locked(BODY, **loose)
    baseline.options = strict
    assert baseline.update(BODY).status in ("improved", "new")
    assert baseline.check(BODY).status == "held"
    baseline.options = loose
    assert baseline.check(BODY).regressed


def test_the_lock_holds_match_and_only_what_else_is_set():
    assert locked(BODY).baseline.locks["settings"].value == {"match": "exact"}


def test_a_loosened_marker_leads_the_message():
    assert locked(BODY).check(BODY, match="effects").messages[0] == (
        'the marker was loosened: match "exact" -> "effects"'
    )


def test_tags_are_kept_up_to_date_and_are_no_lock():
    baseline = locked(BODY, tags="refunds")
    assert baseline.update(BODY, tags=["b", "a"]).status == "held"
    assert baseline.baseline.tags == ("a", "b")


def test_a_cassette_makes_effects_the_default():
    assert Settings.of({"cassette": True}).match == "effects"
    assert Settings.of({"cassette": True, "match": "exact"}).slack == 0


@pytest.mark.parametrize(
    ("options", "hint"),
    [
        ({"trails": 3}, "Did you mean trials"),
        ({"zzz": 3}, "The options are match"),
        ({"match": "fuzzy"}, '"exact" or "effects"'),
        ({"trials": 0}, "whole number"),
        ({"trials": True}, "whole number"),
        ({"slack": float("nan")}, "a number"),
        ({"ignore": [1]}, "globs"),
        ({"may_skip": True}, "the reason"),
        ({"may_skip": " "}, "the reason"),
        ({"pending": "no"}, "True or False"),
    ],
)
def test_a_bad_option_is_refused_with_what_would_do(options, hint):
    with pytest.raises(RatchetError, match=hint):
        Settings.of(options)
