import pytest

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.harness import Harness
from pytest_ratchet.harness.groups import GROUP_ROLLBACK, REGISTRATION_FAILED
from pytest_ratchet.harness.tools import tool


def make(name, up=True, **options):
    return tool(
        lambda: name,
        name=name,
        effect="read",
        probe=None if up is True else up or (lambda: False),
        **options,
    )


@pytest.fixture
def events():
    return []


@pytest.fixture
def harness(events):
    def hear(event):
        events.append((event.name, event.data.get("tool") or event.data["group"]))

    return Harness(store=":memory:", sinks=[hear])


def offered(harness):
    return [definition["name"] for definition in harness.snapshot.schemas("anthropic")]


def test_a_tool_that_fails_admission_is_unavailable_until_added_again(harness, events):
    answers = [True, False]
    api = make("api", up=answers.pop)
    harness.add(api, make("clock"))
    assert (offered(harness), events) == (["clock"], [(REGISTRATION_FAILED, "api")])
    harness.add(api)
    harness.add(api)
    assert offered(harness) == ["api", "clock"]


def test_a_name_is_never_taken_over(harness):
    harness.add(first := make("a"))
    with pytest.raises(RatchetError, match="already has a tool named a"):
        harness.add(make("b"), make("a"))
    assert not harness.load("g", [make("a"), make("c")])
    assert (offered(harness), harness.snapshot.tools["a"]) == (["a"], first)


def test_a_group_loads_whole_or_not_at_all(harness, events):
    assert harness.load("local", [cache := make("cache")])
    assert not harness.load("remote", [make("api", fallback="cache"), make("maps", up=False)])
    snapshot = harness.snapshot
    assert set(snapshot.unavailable) == {"api", "maps"}
    assert snapshot.fallback(snapshot.tools["api"]) is cache
    assert offered(harness) == ["cache", "api"]
    assert events == [(REGISTRATION_FAILED, "maps"), (GROUP_ROLLBACK, "remote")]
    assert harness.load("remote", [make("maps")])
    assert (offered(harness), harness.snapshot.unavailable) == (["cache", "maps"], {})


def test_a_group_whose_code_fails_to_load_is_rolled_back(harness, events):
    def tools():
        yield make("a")
        raise ImportError("no module named maps")

    assert not harness.load("g", tools)
    assert (harness.snapshot.tools, events) == ({}, [(GROUP_ROLLBACK, "g")])


def test_replacing_is_explicit_and_leaves_earlier_snapshots_alone(harness):
    harness.load("g", [make("a", version=1), make("b")])
    before = harness.snapshot
    with pytest.raises(RatchetError, match="replace"):
        harness.load("g", [make("a", version=2)])
    with pytest.raises(RatchetError, match="no group h"):
        harness.replace("h", [])
    assert not harness.replace("g", [make("a", version=2), make("c", up=False)])
    assert harness.snapshot is before
    assert harness.replace("g", [make("a", version=3)])
    assert (offered(harness), harness.snapshot.tools["a"].version) == (["a"], "3")
    assert (list(before.tools), before.tools["a"].version) == (["a", "b"], "1")


def test_a_fallback_that_is_not_listed_is_admitted_and_hidden_from_the_model(harness):
    harness.add(make("api", fallback=make("cache", up=False)))
    assert list(harness.snapshot.tools) == ["api"]
    assert [it.name for it in harness.snapshot.everything] == ["api", "cache"]
    assert list(harness.snapshot.unavailable) == ["cache"]


PLUGIN = """
from pluggy import HookimplMarker
from pytest_ratchet.harness.tools import tool

@HookimplMarker("pytest_ratchet")
def ratchet_tools():
    return [tool(lambda: 1, name="from_plugin")]
"""


def test_one_broken_plugin_does_not_stop_the_others(harness, events, tmp_path, monkeypatch):
    info = tmp_path / "shop_plugins-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: shop-plugins\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[pytest_ratchet.tools]\nbroken = broken_tools\nempty = json\nshop = shop_tools\n"
    )
    (tmp_path / "broken_tools.py").write_text("raise SystemExit('no licence')")
    (tmp_path / "shop_tools.py").write_text(PLUGIN)
    monkeypatch.syspath_prepend(tmp_path)
    assert harness.load_plugins() == {"broken": False, "empty": False, "shop": True}
    assert offered(harness) == ["from_plugin"]
    assert events == [(GROUP_ROLLBACK, "broken"), (GROUP_ROLLBACK, "empty")]
    assert harness.load_plugins("shop", "absent") == {"shop": True, "absent": False}


def test_fallbacks_answer_for_a_group_that_cannot_be_imported(harness):
    def broken():
        raise ImportError("no module named weather")

    harness.add(make("cache"))
    with pytest.raises(RatchetError, match="no tool cash"):
        harness.load("weather", broken, fallbacks={"api": "cash"})
    assert not harness.load("weather", broken, fallbacks={"api": "cache"})
    assert offered(harness) == ["cache", "api"]
    with harness.run() as run:
        assert run.call("api").fallback_for == "api"
    assert harness.load("weather", [make("api")], fallbacks={"api": "cache"})
    with harness.run() as run:
        assert run.call("api").value == "api"
