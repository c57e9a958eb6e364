"""When a cassette is written, and what reading one forgives."""

import codecs
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_ratchet import RatchetError
from pytest_ratchet.integrations.cassettes import file
from pytest_ratchet.integrations.cassettes.repeats import folded, unfolded


@pytest.mark.parametrize(
    ("change", "failures", "code", "said"),
    [
        ("assert support(PROMPT + '!') is None", [], 1, "assert"),
        ("support(PROMPT + '!'); raise KeyboardInterrupt", [], 2, "KeyboardInterrupt"),
        (
            "support(PROMPT + '!'); hasattr(ask, 'n') and pytest.exit('no'); ask.n = 1",
            [],
            2,
            "Exit",
        ),
        ("support(PROMPT + '!'); pytest.skip()", [], 0, "skipped"),
        ("support(PROMPT + '!')", [200, 401], 1, "its status was 401"),
        ("pytest.raises(Exception, support)", [200, 500, 500, 500], 1, "its status was 500"),
    ],
)
def test_a_failed_recording_leaves_the_old_files(shop, change, failures, code, said):
    shop.lock()
    locked = shop.files()
    shop.change('assert support().startswith("Done")', change)
    shop.model.failures = failures
    shop.record("--ratchet-update").expect(code, said)
    assert shop.files() == locked


def test_a_failed_unittest_is_not_recorded(shop):
    shop.tests("""
        import unittest

        @pytest.mark.ratchet(cassette=True)
        class TestShop(unittest.TestCase):
            def test_refund(self):
                self.assertEqual(support(), "no")
    """)
    shop.record().expect(1, "AssertionError")
    assert shop.files() == {}


def test_retried_failures_are_left_out_and_an_unchanged_file_is_left_alone(shop):
    shop.lock()
    shop.cassette.write_bytes(shop.cassette.read_bytes().replace(b"\n", b"\r\n"))
    locked = shop.files()
    shop.model.failures = [429, 200, 503]
    shop.lock()
    assert len(shop.model.requests) == 3 + 5
    assert shop.files() == locked


def test_a_refused_request_is_recorded(shop):
    shop.change(
        'assert support().startswith("Done")', "pytest.raises(openai.BadRequestError, support)"
    )
    shop.model.failures = [400]
    shop.lock()
    shop.replay().expect(0)


def test_a_cassette_survives_an_editor(shop):
    shop.lock()
    text = json.dumps(json.loads(shop.cassette.read_bytes()), indent=4, sort_keys=True)
    shop.cassette.write_bytes(codecs.BOM_UTF8 + f"\n{text}\n\n".replace("\n", "\r\n").encode())
    shop.replay().expect(0)


def test_a_damaged_cassette_is_named_and_can_be_recorded_again(shop):
    shop.lock()
    whole = shop.cassette.read_text()
    for text, said in [
        ("", "is not JSON"),
        ("[" * 100_000, "is not JSON"),
        (f"<<<<<<< HEAD\n{whole}", "has a merge conflict"),
        (whole.replace('"status": 200', '"status": "ok"'), "exchanges.0.response.status"),
        (whole.replace('"format": 1', '"format": 2'), "Upgrade"),
    ]:
        shop.cassette.write_text(text)
        shop.replay().expect(1, "cassettes/test_shop.test_refund.json", said)
    shop.record().expect(0)
    assert shop.cassette.read_text() == whole


def test_a_cassette_follows_move_and_retire(shop):
    shop.lock()
    shop.change("def test_refund", "def test_Repay")
    shop.ratchet("move", "test_shop.py::test_refund", "test_shop.py::test_Repay").expect(0)
    shop.replay().expect(0)
    shop.ratchet("retire", "test_shop.py::test_Repay", "--reason", "No more refunds").expect(0)
    assert not any("cassettes" in name for name in shop.files())


def exchanges_of(bodies):
    answer = {"status": 200, "headers": {}}
    return [
        {"request": {"method": "POST", "path": "/", "body": b}, "response": answer} for b in bodies
    ]


def test_a_long_conversation_is_stored_once(tmp_path):
    said = [{"role": "user", "content": f"Message {n}."} for n in range(40)]
    bodies = [{"system": "Be kind. " * 20, "messages": said[:n]} for n in range(1, 41)]
    file.write(path := tmp_path / "chat.json", file.Cassette(exchanges_of(bodies), []))
    assert (path.read_text().count("Message "), path.read_text().count("Be kind.")) == (40, 20)
    assert file.read(path).exchanges == exchanges_of(bodies)

    data = json.loads(path.read_text())
    del data["exchanges"][5]
    path.write_text(json.dumps(data))
    with pytest.raises(RatchetError, match=r"exchanges\.5 repeats messages, which is not there"):
        file.read(path)


ITEMS = st.sampled_from([1, 1.0, True, None, "long " * 30])
BODIES = ITEMS | st.dictionaries(
    st.sampled_from(["a", "repeats"]), ITEMS | st.lists(ITEMS, max_size=3)
)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(BODIES, max_size=5).map(exchanges_of))
def test_leaving_out_repeats_loses_nothing(exchanges):
    back = list(unfolded(list(folded(exchanges))))
    assert json.dumps(back, sort_keys=True) == json.dumps(exchanges, sort_keys=True)
