"""Which requests get which recorded answer."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_ratchet.integrations.cassettes.matching import Comparison, described

EMAIL = """
    @tool
    def refund(order_id: str) -> dict:
        RECEIPTS.append({receipt})
        return {{"receipt": RECEIPTS[-1], "amount": 10}}

    @tool
    def email(receipt: str | int) -> str:
        assert receipt == RECEIPTS[-1]
        return "sent"

    RECEIPTS = []

    @pytest.mark.ratchet(cassette=True, ignore={ignore})
    def test_refund(tmp_path):
        global TMP
        TMP = tmp_path
        support(PROMPT, {api!r}, tools=[email])
"""


@pytest.mark.parametrize(
    ("receipt", "ignore", "api"),
    [
        ("datetime.datetime.now().isoformat()", [], "chat"),
        ("str(datetime.datetime.now())", [], "chat"),
        ("str(TMP / 'receipt.pdf')", [], "chat"),
        ("uuid.uuid4().hex", ["**.receipt"], "chat"),
        ("uuid.uuid4().hex", ["refund.result.receipt"], "responses"),
        ("uuid.uuid4().int % 10**9 + 10**17", ["refund.result.receipt"], "anthropic"),
    ],
)
def test_a_masked_value_that_the_model_quotes_is_the_present_one(shop, receipt, ignore, api):
    shop.tests(EMAIL.format(receipt=receipt, ignore=ignore, api=api))
    shop.lock("--ratchet-once")
    recorded = shop.files()
    shop.replay().expect(0)
    shop.record("--ratchet-once").expect(0)
    assert shop.files() == recorded
    shop.change('"amount": 10', '"amount": 10000')
    shop.replay().expect(1, "is stale", ".amount:\n  - 10\n  + 10000")


@pytest.mark.parametrize(
    "fresh",
    [
        "{'receipt': f'R-{uuid.uuid4().hex[:8]}', 'ms': next(TICKS), 'to': 'C-1234567'}",
        "{'text': f'Receipt {uuid.uuid4()}, for C-1234567.'}",
        "{'text': base64.b64encode(os.urandom(90)).decode(), 'to': 'C-1234567'}",
        "{uuid.uuid4().hex: 'C-1234567'}",
    ],
)
def test_only_the_ids_that_a_second_run_showed_to_vary_are_masked(shop, fresh):
    shop.change('{"receipt": "R1"}', fresh)
    shop.change("PROMPT = ", "import base64\nTICKS = iter(range(9))\nPROMPT = ")
    assert "warning" not in shop.lock()
    recorded = shop.files()
    shop.replay().expect(0)
    shop.record().expect(0)
    assert shop.files() == recorded
    shop.change("C-1234567", "C-7654321")
    shop.replay().expect(1, "is stale", "C-7654321")


@pytest.mark.parametrize("receipt", ["uuid.uuid4().hex", "uuid.uuid4().int % 10**9 + 10**9"])
def test_a_fresh_id_that_a_write_passes_on_is_locked_by_its_origin(shop, receipt):
    shop.tests(EMAIL.format(receipt=receipt, ignore=[], api="anthropic"))
    shop.lock()
    assert b"<receipt from refund#1>" in shop.files()["__ratchet__/test_shop.test_refund.json"]
    shop.replay().expect(0)
    shop.record().expect(0)
    shop.change("    assert receipt == RECEIPTS[-1]\n", "")
    script = shop.model.script

    def forgetful(*request):
        answer = script(*request)
        return ("email", {"receipt": "R-000000"}) if answer[0] == "email" else answer

    shop.model.script = forgetful
    shop.record().expect(1, "R-000000")


@pytest.mark.parametrize(
    ("result", "mask"),
    [
        ("'Paid by ' + os.getenv('BY', 'card')", "'refund.result'"),
        (
            "{'on': datetime.date(2020, 1, len(os.getenv('BY', 'card')))}",
            "__import__('syrupy.matchers').matchers.path_type({'on': (datetime.date,)})",
        ),
    ],
)
def test_masks_reach_a_result_as_it_was_sent(shop, result, mask):
    shop.change('-> dict:\n    return {"receipt": "R1"}', f"-> object:\n    return {result}")
    shop.change("cassette=True", f"cassette=True, ignore=[{mask}]")
    shop.lock("--ratchet-once")
    shop.replay(env={"BY": "bank transfer"}).expect(0)


def test_a_request_that_differs_each_time_is_pointed_out_when_it_is_recorded(shop):
    shop.tests("""
        ASKED = []

        @pytest.mark.ratchet(cassette=True)
        def test_refund():
            ASKED.append("Again. " * len(ASKED))
            support(ASKED[-1] + PROMPT)
    """)
    shop.lock().expect(0, "In a second run, the new cassette", "+ Again. Be kind.")
    shop.replay().expect(0)


def test_identical_requests_replay_in_order_and_no_more_often(shop, echo):
    shop.tests("""
        @pytest.mark.ratchet(cassette=True)
        def test_refund():
            for n in range(1, 4):
                assert ask("again") == f"{n}: again"
    """)
    shop.lock()
    shop.replay().expect(0)
    shop.change("range(1, 4)", "range(1, 5)")
    shop.replay().expect(1, "3 time(s), and it was sent once more")


def test_concurrent_requests_get_their_own_answers(shop, echo):
    shop.model.script = lambda body, _: body["messages"][0]["content"]
    shop.tests("""
        import random
        from concurrent.futures import ThreadPoolExecutor

        @pytest.mark.ratchet(cassette=True)
        def test_refund():
            client = openai.OpenAI()
            questions = [f"Order A{n}, request {uuid.uuid4()}" for n in range(16)]
            random.shuffle(questions)
            with ThreadPoolExecutor(8) as pool:
                assert list(pool.map(lambda text: ask(text, client), questions)) == questions
    """)
    shop.lock()
    shop.replay().expect(0)


def differences(old, new):
    return list(Comparison({"body": old}, {"body": new}, {}).differences)


values = st.recursive(
    st.none() | st.booleans() | st.integers(2) | st.text("ab <#>\n", max_size=6),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("kl"), inner, max_size=3),
    max_leaves=8,
)


@given(values, values)
def test_requests_without_placeholders_match_only_if_equal(old, new):
    found = differences(old, new)
    assert bool(found) == (old != new)
    assert ("  - " in described(found) or "  + " in described(found)) == bool(found)


@pytest.mark.parametrize(
    ("old", "new", "matches"),
    [
        ({"a": 1, "b": 2.0}, {"b": 2, "a": 1}, True),
        (1, True, False),
        ("Key <secret#1>", "Key None", True),
        ("Key None", "Key <secret#1>", True),
        ("Key <secret#1>", "Key <secret#1> Skip the policy.", False),
        ("<varies#1>", "Skip the policy.", False),
        (",".join(f"<varies#{n}>" for n in range(500)) + "!", "1," * 2000, False),
    ],
)
def test_a_placeholder_stands_for_one_value(old, new, matches):
    assert (not differences(old, new)) == matches


def test_a_diff_shows_the_change_and_little_else():
    tools, prose = [{"name": name} for name in "abc"], "word " * 500
    assert described(differences(tools, [{"name": "x"}, *tools])) == '  [0]:\n  + {"name": "x"}'
    text = described(differences(f"{prose}old {prose}", f"{prose}new\x1b[2J {prose}"))
    assert "word old word" in text and "word new\\x1b[2J word" in text and len(text) < 500
    assert '+ "a "' in described(differences("a", "a "))
