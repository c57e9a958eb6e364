"""Random work on real branches, held against an oracle that knows none of the gate's code.

Each test locks one score that may only rise, and has a name. Its ``soul`` is a locked value that
no rename changes, which is how the oracle follows it. The oracle reads scores from the files, and
remembers what each command was asked to give up.
"""

import itertools
import json
import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePath
from typing import NamedTuple

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from tests.gate.repo import Repo

SOURCE = """\
import pytest

@pytest.mark.ratchet
def test_it(ratchet):
    ratchet.lock("soul", {soul})
    ratchet.metric("score", {score}, better="higher")
"""
GONE = -1
ANY = st.integers(0, 11)
SCORES = st.integers(1, 5)
LANDINGS = st.sampled_from(["--no-ff", "--squash"])


class ThreadedRepo(Repo):
    def pytest(self, *args):
        # On this thread the plugin would take each test for an example of this Hypothesis test.
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(super().pytest, *args).result()


class Grant(NamedTuple):
    soul: int
    before: int
    after: int


def numbers(value):
    """The numbers anywhere in some JSON."""
    if isinstance(value, dict | list):
        return [
            n
            for item in (value.values() if isinstance(value, dict) else value)
            for n in numbers(item)
        ]
    return [value] if isinstance(value, int | float) else []


