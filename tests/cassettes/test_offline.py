"""Nothing but --ratchet-record reaches the model, and a replay needs no key."""

import sys

import pytest

from tests.cassettes.conftest import TEST


@pytest.mark.parametrize(
    "flags", [(), ("--ratchet-update",), ("--ratchet-accept", "A fine reason")]
)
def test_a_missing_or_stale_cassette_locks_nothing(shop, flags):
    key = {"OPENAI_API_KEY": "a-real-key-is-no-excuse"}
    shop.replay(*flags, env=key).expect(1, "does not exist yet")
    assert shop.files() == {}
    shop.lock()
    locked = shop.files()
    shop.change("Be kind.", "Be curt.")
    shop.replay(*flags, env=key).expect(1, "+ Be curt.")
    assert shop.files() == locked


@pytest.mark.parametrize("caught", ["Exception", "BaseException"])
def test_a_swallowed_miss_fails_and_is_not_retried(shop, monkeypatch, caught):
    shop.tests(f"""
        @pytest.mark.ratchet(cassette=True)
        def test_refund():
            try:
                support(PROMPT, "anthropic")
            except {caught}:
                pass
    """)
    shop.lock()
    shop.change(
        'order_id: str) -> dict:\n    return {"receipt"',
        'order_id: int) -> dict:\n    return {"receipt"',
    )
    waits = []
    monkeypatch.setattr("anthropic.Anthropic._sleep_for_retry", lambda *_, **__: waits.append(1))
    place = "tools[1].input_schema.properties.order_id.type:"
    shop.replay().expect(1, place, "- string", "+ integer", "--ratchet-record")
    assert not waits


def test_fixtures_of_any_scope_and_threads_are_replayed(shop, echo):
    shop.tests("""
        @pytest.fixture(scope="module")
        def plan():
            return ask("plan")

        @pytest.fixture
        def greeting():
            yield ask("hello")
            assert ask("bye").endswith("bye")

        @pytest.mark.parametrize("name", ["a", "b"])
        @pytest.mark.ratchet(cassette=True)
        def test_refund(ratchet, plan, greeting, name):
            answers = [plan, greeting]
            thread = threading.Thread(target=lambda: answers.append(ask(name)))
            thread.start()
            thread.join()
            ratchet.lock("answers", answers)
    """)
    shop.lock()
    assert len(shop.model.requests) == 7
    for selection in ((), ("test_shop.py::test_refund[b]",)):
        shop.replay(*selection).expect(0)


def test_a_wide_fixture_s_teardown_is_live_only_after_a_recording(shop, echo):
    shop.tests("""
        @pytest.fixture(scope="module")
        def plan():
            yield ask("set up")
            messages = [{"role": "user", "content": "clean up"}]
            openai.OpenAI().chat.completions.create(model="scripted", messages=messages)

        @pytest.mark.ratchet(cassette=True)
        def test_refund(plan):
            ask("refund")

        def test_other(): ...
    """)
    for selection in ((), ("-k", "refund")):
        shop.model.requests.clear()
        shop.lock(*selection)
        asked = [body["messages"][0]["content"] for body in shop.model.requests]
        assert (asked, len(shop.exchanges)) == (["set up", "refund", "clean up"], 2)
        shop.replay(*selection).expect(0)


def test_a_faulty_marker_does_not_let_a_fixture_reach_the_model(shop):
    shop.change("def test_refund()", "def test_refund(plan)")
    shop.change("PROMPT = ", "@pytest.fixture\ndef plan():\n    support()\n\nPROMPT = ")
    shop.lock()
    shop.change("cassette=True", "cassette=True, ignor=[]")
    shop.replay(env={"OPENAI_API_KEY": "a-real-key"}).expect(1, "Did you mean ignore?")


def test_a_goal_says_that_it_lacks_its_recording(shop):
    shop.change("cassette=True", "cassette=True, pending=True")
    shop.replay("-rx").expect(0, "has to be recorded")


