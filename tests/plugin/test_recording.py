import json

import pytest

from tests.plugin.shop import FILE, TOOLS, locked

KEY = "sk-proj-Zm9vYmFyMTIzNDU2Nzg5MEFCQ0RFRg"


def locks(project, test):
    return json.loads(project.files()[f"__ratchet__/test_shop.{test}.json"])["locks"]


def test_runs_in_fixtures_belong_to_every_test_that_uses_them(project):
    source = """
        def look_up(item):
            with harness.run() as run:
                run.call("stock", {"item": item})

        @pytest.fixture(scope="module")
        def wide():
            look_up("wide")

        @pytest.fixture
        def narrow():
            look_up("narrow")

        def test_unmarked(wide):
            pass

        @pytest.mark.ratchet
        @pytest.mark.parametrize("n", [1, 2])
        def test_both(narrow, wide, n):
            look_up("body")

        @pytest.mark.ratchet
        def test_neither():
            pass
    """
    locked(project, TOOLS, source)
    for selection in ("1", "2", "neither"):
        project.pytest("-k", selection).expect(0, "ratchet: 1 held")
    project.edit(FILE, '"wide"', '"other"')
    assert project.pytest().expect(1, '"wide" -> "other"').counts == {"failed": 2, "passed": 2}


def test_runs_in_threads_are_locked_whichever_opens_first(project):
    source = """
        import os, threading
        def look_up(item):
            with harness.run() as run:
                run.call("stock", {"item": item})

        @pytest.mark.ratchet
        def test_threads():
            for item in os.environ.get("ORDER", "abc"):
                thread = threading.Thread(target=look_up, args=[item])
                thread.start()
                thread.join()
    """
    locked(project, TOOLS, source)
    project.pytest(env={"ORDER": "cab"}).expect(0)
    project.pytest(env={"ORDER": "cax"}).expect(1, "stock")


def test_given_locks_that_the_test_passes_and_the_contracts_but_no_generated_run(project):
    source = """
        from hypothesis import given, settings, strategies as st
        def look_up(item):
            with harness.run() as run:
                assert run.call("stock", {"item": item}).ok

        @pytest.mark.ratchet
        @settings(max_examples=5, derandomize=False, database=None, deadline=None)
        @given(st.text("abc"))
        def test_given(item):
            harness.memory.write("k", item, after=harness.memory.head("k"))
            look_up(item)

        @pytest.mark.ratchet
        def test_inner():
            look_up("fixed")
            quick = settings(max_examples=5, derandomize=False, database=None, deadline=None)
            quick(given(st.text("abc"))(look_up))()
    """
    before = locked(project, TOOLS, source)
    assert set(locks(project, "test_given")) == {"passes", "settings", "uses"}
    assert [name for name in locks(project, "test_inner") if "steps" in name] == ["steps:1"]
    project.pytest("--ratchet-update").expect(0, "2 held")
    assert project.files() == before
    project.edit(FILE, "timeout=30", "timeout=3")
    project.pytest("-k", "given").expect(1, "timeout")


def test_a_value_locked_under_given_gets_a_warning(project):
    source = """
        import pytest
        from hypothesis import HealthCheck, given, settings, strategies as st
        @pytest.mark.ratchet
        @settings(max_examples=3, suppress_health_check=list(HealthCheck))
        @given(n=st.integers())
        def test_given(ratchet, n):
            ratchet.lock("n", n)
    """
    project.write(FILE, source)
    project.pytest("--ratchet-update").expect(0, "ratchet.lock locks nothing under @given")
    project.pytest().expect(0)


def test_each_test_gets_a_throwaway_for_a_store_unless_it_asks(project):
    source = """
        stored = Harness([refund], store="real.db")
        def pay():
            with stored.run("the-same-id") as run:
                assert not run.call("refund", {"order_id": "A1", "amount": 1}).replayed

        @pytest.fixture(scope="module")
        def wide():
            pay()
            yield
            with stored.run():
                pass

        @pytest.mark.ratchet
        @pytest.mark.parametrize("n", [1, 2])
        def test_pays(wide, n):
            pay()

        def test_fixture(harness):
            assert not harness.tools
            harness.add(stock)
            with harness.run() as run:
                assert run.call("stock", {"item": "ab"}).value == 2
    """
    locked(project, TOOLS, source)
    assert not [*project.path.glob("*.db"), *project.path.glob(".ratchet")]
    project.edit(FILE, "mark.ratchet", "mark.ratchet(real_store=True)")
    project.pytest("-k", "1")
    assert (project.path / "real.db").exists()


def test_a_frozen_clock_masks_no_date_between_now_and_then(project):
    source = """
        import pytest, time
        @pytest.mark.ratchet
        def test_flight(ratchet, monkeypatch):
            monkeypatch.setattr(time, "time", lambda: 4e9)
            ratchet.lock("departs", "2070-05-20T10:00:00+00:00")
    """
    locked(project, source)
    project.edit(FILE, "05-20", "05-21")
    project.pytest().expect(1, "departs")


def test_a_value_is_locked_as_it_was_when_it_was_given(project):
    source = """
        import pytest
        @pytest.mark.ratchet
        def test_cart(ratchet):
            cart = ["kettle"]
            ratchet.lock("before", cart)
            cart.clear()
    """
    locked(project, source)
    assert locks(project, "test_cart")["value:before"]["value"] == ["kettle"]


