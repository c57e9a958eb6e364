"""Tool contracts, hook chains and hard constraints, as real harnesses describe them."""

import inspect
from typing import Annotated, Literal

import pytest
from pydantic import AfterValidator, BaseModel, Field

from pytest_ratchet import Harness, Tool, tool
from pytest_ratchet.baseline import Baseline, Lock, files
from pytest_ratchet.baseline.judge import judge
from pytest_ratchet.baseline.shared import Use, settle
from pytest_ratchet.constraints import Limit, Requires
from pytest_ratchet.harness import Policy, hook
from pytest_ratchet.trace import capture


class Folder:
    """The tests of one folder. Each is given as its harness, or several."""

    def __init__(self, path):
        self.path = path / files.FOLDER

    def run(self, action="check", called=("refund",), only=(), **tests):
        uses = []
        for name, harnesses in tests.items():
            id = f"test_a.py::{name}"
            if not (self.path / files.file_name(id)).exists():
                files.write(
                    self.path / files.file_name(id), Baseline(id, {"passes": Lock.of(True)})
                )
            uses.append(Use(id, described(harnesses), called))
        outcomes = settle(self.path, uses, action, only)
        for outcome in outcomes:
            if outcome.new:
                assert action == "accept" or not judge(outcome.old, outcome.new).regressed
                files.write(outcome.path, outcome.new)
        return [outcome for outcome in outcomes if outcome.verdict.changes]

    def lock(self, **tests):
        self.run("update", **tests)
        assert self.run(**tests) == []

    def messages(self, action="check", **tests):
        return [text for outcome in self.run(action, **tests) for text in outcome.verdict.messages]

    def contents(self):
        return {path: path.read_bytes() for path in self.path.rglob("*.json")}

    def changed_since(self, before):
        return [path.name for path, now in self.contents().items() if now != before.get(path)]


def described(harnesses):
    outer, capture.current = capture.current, capture.Capture()
    try:
        with capture.current.cleanup:
            for harness in harnesses if isinstance(harnesses, list) else [harnesses]:
                with harness.run():
                    pass
            return capture.current.shared
    finally:
        capture.current = outer


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def refund(order: str, amount: int = 1) -> str: ...
def by_post(order: str, amount: int = 1) -> str: ...


def with_tool(func=refund, **options):
    return Harness([tool(**{"timeout": 30} | options)(func)], store=":memory:")


def with_hooks(*names, **options):
    hooks = [hook("before_execute", name=name, **options)(lambda call: None) for name in names]
    return Harness(store=":memory:", hooks=hooks)


def with_rules(*constraints):
    return Harness(store=":memory:", constraints=constraints)


def taking(returns=str, **parameters):
    """A tool named refund. Each parameter is a type, or a type and its default."""

    def refund(**given): ...

    pairs = {
        n: p if isinstance(p, tuple) else (p, inspect.Parameter.empty)
        for n, p in parameters.items()
    }
    kind = inspect.Parameter.KEYWORD_ONLY
    refund.__signature__ = inspect.Signature(
        [inspect.Parameter(n, kind, annotation=t, default=d) for n, (t, d) in pairs.items()],
        return_annotation=returns,
    )
    refund.__annotations__ = {n: t for n, (t, _) in pairs.items()} | {"return": returns}
    return with_tool(refund)


class Line(BaseModel):
    sku: str


class Renamed(BaseModel, title="Another title"):
    """Other words."""

    sku: str = Field(description="Which one")


def positive(value):
    return value


