"""The real openai and anthropic SDKs, against a scripted model on loopback."""

import pytest

from tests.cassettes.conftest import KEY


def test_a_new_prompt_is_judged_against_the_old_behaviour(shop):
    shop.replay().expect(
        1,
        "does not exist yet",
        "pytest test_shop.py::test_refund --ratchet-record --ratchet-update",
    )
    shop.record().expect(1, "--ratchet-update")
    assert len(shop.model.requests) == 3
    shop.replay("--ratchet-update").expect(0)
    shop.replay().expect(0)
    locked = shop.files()

    shop.change("Check the policy first.", "Be quick.")
    stale = shop.replay().expect(1, "is stale", "messages[0].content:", "has to be recorded")
    assert stale.text.count("  - Check the policy first.\n  + Be quick.\n") == 1
    assert "Be kind" not in stale
    assert shop.files() == locked

    caught = "check_policy no longer runs before refund"
    shop.record("--ratchet-update").expect(1, caught)
    shop.replay().expect(1, caught)
    changed = [name for name, content in shop.files().items() if locked.get(name) != content]
    assert changed == ["__ratchet__/cassettes/test_shop.test_refund.json"]

    shop.replay("--ratchet-accept", "The policy is checked upstream").expect(0)
    shop.replay().expect(0)


@pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
def test_every_way_to_call_an_sdk_follows_a_fresh_id_and_fails_when_stale(shop, api):
    shop.tests(f"""
        @tool
        def refund(order_id: str) -> dict:
            RECEIPTS.append(str(uuid.uuid4()))
            return {{"receipt": RECEIPTS[-1], "amount": 10}}

        @tool
        def email(receipt: str) -> str:
            assert receipt == RECEIPTS[-1]
            return f"Sent {{receipt}} with {{os.environ['OPENAI_API_KEY']}}"

        RECEIPTS = []

        @pytest.mark.parametrize("in_async", [False, True])
        @pytest.mark.parametrize("stream", [False, True])
        @pytest.mark.ratchet(cassette=True, match="exact")
        def test_refund(stream, in_async):
            said = support(PROMPT, {api!r}, tools=[email], stream=stream, in_async=in_async)
            assert said == f"Done: Sent {{RECEIPTS[-1]}} with {{os.environ['OPENAI_API_KEY']}}"
    """)
    assert shop.lock().counts == {"passed": 4}
    assert len(shop.model.requests) == 4 * 4
    for content in shop.files().values():
        assert not any(KEY[n : n + 8].encode() in content for n in range(len(KEY) - 8))
    assert shop.replay().expect(0).counts == {"passed": 4}
    shop.change("Be kind.", "Be curt.")
    assert shop.replay().expect(1).text.count("+ Be curt.") == 4
