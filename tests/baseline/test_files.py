"""Baseline files: their names, their bytes, and what happens to one that is damaged."""

import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_ratchet import RatchetError
from pytest_ratchet.baseline import Baseline, Lock, files
from pytest_ratchet.baseline.judge import judge
from pytest_ratchet.trace.canonical import canonical
from tests.baseline.helpers import ID, locked, read, trace, values, write

NAME = files.file_name(ID)
ODD = [
    "a/b",
    "..",
    "../../x",
    "a::b",
    "[x]",
    "\n",
    "é",
    "e\u0301",
    "漢",
    "A",
    "a",
    "",
    " ",
    "\\",
    "\ud800",
]
ODD += ["x" * 300, "x" * 301, "a:b", "a*b", "a.b", "a-b"]
FORMAT_1 = """\
{
  "format": 1,
  "id": "test_agent.py::test_it",
  "locks": {
    "value:n": {
      "fingerprint": "ba744e497fc97dc2",
      "since": "2027-01-02",
      "value": {
        "é": [
          1e-07,
          {
            "$int": "18446744073709551616"
          }
        ]
      }
    }
  }
}
"""


def test_every_id_has_a_safe_name_of_its_own():
    ids = [f"test_a.py::test_b[{odd}]" for odd in ODD] + [
        f"shared/tool:{odd}@0123abcd" for odd in ODD
    ]
    ids += ["test_a.py::test_b", "test_a.py::Test_b", "test_a.py::c::test_b", "waivers.py::x", "漢"]
    names = [files.file_name(id) for id in ids]
    assert len(set(names)) == len(ids)
    for name in names:
        assert files.is_baseline(name)
        assert set(name.removeprefix("shared/")) <= set("abcdefghijklmnopqrstuvwxyz0123456789_.-")
        assert len(name) < 140
    assert files.file_name("test_a.py::test_b") == "test_a.test_b.json"


@pytest.mark.parametrize(
    "name", ["waivers/a.json", "cassettes/a.json", ".ab.tmp", "._a.json", "a.orig"]
)
def test_other_files_are_no_baselines(name):
    assert not files.is_baseline(name)


def test_the_format_is_fixed():
    lock = Lock.of(canonical({"é": [1e-7, 2**64]}), "2027-01-02")
    assert files.dump(Baseline(ID, {"value:n": lock})).decode() == FORMAT_1
    assert files.parse(FORMAT_1.encode(), NAME).locks == {"value:n": lock}


def test_every_value_comes_back_as_it_went():
    odd = [
        1e22,
        5e-324,
        -(2**63),
        0.1,
        float("nan"),
        b"\xff",
        "\ud800\r\n\u2028",
        {1: {2}},
        {"$int": 1},
    ]
    locked(values(odd=odd))


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: f"\n{text}\n\n".encode(),
        lambda text: json.dumps(dict(reversed(json.loads(text).items()))).encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(save):
    baseline = locked(trace(read("a", "é"), write("b", n=1.5)), tags=["x"])
    assert files.parse(save(baseline.text), NAME) == baseline.baseline


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"", "is not JSON"),
        (FORMAT_1[:60].encode(), "is not JSON"),
        (FORMAT_1.encode("utf-16"), "UTF-8"),
        (b"[" * 100_000, "is not JSON"),
        (FORMAT_1.replace("1e-07", "[" * 400 + "]" * 400).encode(), "is not a baseline"),
        (b'{"format": "2"}', "format"),
        (b"[]", "not an object"),
        (b'{"format": 1, "id": "a"}', "locks: Field required"),
        (b'{"format": 1, "id": 7, "locks": {}}', "id: Input should be"),
        (b'{"format": 1, "id": "a", "locks": {"a": {"value": 1}}}', "locks.a.fingerprint"),
        (b'{"format": 1, "id": "a", "locks": {}, "tags": "x"}', "tags"),
        (b'{"format": 0, "id": "a", "locks": {}}', "format"),
        (b'{"format": 2}', "Upgrade"),
        (b"<<<<<<< HEAD\n{}\n=======\n{}\n>>>>>>> main\n", "merge conflict"),
        (FORMAT_1.replace("1e-07", "2").encode(), "edited by hand: the fingerprint of value:n"),
        (FORMAT_1.replace("test_it", "test_other").encode(), "holds the baseline of"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_is_named_with_its_problem(content, problem, tmp_path):
    (tmp_path / NAME).write_bytes(content)
    with pytest.raises(files.DamagedBaseline, match=problem) as raised:
        files.read(tmp_path / NAME)
    assert NAME in str(raised.value)


@pytest.mark.parametrize("junk", [None, 7, "text", [], [7], {"match": 1}, False])
def test_a_lock_forged_with_its_fingerprint_promises_nothing(junk):
    steps = read("a"), write("b", n=1)
    old = locked(
        values(v=1)._replace(traces=[trace(*steps, output=1)], metrics={"m": (1, "lower")})
    )
    for name in old.baseline.locks.keys() - {"memory:1", "events:1", "refusals:1", "scopes:1"}:
        forged = Baseline(ID, {**old.baseline.locks, name: Lock.of(junk)})
        assert judge(old.baseline, forged).lost == (name,)


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_write_that_is_cut_off_leaves_the_old_file_and_no_other(failure, tmp_path, monkeypatch):
    def fail(_):
        raise failure

    path = tmp_path / NAME
    path.write_text(FORMAT_1)
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises((RatchetError, KeyboardInterrupt)):
        files.write(path, Baseline(ID, {}))
    assert path.read_text() == FORMAT_1
    assert list(tmp_path.iterdir()) == [path]


def test_bytes_depend_on_no_hash_seed_and_a_held_test_loads_no_pydantic():
    script = """
import sys
from tests.baseline.helpers import *
steps = [read(t, {*"abc"}, turn=1, id=t) for t in "xyz"] + [write("w", id=t) for t in "xyz"]
print(locked(trace(*steps, scopes=tuple({*"abc"})), tags={*"abc"}, ignore={"p", "q"}).text)
assert not {"pydantic", "pytest", "syrupy"} & sys.modules.keys()
"""
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", script],
            env=os.environ | {"PYTHONHASHSEED": seed},
            cwd=Path(__file__).parents[2],
        )
        for seed in "12"
    }
    assert len(outputs) == 1
