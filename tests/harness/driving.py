"""Ways to drive a run, so that one test covers call, acall on asyncio and acall on trio."""

import functools
from contextlib import contextmanager

import anyio
import pytest

from pytest_ratchet import Harness, Tool
from pytest_ratchet.harness import Policy

NO_WAITING = {
    "timeout": Policy(retries=None, backoff=0, fallback=True),
    "rate_limit": Policy(retries=None, backoff=0, fallback=True),
    "state_conflict": Policy(retries=None, backoff=0),
}


class Killed(BaseException):
    """Stands for a signal that ends the process."""


def harness_of(*tools, store=":memory:", **options):
    return Harness(tools, store=store, **{"policies": NO_WAITING, **options})


def scripted(*outcomes, name="pay", **options):
    """A tool that raises or returns each outcome in turn, and then returns "done".

    Its ``calls`` lists the amounts that its body was run with.
    """
    calls, script = [], list(outcomes)

    def body(amount: float, note: str = ""):
        calls.append(amount)
        outcome = script.pop(0) if script else "done"
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome

    made = Tool.from_function(body, name=name, **options)
    vars(made)["calls"] = calls
    return made


@contextmanager
def interrupted(harness, run_id="r", **options):
    """A run that is killed at the end of the block, if nothing in it is killed sooner."""
    with pytest.raises(Killed), harness.run(run_id, **options) as run:
        yield run
        raise Killed


def _awaiting(backend):
    def call(run, *args, **options):
        return anyio.run(functools.partial(run.acall, *args, **options), backend=backend)

    return call


each_way = pytest.mark.parametrize(
    "call",
    [lambda run, *a, **k: run.call(*a, **k), _awaiting("asyncio"), _awaiting("trio")],
    ids=["sync", "asyncio", "trio"],
)
each_backend = pytest.mark.parametrize("backend", ["asyncio", "trio"])
