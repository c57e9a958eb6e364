import pytest

from pytest_ratchet.trace import capture
from tests.integrations.shop import Shop


@pytest.fixture
def traces(monkeypatch):
    """Gives the traces of the runs so far, as a marked test would capture them."""
    for name in ("LANGSMITH_TRACING", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")
    monkeypatch.setattr(capture, "current", test := capture.Capture())
    with test.cleanup:
        yield lambda: [trace() for trace in test.runs]


@pytest.fixture
def shop(traces):
    return Shop()
