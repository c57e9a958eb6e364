import pytest

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.harness.groups import GROUP_ROLLBACK, REGISTRATION_FAILED, Registry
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
def registry(events):
    return Registry(lambda name, **data: events.append((name, data.get("tool") or data["group"])))


def offered(registry):
    return [definition["name"] for definition in registry.snapshot.schemas("anthropic")]


def test_a_tool_that_fails_admission_is_unavailable_until_added_again(registry, events):
    answers = [True, False]
    api = make("api", up=answers.pop)
    registry.add(api, make("clock"))
    assert (offered(registry), events) == (["clock"], [(REGISTRATION_FAILED, "api")])
    registry.add(api)
    registry.add(api)
    assert offered(registry) == ["api", "clock"]


def test_a_name_is_never_taken_over(registry):
    registry.add(first := make("a"))
    with pytest.raises(RatchetError, match="already has a tool named a"):
        registry.add(make("b"), make("a"))
    assert not registry.load("g", [make("a"), make("c")])
    assert (offered(registry), registry.snapshot.tools["a"]) == (["a"], first)


def test_a_group_loads_whole_or_not_at_all(registry, events):
    assert registry.load("local", [cache := make("cache")])
    assert not registry.load("remote", [make("api", fallback="cache"), make("maps", up=False)])
    snapshot = registry.snapshot
    assert set(snapshot.unavailable) == {"api", "maps"}
    assert snapshot.fallback(snapshot.tools["api"]) is cache
    assert offered(registry) == ["cache", "api"]
    assert events == [(REGISTRATION_FAILED, "maps"), (GROUP_ROLLBACK, "remote")]
    assert registry.load("remote", [make("maps")])
    assert (offered(registry), registry.snapshot.unavailable) == (["cache", "maps"], {})


def test_a_group_whose_code_fails_to_load_is_rolled_back(registry, events):
    def tools():
        yield make("a")
        raise ImportError("no module named maps")

    assert not registry.load("g", tools)
    assert (registry.snapshot.tools, events) == ({}, [(GROUP_ROLLBACK, "g")])


def test_replacing_is_explicit_and_leaves_earlier_snapshots_alone(registry):
    registry.load("g", [make("a", version=1), make("b")])
    before = registry.snapshot
    with pytest.raises(RatchetError, match="replace"):
        registry.load("g", [make("a", version=2)])
    with pytest.raises(RatchetError, match="no group h"):
        registry.replace("h", [])
    assert not registry.replace("g", [make("a", version=2), make("c", up=False)])
    assert registry.snapshot is before
    assert registry.replace("g", [make("a", version=3)])
    assert (offered(registry), registry.snapshot.tools["a"].version) == (["a"], "3")
    assert (list(before.tools), before.tools["a"].version) == (["a", "b"], "1")


def test_a_fallback_that_is_not_listed_is_admitted_and_hidden_from_the_model(registry):
    registry.add(make("api", fallback=make("cache", up=False)))
    assert list(registry.snapshot.tools) == ["api"]
    assert [it.name for it in registry.snapshot.everything] == ["api", "cache"]
    assert list(registry.snapshot.unavailable) == ["cache"]


PLUGIN = """
from pluggy import HookimplMarker
from pytest_ratchet.harness.tools import tool

@HookimplMarker("pytest_ratchet")
def ratchet_tools():
    return [tool(lambda: 1, name="from_plugin")]
"""


def test_one_broken_plugin_does_not_stop_the_others(registry, events, tmp_path, monkeypatch):
    info = tmp_path / "shop_plugins-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: shop-plugins\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[pytest_ratchet.tools]\nbroken = broken_tools\nempty = json\nshop = shop_tools\n"
    )
    (tmp_path / "broken_tools.py").write_text("raise SystemExit('no licence')")
    (tmp_path / "shop_tools.py").write_text(PLUGIN)
    monkeypatch.syspath_prepend(tmp_path)
    assert registry.load_plugins() == {"broken": False, "empty": False, "shop": True}
    assert offered(registry) == ["from_plugin"]
    assert events == [(GROUP_ROLLBACK, "broken"), (GROUP_ROLLBACK, "empty")]
    assert registry.load_plugins("shop", "absent") == {"shop": True, "absent": False}
