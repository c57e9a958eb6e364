import pytest

from pytest_ratchet.integrations.cassettes import file
from tests.cassettes import agents  # noqa: F401  (imported once, outside the runs under test)
from tests.cassettes.scripted import ScriptedModel
from tests.project import Project

KEY = "a-key-that-only-the-developer-has"
SHOP = """
    import datetime, os, threading, uuid
    import anthropic, openai, pytest
    from pytest_ratchet import Harness, tool
    from tests.cassettes.agents import agent

    PROMPT = "Be kind.\\nCheck the policy first.\\nRefund order A1."

    @tool(effect="read")
    def check_policy(order_id: str) -> dict:
        return {"allowed": True, "days": 30}

    @tool
    def refund(order_id: str) -> dict:
        return {"receipt": "R1"}

    def support(prompt=PROMPT, *args, tools=(), **options):
        with Harness([check_policy, refund, *tools]).run() as run:
            return agent(run, prompt, *args, **options)

    def ask(text, client=None, **options):
        messages = [{"role": "user", "content": text}]
        create = (client or openai.OpenAI()).chat.completions.create
        return create(model="scripted", messages=messages, **options).choices[0].message.content
"""
TEST = """
    @pytest.mark.ratchet(cassette=True)
    def test_refund():
        assert support().startswith("Done")
"""


class Shop(Project):
    """A project whose tests are in test_shop.py. Only recording has API keys."""

    def __init__(self, path, model):
        super().__init__(path)
        self.model = model
        self.tests(TEST)

    def tests(self, *texts):
        self.write("test_shop.py", SHOP, *texts)

    def change(self, old, new):
        self.edit("test_shop.py", old, new)

    def record(self, *args, env=None):
        keys = {"OPENAI_API_KEY": KEY, "ANTHROPIC_API_KEY": KEY}
        return self.pytest("--ratchet-record", *args, env=keys | (env or {}))

    def lock(self, *args, env=None):
        return self.record("--ratchet-update", *args, env=env).expect(0)

    def replay(self, *args, **options):
        """Run pytest, and check that nothing reached the model."""
        before = len(self.model.requests)
        outcome = self.pytest(*args, **options)
        assert len(self.model.requests) == before
        return outcome

    @property
    def cassette(self):
        (path,) = self.path.glob("**/cassettes/*")
        return path

    @property
    def exchanges(self):
        return file.read(self.cassette).exchanges


@pytest.fixture
def model(monkeypatch):
    server = ScriptedModel()
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    yield server
    server.stop()


@pytest.fixture
def shop(tmp_path, model):
    return Shop(tmp_path, model)


@pytest.fixture
def echo(model):
    """The model numbers its answers, and repeats the question."""
    model.script = lambda body, _: f"{len(model.requests)}: {body['messages'][0]['content']}"
