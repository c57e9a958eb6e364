"""No secret is stored, and a cassette matches whichever of them a machine has."""

import base64
import json

import httpx  # noqa: F401
import pytest
import zstandard

from pytest_ratchet.baseline.masks.evidence import Evidence
from pytest_ratchet.integrations.cassettes import streams, wire
from pytest_ratchet.integrations.cassettes.masking import Masking
from pytest_ratchet.trace.readers.streams import assemble
from pytest_ratchet.trace.secrets import Redactor
from tests.cassettes.conftest import KEY

GITHUB = "ghp_" + "a1B2" * 9


def masking():
    return Masking((), Redactor(), Evidence(0, 0, ()))


@pytest.mark.parametrize("encoding", [None, "gzip"])
def test_no_header_cookie_query_key_or_secret_in_a_body_is_stored(shop, encoding):
    shop.model.encoding = encoding
    shop.model.script = lambda body, headers: (
        f"{headers['authorization']} {headers['cookie']} cookie-from-the-server {GITHUB} {body}"
    )
    shop.tests("""
        @pytest.mark.ratchet(cassette=True)
        def test_refund():
            client = openai.OpenAI(
                api_key="written-in-the-code",
                default_headers={"Cookie": "theme=dark; sid=cookie-from-the-client"},
                default_query={"key": "key-in-the-query", "api-version": "1"},
            )
            try:
                ask("Log in with hunter2-hunter2 and " + os.getenv("DB_PASSWORD", "none"), client)
                ask('{"password": "hunter2-hunter2"}', client)
            finally:
                client.close()
    """)
    shop.lock(env={"DB_PASSWORD": "open sesame now"})
    stored = shop.cassette.read_text()
    assert "Log in with <secret#" in stored
    for secret in (
        "written-in",
        "cookie-from",
        "key-in-the",
        "hunter2",
        "sesame",
        "ghp_",
        "private-",
    ):
        assert secret not in stored
    shop.replay().expect(0)
    shop.replay(env={"DB_PASSWORD": "another one here"}).expect(0)
    shop.change("Log in", "Sign in")
    stale = shop.replay("--tb=line", env={"DB_PASSWORD": "open sesame now"}).expect(1, "Sign in")
    assert "sesame" not in stale


def test_a_variable_that_the_test_set_for_a_while_is_not_stored(shop, echo):
    shop.tests("""
        @pytest.mark.ratchet(cassette=True)
        def test_refund(monkeypatch):
            monkeypatch.setenv("DB_PASSWORD", "only-for-a-while")
            assert ask("Use only-for-a-while") == "1: Use only-for-a-while"
    """)
    shop.lock()
    assert "a-while" not in shop.cassette.read_text()
    shop.replay().expect(0)


def test_a_word_that_is_secret_only_where_it_is_replayed_still_matches(shop):
    shop.change("Be kind.", "Query postgres.")
    shop.lock()
    shop.replay(env={"POSTGRES_PASSWORD": "postgres", "OPENAI_API_KEY": KEY[::-1]}).expect(0)


def test_zstd_is_read_by_the_client_that_asked_for_it():
    body = {"string": zstandard.compress(b"hello")}
    received = {"status": {"code": 200}, "headers": {"Content-Encoding": ["zstd"]}, "body": body}
    assert wire.response_of(received)["text"] == "hello"


def test_an_answer_that_cannot_be_searched_is_not_stored(shop):
    shop.model.encoding = "rot"
    shop.record().expect(1, "compressed with 'rot'")
    assert shop.files() == {}


def test_a_parameter_named_password_is_not_hidden_from_matching():
    tools = [{"properties": {"password": {"type": "string"}}}]
    body = {"tools": tools, "properties": {"password": "hunter2"}}
    masked = masking().request({"body": body})["body"]
    assert masked == {"tools": tools, "properties": {"password": "<secret#1>"}}


def test_secrets_in_json_lines_logprobs_and_binary_answers_are_hidden():
    lines = "".join(
        json.dumps({"message": {"content": p}}) + "\n" for p in (GITHUB[:9], GITHUB[9:])
    )
    logprobs = {"text": GITHUB, "logprobs": [{"token": GITHUB[:9]}, {"token": GITHUB[9:]}]}
    binary = base64.b64encode(b"\xff " + GITHUB.encode()).decode()
    for body in ({"stream": streams.events_of(lines)}, {"json": logprobs}, {"base64": binary}):
        answer = wire.played(masking().response({"status": 200, "headers": {}} | body))
        assert b"<secret>" in answer["body"]["string"]
        assert b"a1B2" not in answer["body"]["string"]


def test_real_streams_come_through_whole(shared_data):
    def texts(data):
        if isinstance(data, str):
            yield data
        elif isinstance(data, list | dict):
            for item in data.values() if isinstance(data, dict) else data:
                yield from texts(item)

    found = [
        text
        for path in sorted(shared_data.glob("traces/*/*stream*.json"))
        for text in texts(json.loads(path.read_bytes()))
        if text.startswith(("data:", "event:"))
    ]
    assert len(found) >= 3
    for text in found:
        stored = masking().response(
            {"status": 200, "headers": {}, "stream": streams.events_of(text)}
        )
        assert assemble(wire.played(stored)["body"]["string"].decode()) == assemble(text)