class Branches(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp()).resolve()
        self.repo = ThreadedRepo(self.folder).start()
        self.repo.git("config", "merge.renames", "false")
        self.fresh = itertools.count(100)
        self.grants, self.commits = {}, {}
        self.landed = []
        for _ in range(2):
            self.add_test(3)
        self.repo.update()
        self.repo.commit()
        self.repo.git("branch", "other")
        self.repo.branch("topic")
        self.branch, self.idle = "topic", "other"

    def teardown(self):
        shutil.rmtree(self.folder)

    # What the oracle sees.

    def sources(self):
        """Each test's file, soul and score."""
        found = {}
        for path in sorted(self.folder.glob("*/test_*.py")):
            words = path.read_text().replace(")", ",").split(",")
            found[path.relative_to(self.folder)] = int(words[2]), int(words[4])
        return found

    def files(self, commit=None):
        if commit is None:
            return self.repo.files()
        names = self.repo.git("ls-tree", "-r", "--name-only", commit).stdout.split()
        return {
            n: self.repo.git("show", f"{commit}:{n}").stdout.encode() for n in names if "__r" in n
        }

    @staticmethod
    def locked(files):
        """The soul and score in each baseline, by the file of its test."""
        found = {}
        for name, content in files.items():
            if "waivers" not in name:
                data = json.loads(content)
                soul, score = (data["locks"][k]["value"] for k in ("value:soul", "metric:score"))
                test = PurePath(name).parents[1] / data["id"].partition("::")[0]
                found[Path(test)] = soul, min(numbers(score))
        return found

    @staticmethod
    def waivers(files):
        return {PurePath(n).name: content for n, content in files.items() if "waivers" in n}

    def base(self):
        commit = self.repo.git("merge-base", "HEAD", "main").stdout.strip()
        if commit not in self.commits:
            self.commits[commit] = self.files(commit)
        return self.commits[commit]

    def is_granted(self, soul, before, after, waivers):
        grants = [self.grants[name] for name in waivers if self.grants[name].soul == soul]
        if after == GONE:
            return any(
                g.after == GONE and self.is_granted(soul, before, g.before, waivers) for g in grants
            )
        floor = before
        for _, grant in itertools.product(grants, grants):
            if grant.before >= floor and grant.after != GONE:
                floor = min(floor, grant.after)
        return after >= floor

    def should_pass(self):
        base, now, sources = self.base(), self.files(), self.sources()
        locked, added = self.locked(now), self.waivers(now).keys() - self.waivers(base).keys()
        scores = dict(locked.values())
        return (
            self.waivers(base).items() <= self.waivers(now).items()
            and sources.keys() == locked.keys()
            and all(sources[test][1] >= locked[test][1] for test in sources)
            and all(
                self.is_granted(soul, before, scores.get(soul, GONE), added)
                for soul, before in self.locked(base).values()
            )
        )

    @invariant()
    def the_gate_agrees_with_the_oracle(self):
        self.repo.commit()
        self.green = self.should_pass()
        self.repo.gate().expect(0 if self.green else 1)

    # What people do.

    def add_test(self, score):
        soul = next(self.fresh)
        self.repo.write(f"f{soul % 2}/test_{soul}.py", SOURCE.format(soul=soul, score=score))

    def pick(self, index):
        tests = list(self.sources())
        return tests[index % len(tests)]

    def baseline(self, test):
        return self.folder / test.parent / "__ratchet__" / f"{test.stem}.test_it.json"

    def giving_up(self, command, *, against_base=False):
        """Run a command, and note what the user agreed to lose by it."""
        known = self.waivers(self.files()).keys() | self.waivers(self.base()).keys()
        before = dict(self.locked(self.files()).values())
        base = dict(self.locked(self.base()).values()) if against_base else {}
        souls = {
            t.name: s
            for files in (self.base(), self.files())
            for t, (s, _) in self.locked(files).items()
        }
        souls |= {test.name: soul for test, (soul, _) in self.sources().items()}
        command(f"Reason {next(self.fresh)}")
        after = dict(self.locked(self.files()).values())
        for name, content in self.waivers(self.files()).items():
            if name not in known:
                data = json.loads(content)
                soul = souls[data["test"].partition("::")[0]]
                start = min(numbers(data["locks"]["metric:score"]["before"]))
                assert start in (before.get(soul), base.get(soul))
                self.grants[name] = Grant(soul, start, after.get(soul, GONE))

    @rule(index=ANY, score=SCORES, then=st.sampled_from(["wait", "update", "accept", "remake"]))
    def edit(self, index, score, then):
        test = self.pick(index)
        self.repo.write(test, SOURCE.format(soul=self.sources()[test][0], score=score))
        if then == "remake":
            self.baseline(test).unlink(missing_ok=True)
        if then == "accept":
            self.accept()
        elif then != "wait":
            self.update()

    @rule(score=SCORES)
    def add(self, score):
        self.add_test(score)
        self.update()

    @rule()
    def update(self):
        before = self.locked(self.files())
        self.repo.pytest("--ratchet-update")
        after = self.locked(self.files())
        assert all(after[test][1] >= score for test, (_, score) in before.items())

    @rule()
    def accept(self):
        self.giving_up(lambda reason: self.repo.pytest("--ratchet-accept", reason))

    @rule()
    def accept_against_the_base(self):
        self.giving_up(lambda reason: self.repo.mend(reason=reason), against_base=True)

    @rule(index=ANY, folder=st.sampled_from(["f0", "f1"]))
    def move(self, index, folder):
        old, new = self.pick(index), Path(folder, f"test_{next(self.fresh)}.py")
        if self.baseline(old).exists():
            self.repo.write(new, (self.folder / old).read_text())
            self.repo.remove(old)
            self.repo.ratchet("move", old, new).expect(0)

    @precondition(lambda self: len(self.sources()) > 1)
    @rule(index=ANY, baseline=st.sampled_from(["kept", "deleted", "retired"]))
    def delete(self, index, baseline):
        test = self.pick(index)
        if baseline == "retired":
            self.giving_up(lambda reason: self.repo.ratchet("retire", test, "--reason", reason))
        elif baseline == "deleted":
            self.baseline(test).unlink(missing_ok=True)
        self.repo.remove(test)

    @precondition(lambda self: self.repo.waivers())
    @rule(index=ANY)
    def delete_a_waiver(self, index):
        self.repo.waivers()[index % len(self.repo.waivers())].unlink()

    @rule()
    def switch_branch(self):
        self.branch, self.idle = self.idle, self.branch
        self.repo.git("checkout", "-q", self.branch)

    def attempt(self, *command):
        """Run a git command that may conflict, and take it back if it does."""
        start = self.repo.git("rev-parse", "HEAD").stdout.strip()
        done = not self.repo.git(*command, check=False).returncode
        souls = [soul for soul, _ in self.sources().values()] if done else []
        if not souls or len(souls) > len(set(souls)):  # moved on both sides: a conflict too
            self.repo.git("rebase", "--abort", check=False)
            self.repo.git("reset", "-q", "--hard", start)
            return False
        return True

    @rule(how=st.sampled_from(["merge", "rebase"]))
    def catch_up(self, how):
        self.attempt(how, "main")

    @rule(how=LANDINGS)
    def land(self, how):
        """Merge as a merge queue does: only what passes on top of the base."""
        if not self.attempt("merge", "main"):
            return
        self.the_gate_agrees_with_the_oracle()
        if not self.green:
            self.accept_against_the_base()
            self.repo.commit()
            assert self.should_pass()
        self.repo.git("checkout", "-q", "main")
        self.repo.git("merge", how, self.branch)
        if how == "--squash":
            self.repo.commit()
        self.landed.append(self.repo.git("rev-parse", "HEAD").stdout.strip())
        self.repo.git("checkout", "-q", "-B", self.branch)

    @rule(index=ANY)
    def revert(self, index):
        self.attempt("revert", "-m1", "--no-edit", self.landed[-1 - index % len(self.landed)])

    @initialize(score=SCORES, how=LANDINGS)
    def land_a_first_change(self, score, how):
        """From the start, there is something to revert and a branch that is behind."""
        self.edit(0, score, "accept")
        self.add(score)
        self.repo.commit()
        self.land(how)


TestBranches = Branches.TestCase
TestBranches.settings = settings(
    max_examples=int(os.environ.get("RATCHET_GATE_EXAMPLES", "3")),
    stateful_step_count=15,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)


def test_a_story_with_every_kind_of_step(request):
    """A few random examples may miss a rule. Each step says whether the gate then passes."""
    machine = Branches()
    request.addfinalizer(machine.teardown)
    for green, step, *args in [
        (True, machine.edit, 0, 2, "accept"),
        (True, machine.edit, 0, 3, "update"),
        (True, machine.edit, 0, 2, "accept"),
        (False, machine.edit, 0, 1, "remake"),
        (True, machine.accept_against_the_base),
        (True, machine.move, 0, "f1"),
        (True, machine.land, "--squash"),
        (False, machine.delete_a_waiver, 0),
        (True, machine.switch_branch),
        (True, machine.add, 4),
        (True, machine.catch_up, "rebase"),
        (False, machine.delete, 1, "deleted"),
        (True, machine.land, "--no-ff"),
        (False, machine.revert, 0),
        (True, machine.accept_against_the_base),
    ]:
        step(*args)
        machine.the_gate_agrees_with_the_oracle()
        assert machine.green == green, step.__name__
