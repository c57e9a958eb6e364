import pytest
from pydantic import SecretStr

from pytest_ratchet import Step, Trace
from pytest_ratchet.trace import Category, Note, StepError
from pytest_ratchet.trace.canonical import canonical
from pytest_ratchet.trace.secrets import REDACTED, Redactor

FILLER = "Ab1" * 12


def hide(value):
    return Redactor().value(canonical(value))


@pytest.mark.parametrize(
    "name",
    [
        *("password", "db_password", "apiKey", "X-API-Key", "Authorization", "Set-Cookie"),
        *("access_token", "token", "client_secret", "AWS_SECRET_ACCESS_KEY", "credentials"),
        "pwd",
    ],
)
def test_a_value_under_a_credential_name_is_hidden(name):
    assert hide({name: "open sesame"}) == {name: REDACTED}


@pytest.mark.parametrize(
    "name",
    ["max_tokens", "token_count", "next_page_token", "key", "idempotency_key", "secretary", "pass"],
)
def test_names_that_only_resemble_credentials_keep_their_values(name):
    assert hide({name: "open sesame"}) == {name: "open sesame"}


@pytest.mark.parametrize(
    "template",
    [
        *("sk-proj-{}", "sk-ant-api03-{}", "ghp_{}", "xoxb-{}", "sk_live_{}", "hf_{}"),
        *("Bearer {}", "postgresql://app:{}@db/orders", "https://x.test/?api_key={}&page=2"),
        *('{{"password": "{}"}}', "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{}"),
        "-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_well_known_formats_are_hidden_inside_longer_text(template):
    hidden = hide(f"before {template.format(FILLER)} after")
    assert FILLER not in hidden
    assert hidden.startswith("before ")
    assert hidden.endswith(" after")


@pytest.mark.parametrize(
    "text",
    ["task-force-meeting-notes-for-2024", "the bearer of bad news", "https://x.test:8080/a@b"],
)
def test_ordinary_text_is_left_alone(text):
    assert hide(text) == text


def test_a_secret_variable_is_hidden_and_others_are_not(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "plain-looking-words")
    monkeypatch.setenv("SHOP_REGION", "europe-west-one")
    monkeypatch.setenv("PWD", "europe-west-one")
    assert hide("plain-looking-words in europe-west-one") == f"{REDACTED} in europe-west-one"


def test_a_short_secret_is_hidden_as_a_word_but_not_inside_an_id():
    assert hide([SecretStr("1234"), "pin 1234", "A12345"]) == [
        REDACTED,
        f"pin {REDACTED}",
        "A12345",
    ]


def test_a_secret_seen_late_in_a_trace_is_hidden_everywhere_in_it():
    secret = "correct horse"
    trace = Trace(
        [
            Step("find", {"q": secret}, error=StepError(Category.TOOL_INTERNAL, f"no {secret}")),
            Step("log_in", {"phrase": secret}, {secret: 1}, secrets=(secret,)),
        ],
        input=f"use {secret}",
        notes=(Note(1, secret),),
        output=secret,
    )
    hidden = Redactor().trace(trace)
    assert secret not in repr(hidden) + hidden.steps[1].message
    assert hidden.input == f"use {REDACTED}"


def test_two_secret_keys_stay_two_entries():
    assert sorted(hide({f"ghp_{FILLER}": 1, f"ghp_{FILLER}x": 2}).values()) == [1, 2]


@pytest.mark.parametrize("given", [{"value": '{"token": "b7e2f9"}'}, {"raw": '{"jwt":"b7e2f9","a'}])
def test_a_credential_in_json_text_is_hidden_elsewhere_too(given):
    trace = Trace([Step("use", {"session": "b7e2f9"}), Step("log_in", **given)])
    assert Redactor().trace(trace).steps[0].args == {"session": REDACTED}


@pytest.mark.parametrize(
    "secret", ['say "friend"', "two\nlines", "back\\slash", "北京欢迎你", "1234"]
)
def test_a_known_secret_is_found_however_json_spells_it(secret):
    assert Redactor([secret]).value([{"a": f"a\n{secret}"}]) == [{"a": f"a\n{REDACTED}"}]
    assert Redactor([secret]).value([secret, 1]) == [REDACTED, 1]


def test_a_number_under_a_credential_name_is_hidden_in_a_text():
    assert (
        hide("got {'cvv': 987, 'max_tokens': 5}") == f"got {{'cvv': {REDACTED}, 'max_tokens': 5}}"
    )


def test_what_is_left_of_a_secret_that_was_cut_short_is_hidden():
    shortened = Redactor(["correct horse battery"]).shortened
    assert shortened("'a correct h...ttery b' c...y") == f"'a {REDACTED}...{REDACTED} b' c...y"


def test_one_of_thousands_of_known_secrets_is_found_at_either_end():
    redactor = Redactor(f"known-{n}-" for n in range(3000)).copy()
    assert redactor.text("known-7- and known-2999-") == f"{REDACTED} and {REDACTED}"