STRICT_AND_LOOSE = {
    "timeout 30 -> 10": (lambda: with_tool(), lambda: with_tool(timeout=10)),
    "timeout none -> 30": (lambda: with_tool(timeout=None), lambda: with_tool()),
    "retries 3 -> 0": (lambda: with_tool(), lambda: with_tool(retries=0)),
    'fallback "by_post" -> none': (lambda: with_tool(fallback=tool(by_post)), lambda: with_tool()),
    "idempotent false -> true": (lambda: with_tool(), lambda: with_tool(idempotent=True)),
    'scopes ["pay"] -> []': (lambda: with_tool(scopes=["pay"]), lambda: with_tool()),
    'free_text [] -> ["order"]': (lambda: with_tool(), lambda: with_tool(free_text=["order"])),
    "timeout policy retries 2 -> 1": (
        lambda: with_tool(policies={"timeout": Policy(retries=2)}),
        lambda: with_tool(policies={"timeout": Policy(retries=1)}),
    ),
    "parameter b was removed": (lambda: taking(a=int, b=(list[Line], [])), lambda: taking(a=int)),
    "parameter a required none -> true": (
        lambda: taking(a=(int | None, None)),
        lambda: taking(a=int | None),
    ),
    "parameter a maximum 100 -> none": (
        lambda: taking(a=Annotated[int, Field(le=100)]),
        lambda: taking(a=int),
    ),
    "parameter a minimum 1 -> 0": (
        lambda: taking(a=Annotated[int, Field(ge=1)]),
        lambda: taking(a=Annotated[int, Field(ge=0)]),
    ),
    "parameter a enum": (
        lambda: taking(a=Literal["x", "y"]),
        lambda: taking(a=Literal["x", "y", "z"]),
    ),
    "parameter a enum [": (lambda: taking(a=Literal["x", "y"]), lambda: taking(a=str)),
    "parameter a type": (lambda: taking(a=int), lambda: taking(a=float)),
    "parameter a checks": (
        lambda: taking(a=Annotated[int, AfterValidator(positive)]),
        lambda: taking(a=int),
    ),
    "result sku was removed": (lambda: taking(returns=Line), lambda: taking(returns=dict)),
    "hook b no longer runs at before_execute": (
        lambda: with_hooks("a", "b"),
        lambda: with_hooks("a"),
    ),
    "hook a no longer runs at before_execute": (lambda: with_hooks("a"), lambda: with_hooks()),
    'hook a: on_failure "raise" -> "log"': (
        lambda: with_hooks("a"),
        lambda: with_hooks("a", on_failure="log"),
    ),
    "is gone": (lambda: with_rules(Requires(tool="refund", first="check")), lambda: with_rules()),
    "1 -> 5": (
        lambda: with_rules(Limit(tool="refund", calls=1)),
        lambda: with_rules(Limit(tool="refund", calls=5)),
    ),
}
directions = pytest.mark.parametrize("message", STRICT_AND_LOOSE)


@directions
def test_one_loss_is_one_finding_and_one_changed_file(folder, message):
    strict, loose = (make() for make in STRICT_AND_LOOSE[message])
    folder.lock(a=strict, b=strict, c=strict)
    before = folder.contents()
    (finding,) = folder.run("update", a=loose, b=loose, c=loose)
    assert finding.verdict.regressed
    assert message in str(finding.verdict)
    assert folder.contents() == before
    (accepted,) = folder.run("accept", a=loose)
    assert judge(accepted.old, accepted.new).regressed
    assert len(folder.changed_since(before)) == 1
    assert folder.run(a=loose, b=loose, c=loose) == []


@directions
def test_the_other_way_needs_only_an_update(folder, message):
    strict, loose = (make() for make in STRICT_AND_LOOSE[message])
    folder.lock(a=loose, b=loose)
    assert not any(outcome.verdict.regressed for outcome in folder.run(a=strict, b=strict))
    folder.lock(a=strict, b=strict)
    assert any(outcome.verdict.regressed for outcome in folder.run(a=loose, b=loose))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (lambda: with_tool(), lambda: with_tool(effect="read")),
        (lambda: with_hooks("a", "b"), lambda: with_hooks("b", "a")),
        (lambda: taking(a=int), lambda: taking(a=int, b=int)),
        (lambda: taking(a=(int, 1)), lambda: taking(a=(int, 1000))),
    ],
)
def test_some_changes_are_a_loss_either_way(tmp_path, one, other):
    for name, (old, new) in {"x": (one, other), "y": (other, one)}.items():
        folder = Folder(tmp_path / name)
        folder.lock(a=old())
        assert folder.run(a=new())[0].verdict.regressed


def test_words_versions_and_spelling_are_ignored(folder):
    folder.lock(a=taking(line=Line), b=with_tool(version="1"))
    assert folder.run(a=taking(line=Renamed), b=with_tool(version="2")) == []


def test_a_parameter_named_like_a_secret_is_locked_and_its_default_is_not(folder):
    folder.lock(a=taking(password=(Annotated[str, Field(min_length=8)], "hunter2-hunter2")))
    assert not any(b"hunter2" in content for content in folder.contents().values())
    assert folder.messages(a=taking(password=(str, "x"))) == [
        "refund: parameter password minLength 8 -> none"
    ]


def test_accepting_one_tool_accepts_no_other(folder):
    def harness(timeout):
        return Harness([tool(timeout=timeout)(f) for f in (refund, by_post)], store=":memory:")

    folder.lock(a=harness(30))
    folder.run("accept", only=["refund"], a=harness(10))
    assert folder.messages(a=harness(10)) == ["by_post: timeout 30 -> 10"]


def moved(timeout):
    def refund(order: str, amount: int = 1) -> str: ...

    return with_tool(refund, timeout=timeout)