@pytest.mark.parametrize(
    "start", ["threading.Thread(target=linger).start()", "pool.submit(linger)"]
)
def test_work_that_outlives_its_test_is_refused_and_other_tests_are_live(shop, echo, start):
    shop.tests(f"""
        from concurrent.futures import Future, ThreadPoolExecutor
        pool = ThreadPoolExecutor(1)
        client, go, late = openai.OpenAI(api_key="x", max_retries=0), threading.Event(), Future()

        def linger():
            go.wait()
            try:
                late.set_result(ask("late", client))
            except Exception as error:
                late.set_result(repr(error) + repr(error.__cause__))

        @pytest.mark.ratchet(cassette=True)
        def test_refund():
            {start}

        def test_live():
            go.set()
            assert "sent a request after it" in late.result()
            assert pool.submit(ask, "live", client).result() == "1: live"

        @pytest.mark.ratchet(cassette=True, match="effects")
        def test_after_the_thread():
            pool.shutdown()
            for thread in threading.enumerate():
                if "linger" in thread.name:
                    thread.join()
    """)
    shop.pytest("--ratchet-update").expect(0)
    assert len(shop.model.requests) == 1


def test_a_client_that_is_built_on_import_needs_no_key(shop, echo):
    shop.tests("""
        client = openai.OpenAI()
        SHOP_TOKEN = os.environ["SHOP_TOKEN"]

        @pytest.mark.ratchet(cassette=True)
        def test_refund():
            assert ask(f"Use {SHOP_TOKEN}.", client) == f"1: Use {SHOP_TOKEN}."

        def test_the_keys_were_only_lent():
            assert "OPENAI_API_KEY" not in os.environ
    """)
    shop.lock("-k", "refund", env={"SHOP_TOKEN": "the-token-of-the-shop"})
    assert shop.replay().expect(0).counts == {"passed": 2}
    shop.replay("test_shop.py::test_refund").expect(0)


def test_a_live_test_stays_skipped_without_a_key(shop):
    live = """
        @pytest.mark.skipif(not os.getenv("OPENAI_API_KEY"), reason="no key")
        def test_live():
            support()
    """
    shop.tests(TEST, live)
    shop.lock("-k", "refund")
    assert shop.replay().expect(0).counts == {"passed": 1, "skipped": 1}


def test_a_key_that_the_module_loads_is_not_shadowed(shop):
    live = """
        name, value = open(".env").read().split("=")
        os.environ[name] = os.environ.get(name, value)

        def test_live():
            assert openai.OpenAI().api_key == "my-own"
    """
    shop.tests(TEST, live)
    shop.write(".env", "OPENAI_API_KEY=my-own")
    shop.lock("-k", "refund")
    shop.replay().expect(0)


def test_trials_and_the_second_run_replay_what_was_just_recorded(shop):
    shop.change("cassette=True", "cassette=True, trials=3")
    shop.lock()
    assert len(shop.model.requests) == 3
    shop.replay().expect(0)


def test_an_application_behind_an_in_process_transport_really_runs(shop):
    shop.tests("""
        import httpx

        @pytest.mark.ratchet(cassette=True)
        def test_refund():
            app = httpx.MockTransport(lambda _: httpx.Response(200, text=support()))
            assert "Done" in httpx.Client(transport=app).get("http://127.0.0.1/chat").text
    """)
    shop.lock()
    assert {each["request"]["path"] for each in shop.exchanges} == {"/v1/chat/completions"}
    shop.replay().expect(0)


def test_other_clients_are_recorded_and_trace_uploads_go_nowhere(shop, echo):
    shop.tests("""
        import json, requests, urllib.request
        URL, BODY = os.environ["OPENAI_BASE_URL"], {"model": "m", "messages": [{"content": "hi"}]}

        @pytest.mark.ratchet(cassette=True)
        def test_refund():
            assert "1: hi" in requests.post(f"{URL}/chat/completions", json=BODY).text
            with urllib.request.urlopen(f"{URL}/messages", json.dumps(BODY).encode()) as answer:
                assert b"2: hi" in answer.read()
            assert requests.post(f"{URL}/traces/ingest", json=[uuid.uuid4().hex]).ok
    """)
    shop.lock()
    assert len(shop.model.requests) == 2
    shop.replay().expect(0)


def test_without_vcrpy_the_extra_is_named(shop, monkeypatch):
    for name in list(sys.modules):
        if name.startswith(("pytest_ratchet.plugin.takes", "pytest_ratchet.integrations.cass")):
            monkeypatch.delitem(sys.modules, name)
    for name in [name for name in sys.modules if name.startswith("vcr.")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "vcr", None)
    shop.replay().expect(1, "pytest-agent-ratchet[record]")