def test_messages_from_any_agent_are_observed(project):
    source = """
        import pytest
        @pytest.mark.ratchet
        def test_chat(ratchet):
            function = {"name": "refund", "arguments": '{"amount": 10}'}
            ratchet.observe([
                {"role": "user", "content": "Refund me"},
                {"role": "assistant", "tool_calls": [{"id": "1", "function": function}]},
                {"role": "tool", "tool_call_id": "1", "content": "ok"},
                {"role": "assistant", "content": "Done"},
            ], task="chat")
    """
    locked(project, source)
    assert "writes:chat" in locks(project, "test_chat")
    project.edit(FILE, "10", "10000")
    project.pytest().expect(1, "refund: amount 10 -> 10000")


@pytest.mark.parametrize(
    ("statement", "text"),
    [
        ('ratchet.lock("a", 1); ratchet.lock("a", 2)', "already has a value named 'a'"),
        ('ratchet.lock({"a": 1}, "a")', "name comes first"),
        ('ratchet.lock("a", {"b": [object()]})', "a.b[0] is of type object"),
        ('ratchet.lock("a", Trace())', "ratchet.observe"),
        ('ratchet.metric("a", float("nan"))', "finite"),
        ('ratchet.metric("a", 1, better="up")', '"higher" or "lower"'),
        ('ratchet.observe(Trace(), reads=["a"])', "already a Trace"),
        ('ratchet.observe("hello")', "expected a list of"),
        ("ratchet.observe(Trace(output=object()))", "output is of type object"),
        ('ratchet.inject("stock", "slow")', "one of timeout, rate_limit"),
        ('ratchet.inject("stock", "timeout", times=0)', "times=0"),
        ('ratchet.inject("stok", "timeout")', "injected into stok, but no run had"),
    ],
)
def test_a_misuse_of_the_fixture_names_its_cause(project, statement, text):
    test = f"@pytest.mark.ratchet\ndef test_x(ratchet):\n    {statement}"
    project.write(FILE, "import pytest\nfrom pytest_ratchet import Trace\n", test)
    assert "pytest_ratchet/" not in project.pytest("--ratchet-update").expect(1, text)
    assert project.files() == {}


def test_a_project_can_wrap_the_fixture(project):
    source = """
        import pytest
        @pytest.fixture
        def ratchet(ratchet):
            ratchet.lock("model", "scripted")
            return ratchet
        @pytest.mark.ratchet
        def test_x(ratchet):
            ratchet.lock("n", 1)
    """
    locked(project, source)
    assert {"value:model", "value:n"} <= set(locks(project, "test_x"))


def test_fuzzing_and_crash_testing_lock_and_hold(project):
    source = """
        @pytest.mark.ratchet
        def test_strain(ratchet):
            ratchet.fuzz(stock, max_examples=5)
            def agent(run):
                run.call("book", {"customer": "c", "date": "d", "receipt": "r"})
            assert ratchet.crash_test(agent, harness)
    """
    locked(project, TOOLS, source)
    project.pytest().expect(0, "1 held")


def test_locking_without_the_marker_is_an_error(project):
    project.write(FILE, "def test_x(ratchet):\n    ratchet.lock('a', 1)")
    project.pytest().expect(1, "without @pytest.mark.ratchet")


@pytest.mark.parametrize("marker", ["@pytest.mark.ratchet", ""])
def test_injected_faults_take_the_place_of_attempts(project, marker):
    source = f"""
        {marker}
        def test_faults(ratchet):
            ratchet.inject(stock, TimeoutError, times=2)
            ratchet.inject("refund", ToolError("closed"))
            with harness.run() as run:
                step = run.call("stock", {{"item": "ab"}})
                assert (step.value, step.attempts) == (2, 3)
                assert "closed" in run.call("refund", {{"order_id": "A", "amount": 1}}).message
    """
    locked(project, TOOLS, source)
    project.pytest().expect(0)


def test_an_exception_that_the_agent_swallowed_fails_the_test(project):
    source = """
        @tool(effect="read")
        def guarded() -> int:
            raise AssertionError("must not be reached")

        def agent(run):
            try:
                run.call("guarded", {})
            except Exception:
                pass

        @pytest.mark.ratchet
        def test_swallows():
            with Harness([guarded]).run() as run:
                agent(run)
    """
    project.write(FILE, TOOLS, source)
    project.pytest("--ratchet-update").expect(1, "swallowed", "must not be reached")
    assert project.files() == {}


def test_no_secret_reaches_a_baseline_a_report_or_the_ratchets_output(project):
    source = f"""
        import os, pytest
        from pydantic import SecretStr
        @pytest.mark.ratchet
        @pytest.mark.parametrize("key", ["{KEY}", "{KEY}2"])
        def test_ids(key):
            pass

        @pytest.mark.ratchet
        def test_values(ratchet):
            pin = SecretStr("correct horse")
            ratchet.lock("v", [pin, "said correct horse", "with " + os.environ["SHOP_TOKEN"]])

        @pytest.mark.ratchet
        def test_own():
            assert os.environ["SHOP_TOKEN"] * 9 == "" or True
    """
    env, secrets = {"SHOP_TOKEN": "battery-staple"}, [KEY, "horse", "battery"]
    project.write(FILE, source)
    project.pytest("--ratchet-update", env=env).expect(0)
    assert len(project.files()) == 4
    project.edit(FILE, '"with "', '"using "')
    project.edit(FILE, " or True", "")
    reports = [f"--ratchet-report=r.{kind}" for kind in ("json", "md", "html")]
    failed = project.pytest("-k", "values", env=env).expect(1, "using <secret>")
    project.pytest(*reports, env=env).expect(1)
    project.pytest("--ratchet-accept", f"see {KEY}", "-k", "values", env=env).expect(0)
    written = [file.read_text() for file in project.path.glob("r.*")]
    everything = "".join([failed.text, str(project.files()), *written]).lower()
    assert len(written) == 3
    assert not [secret for secret in secrets if secret.lower() in everything]
