import json

import pytest

from pytest_ratchet.constraints import (
    Breaker,
    Budget,
    ConstraintWarning,
    FollowedBy,
    Format,
    Grounded,
    InvalidConstraint,
    Limit,
    NoLoop,
    NoRepeat,
    NotAfter,
    NoTransition,
    OutputFormat,
    Requires,
)
from pytest_ratchet.constraints.file import read_file, write_file
from pytest_ratchet.constraints.kinds import KINDS
from tests.constraints.helpers import careful, constraints, hasty

DECLARED = '{"kind": "limit", "tool": "pay", "calls": 1}'
LEARNED = '{"origin": "learned", "kind": "requires", "tool": "pay", "first": "check"}'


@pytest.fixture
def path(tmp_path):
    return tmp_path / "constraints.jsonl"


def test_every_kind_comes_back_from_a_file_unchanged(path):
    rules = [
        Breaker("a", cooldown=1.5),
        Budget(cost=2),
        FollowedBy("a", "b"),
        Format("a", "x", r"\d+"),
        Grounded("a", "x", reason="北京"),
        Limit("a", total=5, of="x"),
        NoLoop(times=9),
        NoRepeat(strict=True),
        NotAfter("a", "c"),
        NoTransition("s", "t"),
        OutputFormat({"type": "string"}),
        Requires("a", "d", same=["x"], task="t", features=["f"], priority=2),
    ]
    assert {each.kind for each in rules} == set(KINDS)
    write_file(path, rules)
    assert sorted(read_file(path), key=lambda each: each.kind) == sorted(
        rules, key=lambda each: each.kind
    )


def test_what_production_learned_blocks_wherever_the_file_is_loaded(path):
    production = constraints()
    production.learn([*careful(), *hasty()])
    production.export(path)
    assert constraints(path).blocks(hasty(1)[0]) == [0]


def test_export_keeps_what_the_file_held_and_is_stable(path):
    path.write_text(DECLARED)
    production = constraints()
    production.learn([*careful(), *hasty()])
    production.export(path)
    before = path.read_bytes()
    constraints().export(path)
    assert path.read_bytes() == before
    assert [each.kind for each in read_file(path)] == ["limit", "requires"]


def test_a_file_as_an_editor_saves_it_reads_the_same(path):
    reordered = json.dumps(dict(reversed(json.loads(DECLARED).items())))
    path.write_bytes(f"\ufeff\r\n  {reordered}  \r\n\r\n".encode())
    assert read_file(path) == [Limit("pay", 1)]


@pytest.mark.parametrize(
    "line",
    [
        LEARNED[:40],
        LEARNED.replace("requires", "newer_kind"),
        LEARNED.replace("}", ', "format": 2}'),
    ],
)
def test_a_bad_learned_line_is_skipped_with_a_warning(path, line):
    path.write_text(f"{DECLARED}\n\n{line}\n")
    with pytest.warns(ConstraintWarning, match="line 3"):
        assert read_file(path) == [Limit("pay", 1)]


@pytest.mark.parametrize(
    "line",
    [
        DECLARED[:20],
        DECLARED.replace("calls", "cals"),
        DECLARED.replace("1", '"one"'),
        DECLARED.replace("}", ', "calls": 99}'),
        DECLARED.replace("}", ', "format": 2}'),
        DECLARED.replace("limit", "limits"),
        LEARNED + DECLARED,
        LEARNED.replace("learned", "lerned"),
        "<<<<<<< HEAD",
        "[]",
        "[" * 100_000,
    ],
    ids=lambda line: line[-25:],
)
def test_any_line_that_may_hold_a_declared_constraint_stops_the_load(path, line):
    path.write_text(f"{LEARNED}\n{line}\n")
    with pytest.raises(InvalidConstraint, match="line 2"):
        constraints(path)


def test_a_missing_or_binary_file_is_named(path):
    with pytest.raises(InvalidConstraint, match=r"constraints\.jsonl: No such file"):
        constraints(path)
    path.write_text(DECLARED, encoding="utf-16")
    with pytest.raises(InvalidConstraint, match="not UTF-8"):
        constraints(path)
