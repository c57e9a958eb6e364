"""Small traces, and a test's baseline driven the way that the plugin drives it."""

import time

from pytest_ratchet.baseline import files
from pytest_ratchet.baseline.check import Check
from pytest_ratchet.baseline.judge import judge, weakens
from pytest_ratchet.baseline.observation import Observation
from pytest_ratchet.baseline.settings import Settings
from pytest_ratchet.trace import Category, Step, StepError, Trace
from pytest_ratchet.trace.canonical import canonical

ID = "test_agent.py::test_it"


def read(tool, value=True, turn=None, **args):
    return Step(tool, args, value, effect="read", turn=turn)


def write(tool, value="ok", turn=None, free_text=(), **args):
    return Step(tool, args, value, turn=turn, free_text=free_text)


def refused(tool, category="blocked", effect="write", **args):
    return Step(tool, args, error=StepError(Category(category), "no"), effect=effect)


def trace(*steps, **fields):
    return Trace(steps, **fields)


def values(**named):
    return Observation(values={name: canonical(v) for name, v in named.items()}, objects=named)


class Locked:
    """One test's baseline. A body gives a trace, traces, an observation, or None to fail."""

    def __init__(self, **options):
        self.options, self.content, self.runs = options, None, 0

    @property
    def baseline(self):
        return self.content and files.parse(self.content, files.file_name(ID))

    @property
    def text(self):
        return self.content.decode()

    def check(self, body, **options):
        return self.run(body, options).verdict

    def update(self, body, **options):
        old, check = self.baseline, self.run(body, options, locking=True)
        if new := check.updated():
            self.content = files.dump(new)
            assert not judge(old, self.baseline).regressed, "the gate would refuse this update"
            for name, lock in old.locks.items() if old else ():
                assert not weakens(name, lock, self.baseline.locks.get(name))
        return check.verdict

    def accept(self, body, only=(), **options):
        """Accept, and return the locks that a waiver would name."""
        old = self.baseline
        if new := self.run(body, options, accepting=True).accepted(only):
            self.content = files.dump(new)
        return judge(old, self.baseline).lost

    def run(self, body, options=(), **how):
        check = Check(ID, Settings.of(self.options | dict(options)), self.baseline, **how)
        while check.wants_run:
            self.runs += 1
            started = time.time()
            shown = body() if callable(body) else body
            if shown is not None and not isinstance(shown, Observation):
                shown = Observation([shown] if isinstance(shown, Trace) else shown)
            if shown is not None and not shown.started:
                shown = shown._replace(started=started, ended=time.time())
            check.add(shown)
        return check


def locked(body, **options):
    """A baseline that has *body* locked, and that holds."""
    made = Locked(**options)
    assert made.update(body).status == "new"
    assert made.check(body).changes == ()
    return made
