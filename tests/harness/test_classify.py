"""The real exceptions of real clients, raised against a server on the loopback interface."""

import datetime as dt
import socket
import threading
import urllib.request
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from pytest_ratchet import ToolError
from pytest_ratchet.harness.classify import classify
from pytest_ratchet.harness.failures import Failure, fingerprint


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        action = self.path.split("/")[1]
        if action == "hang":
            self.rfile.read(1)
        elif action != "drop":
            self.send_response(int(action))
            self.send_header("Retry-After", "7")
            self.send_header("Location", "/404")
            self.send_header("Content-Length", "0")
            self.end_headers()

    do_GET = do_POST

    def log_message(self, *args):
        pass


@pytest.fixture(scope="module")
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as made:
        threading.Thread(target=made.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://127.0.0.1:{made.server_port}"
        made.shutdown()


def sender(name, library):
    if name == "urllib":
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return lambda url, seconds: opener.open(url, b"", seconds)
    if name in ("openai", "anthropic"):
        http = library.DefaultHttpxClient(trust_env=False)
        sdk = library.Client(api_key="none", max_retries=0, http_client=http)
        return lambda url, s: sdk.with_options(base_url=url, timeout=s).post("/x", cast_to=object)
    if name == "requests":
        client = library.Session()
        client.trust_env = False
    else:
        client = library.Client(follow_redirects=True, trust_env=False)
    return lambda url, seconds: client.post(url, timeout=seconds).raise_for_status()


@pytest.fixture(scope="module")
def refusing():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound.getsockname()[1]}"


@pytest.fixture(
    scope="module", params=["httpx", "httpx2", "requests", "urllib", "openai", "anthropic"]
)
def post(request):
    name = request.param
    send = sender(name, pytest.importorskip(name))

    def failure_of(url, seconds=30):
        with pytest.raises(Exception) as raised:
            send(url, seconds)
        getattr(raised.value, "close", list)()  # urllib's error holds its socket
        return classify(raised.value)

    failure_of.library = name
    return failure_of


def test_statuses(post, server):
    found = {
        status: post(f"{server}/{status}") for status in (400, 401, 403, 404, 409, 429, 500, 503)
    }
    assert {status: (f.category, f.no_effect) for status, f in found.items()} == {
        400: ("invalid_params", True),
        401: ("permission_denied", True),
        403: ("permission_denied", True),
        404: ("tool_internal", True),
        409: ("state_conflict", True),
        429: ("rate_limit", True),
        500: ("tool_internal", False),
        503: ("tool_internal", False),
    }
    assert found[429].retry_after == 7
    assert [status for status, f in found.items() if f.transient] == [429, 500, 503]


def test_only_a_refused_connection_proves_that_nothing_was_sent(post, server, refusing):
    found = post(refusing), post(f"{server}/drop"), post(f"{server}/hang", 0.3)
    assert [(f.category, f.no_effect) for f in found] == [
        ("timeout", True),
        ("timeout", False),
        ("timeout", False),
    ]


def test_a_4xx_after_a_served_write_proves_nothing(post, server):
    if post.library == "urllib":
        pytest.skip("urllib keeps no history of redirects")
    assert not post(f"{server}/303").no_effect


def chained(outer, inner, *, explicit):
    setattr(outer, "__cause__" if explicit else "__context__", inner)
    return outer


@pytest.mark.parametrize(
    ("error", "category", "no_effect"),
    [
        (ToolError("no"), "tool_internal", True),
        (ToolError("perhaps", category="in_doubt"), "in_doubt", False),
        (ConnectionResetError(), "timeout", False),
        (BrokenPipeError(), "timeout", False),
        (ValueError("429"), "unknown", False),
        (PermissionError(), "unknown", False),
        (chained(ValueError(), ConnectionRefusedError(), explicit=True), "timeout", True),
        (chained(ValueError(), ConnectionRefusedError(), explicit=False), "unknown", False),
        (chained(TimeoutError(), ConnectionRefusedError(), explicit=True), "timeout", False),
        (chained(AssertionError(), ConnectionRefusedError(), explicit=True), "unknown", False),
        (ExceptionGroup("", [ConnectionRefusedError()]), "timeout", False),
        (ExceptionGroup("", [ConnectionRefusedError(), ValueError()]), "unknown", False),
    ],
)
def test_plain_exceptions_and_their_causes(error, category, no_effect):
    failure = classify(error)
    assert (failure.category, failure.no_effect) == (category, no_effect)


def limited(headers):
    error = Exception()
    error.status_code, error.headers = 429, headers
    return classify(error).retry_after


def test_retry_after_in_each_form():
    later = format_datetime(dt.datetime.now(dt.UTC) + dt.timedelta(hours=1), usegmt=True)
    assert 3000 < limited({"Retry-After": later}) <= 3600
    assert limited({"retry-after-ms": "250", "retry-after": "1"}) == 0.25
    assert [limited({"Retry-After": v}) for v in ("-3", "soon", "nan")] == [0, None, None]
    assert limited([("not", "a mapping")]) is None


def print_of(error, tool="t"):
    return fingerprint(tool, classify(error), error)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("order A17 not found", "order B9 not found"),
        ("no user 'alice'", "no user 'bob'"),
        ("cus_NffrFeUf is closed", "cus_PqwErTyu is closed"),
        ("booking ZFAOYX is gone", "booking QWERTY is gone"),
        ("GET https://a.test/x/abc failed", "GET https://a.test/x/def failed"),
        ("id 5c1f0a52-7c0e-4b43-9d0b-6f4e6a1c9e37", "id abcdefab-cdef-4bcd-9def-abcdefabcdef"),
    ],
)
def test_a_fingerprint_survives_changing_ids(one, other):
    assert print_of(ValueError(one)) == print_of(ValueError(other))


def test_different_faults_have_different_fingerprints():
    errors = [
        ValueError("full"),
        ValueError("empty"),
        OSError("full"),
        KeyError("a"),
        KeyError("b"),
    ]
    statuses = [Failure("tool_internal", f"HTTP {n}. x") for n in (404, 500)]
    prints = [*map(print_of, errors), print_of(errors[0], "other")]
    prints += [fingerprint("t", failure, None) for failure in statuses]
    assert len(set(prints)) == len(prints)
