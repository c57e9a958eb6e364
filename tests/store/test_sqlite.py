import shutil
import sqlite3
import stat
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from pytest_ratchet.store import StoreError, open_store, read_run, recent_runs, sqlite
from pytest_ratchet.store.verify import verify
from tests.programs import program
from tests.store.fixtures import exit_code, fork, forks, opened, record_run, sql


@pytest.fixture
def path(tmp_path):
    """A closed store with a few runs."""
    with closing(open_store(tmp_path / "store.db")) as store:
        for number in range(20):
            record_run(store, f"r{number}")
    return tmp_path / "store.db"


def test_reading_creates_nothing(tmp_path):
    store = open_store(tmp_path / "new" / "store.db")
    assert (store.get("s", "k"), list(recent_runs(store))) == (None, [])
    assert not store.backend.exists()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", [".ratchet/store.db", "store.db", "src/my [1]*.db"])
def test_the_files_are_private_and_git_ignores_them_alone(tmp_path, name):
    subprocess.run([program("git"), "init", "-q"], cwd=tmp_path, check=True)
    (tmp_path / "src").mkdir()
    path = tmp_path / name
    with closing(open_store(path)) as store:
        record_run(store, "r")
        modes = [stat.S_IMODE(f.stat().st_mode) for f in path.parent.glob("*.db*")]
        (path.parent / "mine").touch()
        command = ["git", "ls-files", "--others", "--exclude-standard"]
        listed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert modes == [0o600] * 3
    assert listed.split() == [str((path.parent / "mine").relative_to(tmp_path))]


def test_an_empty_file_becomes_a_private_store(tmp_path):
    (path := tmp_path / "store.db").touch(0o644)
    record_run(open_store(path), "r")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def scribble(path):
    content = path.read_bytes()
    path.write_bytes(content[:-8192] + b"\xff" * 4096 + content[-4096:])


def foreign(path):
    path.unlink()
    sql(str(path), "CREATE TABLE customers (name)")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda path: sql(str(path), "UPDATE ratchet_schema SET version = 9"),
            "version 9.*Upgrade",
        ),
        (lambda path: path.write_text("notes\n" * 999), "damaged, or is not a store"),
        (lambda path: path.write_text("x"), "damaged, or is not a store"),
        (lambda path: path.write_bytes(path.read_bytes()[:10_000]), "damaged"),
        (lambda path: sql(str(path), "DROP TABLE ratchet_keyed"), "damaged"),
        (scribble, "damaged"),
        (foreign, "another program's database"),
    ],
)
def test_a_newer_damaged_or_foreign_file_is_refused_and_left_untouched(path, spoil, message):
    spoil(path)
    before = path.read_bytes()
    with closing(open_store(path)) as store, pytest.raises(StoreError, match=message):
        opened(store)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_path_that_cannot_hold_a_store_is_named(path):
    with pytest.raises(StoreError, match="is a folder"):
        opened(open_store(path.parent))
    with pytest.raises(StoreError, match=r"store\.db/inner\.db cannot be used"):
        opened(open_store(path / "inner.db"))


def test_a_locked_store_refuses_a_write_in_the_end_but_serves_reads(path, monkeypatch):
    journal = opened(store := open_store(path), "new")
    monkeypatch.setattr(sqlite, "PATIENCE", 0.05)
    with closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreError, match="database is locked"):
            journal.intent("pay", {})
        assert read_run(store, "r0").status == "ended"
    journal.close(ended=False)
    assert read_run(store, "new").doubts == {}


@forks
def test_a_full_disk_refuses_a_write_and_harms_nothing(path):
    def work():
        import resource

        journal = opened(open_store(path), "new")
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
        with pytest.raises(StoreError, match="cannot be used"):
            journal.intent("pay", {"text": "x" * 300_000})

    assert exit_code(fork(work)) == 0
    assert read_run(open_store(path), "new").doubts == {}
    assert verify(open_store(path)).problems == []


def test_nothing_is_written_to_a_file_that_was_deleted(tmp_path):
    store = open_store(tmp_path / "folder" / "store.db")
    journal = opened(store, "r")
    journal.intent("pay", {})
    shutil.rmtree(tmp_path / "folder")
    with pytest.raises(StoreError, match="has lost records"):
        journal.intent("pay", {})
    record_run(store, "next")
    assert [run["run_id"] for run in recent_runs(store)] == ["next"]


@forks
def test_processes_that_start_together_make_one_store(tmp_path):
    path = tmp_path / "new" / "store.db"
    children = [fork(lambda: record_run(open_store(path), None)) for _ in range(6)]
    assert [exit_code(pid) for pid in children] == [0] * 6
    assert len(list(recent_runs(open_store(path)))) == 6


def test_a_sync_lets_other_work_go_first_but_only_once(path):
    done, futures = [], []
    arrivals = {"first": [(1, "intent", True), (2, "step", False)], "step": [(2, "later", False)]}
    with closing(open_store(path)) as store, ThreadPoolExecutor(4) as pool:

        def wait_for_line(length):
            deadline = time.monotonic() + 30
            while len(store.backend._jobs) != length:
                assert time.monotonic() < deadline
                time.sleep(0.001)

        def write(name, sync):
            def work(tables):
                for ahead, *job in arrivals.get(name, ()):
                    wait_for_line(ahead)
                    futures.append(pool.submit(write, *job))
                    wait_for_line(ahead + 1)
                done.append((name, tables._one("PRAGMA synchronous") == 2))

            store.backend.write(work, sync)

        write("first", False)
        for future in futures:
            future.result()
    assert done == [("first", False), ("step", False), ("intent", True), ("later", True)]