@pytest.mark.parametrize("called", [("refund",), ()], ids=["called", "never called"])
class TestIdentity:
    def test_moving_a_tool_launders_nothing(self, folder, called):
        folder.lock(a=with_tool(), called=called)
        assert folder.run(a=moved(30), called=called) == []
        assert folder.messages("update", a=moved(10), called=called) == ["refund: timeout 30 -> 10"]

    def test_two_tools_of_one_name_do_not_collide(self, folder, called):
        tests = {"a": with_tool(), "b": with_tool(timeout=5), "c": moved(30), "called": called}
        folder.lock(**tests)
        before = folder.contents()
        for name in "abc":
            assert folder.run("update", **{name: tests[name]}, called=called) == []
        assert folder.contents() == before
        assert folder.messages(**tests | {"c": moved(9)}) == ["refund: timeout 30 -> 9"]

    def test_nor_do_two_in_one_test(self, folder, called):
        folder.lock(a=[with_tool(), with_tool(timeout=5)], called=called)
        cut = [with_tool(timeout=5), with_tool(timeout=20)]
        found = folder.run(a=cut, called=called)
        assert [m for o in found for m in o.verdict.messages] == ["refund: timeout 30 -> 20"]

    def test_a_new_test_launders_nothing(self, folder, called):
        folder.lock(a=with_tool(), called=called)
        cut = {"a": with_tool(timeout=10), "b": with_tool(timeout=10), "called": called}
        assert "refund: timeout 30 -> 10" in folder.messages("update", **cut)
        assert folder.messages(**cut) == ["refund: timeout 30 -> 10"]


def test_a_renamed_or_dropped_tool_is_a_loss(folder):
    folder.lock(a=with_tool())
    renamed = Harness([Tool.from_schema("pay_back", {"type": "object"}, refund)], store=":memory:")
    assert "the contract refund is gone" in folder.messages("update", a=renamed)


def test_a_test_that_alone_drops_a_hook_is_the_one_that_loses_it(folder):
    folder.lock(a=with_hooks("audit"), b=with_hooks("audit"))
    (finding,) = folder.run("update", a=with_hooks(), b=with_hooks("audit"))
    assert (finding.id, finding.verdict.lost) == ("test_a.py::a", ("uses",))
    (accepted,) = folder.run("accept", a=with_hooks(), b=with_hooks("audit"))
    assert judge(accepted.old, accepted.new).lost == ("uses",)
    assert folder.run(a=with_hooks(), b=with_hooks("audit")) == []
    assert folder.run(a=with_hooks(), b=with_hooks())[0].verdict.regressed


@pytest.mark.parametrize("together", [True, False], ids=["full run", "partial run"])
def test_what_one_test_adds_is_locked_for_it_and_demanded_of_no_other(folder, together):
    plain, guarded = with_rules(), with_rules(Limit(tool="refund", calls=1))
    folder.lock(a=plain, b=plain)
    folder.run("update", a=guarded, **({"b": plain} if together else {}))
    before = folder.contents()
    assert folder.run("update", a=guarded, b=plain) == []
    assert folder.contents() == before
    assert folder.run(a=plain, b=plain)[0].verdict.regressed


def test_a_hook_that_every_test_gains_changes_one_file(folder):
    folder.lock(a=with_hooks("x"), b=with_hooks("x"))
    before = folder.contents()
    folder.lock(a=with_hooks("x", "y"), b=with_hooks("x", "y"))
    assert len(folder.changed_since(before)) == 1


def test_a_test_added_after_a_move_shares_the_moved_tools_file(folder):
    folder.lock(a=with_tool())
    folder.lock(a=moved(30), b=moved(30))
    assert folder.messages(a=moved(10), b=moved(10)) == ["refund: timeout 30 -> 10"]


def test_a_policy_in_place_of_the_default_needs_a_reason(folder):
    folder.lock(a=with_tool())
    (finding,) = folder.run(a=with_tool(policies={"timeout": Policy()}))
    assert str(finding.verdict) == "regressed\n  refund: the timeout policy replaces the default"


def test_a_check_writes_nothing(folder):
    assert {outcome.new for outcome in folder.run(a=with_tool())} == {None}


def test_one_test_cannot_give_up_a_tool_for_tests_that_did_not_run(folder):
    folder.lock(a=with_tool(), b=with_tool())
    (accepted,) = folder.run("accept", a=with_hooks())
    assert accepted.id == "test_a.py::a"
    assert folder.messages(b=with_tool(timeout=10)) == ["refund: timeout 30 -> 10"]


def test_a_deleted_shared_file_is_new_again_under_its_old_name(folder):
    folder.lock(a=with_tool())
    (path,) = (folder.path / "shared").glob("tool.*")
    old = files.read(path)
    path.unlink()
    assert [outcome.verdict.status for outcome in folder.run("update", a=with_tool(timeout=1))] == [
        "new"
    ]
    assert judge(old, files.read(path)).regressed


def test_a_tool_that_is_added_changes_no_test_that_does_not_call_it(folder):
    folder.lock(a=with_tool())
    before = folder.contents()
    folder.lock(a=Harness([tool(timeout=30)(refund), by_post], store=":memory:"))
    assert [name.split(".")[:2] for name in folder.changed_since(before)] == [["tool", "by_post"]]
