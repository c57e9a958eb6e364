import time
import tracemalloc
from pathlib import Path

import pytest

from pytest_ratchet.memory import Memory
from pytest_ratchet.store import Journal, StoreError, audit, read_run, recent_runs
from pytest_ratchet.store.chain import following, genesis
from pytest_ratchet.store.retention import archive_runs, prune_runs
from pytest_ratchet.store.verify import verify
from tests.store.fixtures import durable, on_sqlite, opened, record_run, sql

LARGE = "large " * 1000
UPDATE, DELETE = "UPDATE ratchet_records SET", "DELETE FROM ratchet_records WHERE"


@pytest.fixture
def filled(store):
    record_run(store, "a", ["x", LARGE, "z"])
    memory = Memory(lambda: store)
    for number in range(3):
        memory.write("k", number, after=memory.head("k"))
        audit(store, "refusal", {"n": number})
    record_run(store, "b")
    assert verify(store).problems == []
    return store


def places(store, **options):
    return [(problem.chain, problem.seq) for problem in verify(store, **options).problems]


@durable
@pytest.mark.parametrize("chain", ["run/a", "memory/k", "audit", "catalog"])
def test_each_kind_of_tampering_is_found_at_its_first_record(filled, address, chain):
    rows = sql(address, "SELECT * FROM ratchet_records WHERE chain = ? ORDER BY seq", chain)
    at, last = f"chain = '{chain}' AND seq", len(rows)
    swap = [(f"{UPDATE} seq = {b} WHERE {at} = {a}",) for a, b in [(2, 99), (3, 2), (99, 3)]]
    for seq, statements in [
        (2, [(f"{UPDATE} body = ? WHERE {at} = 2", rows[1][2] + b" ")]),
        (2, [(f"{UPDATE} hash = ? WHERE {at} = 2", "0" * 64)]),
        (2, swap),
        (1, [(f"{DELETE} {at} = 1",)]),
        (2, [(f"{DELETE} {at} = 2",)]),
        (last, [(f"{DELETE} {at} = {last}",)]),
        (last, [(f"{UPDATE} seq = 0 WHERE {at} = {last}",)]),
        (1, [(f"{DELETE} {at} > 0",)]),
        (1, [(f"{UPDATE} chain = 'run/moved' WHERE {at} > 0",)]),
    ]:
        for statement in statements:
            sql(address, *statement)
        assert (chain, seq) in places(filled), statements
        sql(address, f"{DELETE} chain IN (?, 'run/moved')", chain)
        for row in rows:
            sql(address, "INSERT INTO ratchet_records VALUES (?, ?, ?, ?)", *row)
    assert places(filled) == []


@on_sqlite
@pytest.mark.parametrize("column", ["chain", "seq", "body", "hash"])
@pytest.mark.parametrize("value", ["'text'", "x'ff00'", "1.5", "CAST(x'ff' AS TEXT)"])
@pytest.mark.parametrize("chain", ["run/a", "catalog"])
def test_a_column_of_the_wrong_type_is_a_finding(filled, address, column, value, chain):
    sql(address, f"{UPDATE} {column} = {value} WHERE chain = ? AND seq = 6", chain)
    assert places(filled)


@on_sqlite
def test_an_edit_of_the_file_that_leaves_the_index_behind_is_found(filled, address):
    filled.close()
    content = Path(address).read_bytes()
    place = content.rindex(b"run/b", 0, content.index(b'"result":"b"'))
    Path(address).write_bytes(content[:place] + b"run/c" + content[place + 5 :])
    assert places(filled)


@durable
def test_a_changed_large_value_is_found(filled, address):
    sql(address, "UPDATE ratchet_keyed SET value = ? WHERE value = ?", b"1", f'"{LARGE}"'.encode())
    assert places(filled) == [("run/a", 3)]


@durable
def test_a_chain_that_was_hashed_anew_is_found(filled, address):
    head = genesis("run/b")
    for record in list(filled.records("run/b")):
        head = following(head, record.body.replace(b'"done"', b'"undone"'))
        change = f"{UPDATE} body = ?, hash = ? WHERE chain = 'run/b' AND seq = ?"
        sql(address, change, head.body, head.hash, head.seq)
    assert places(filled) == [("run/b", 6)]


@durable
def test_a_run_cannot_be_passed_off_as_pruned(filled, address):
    head = filled.head("run/b")
    body = f'{{"kind":"pruned","status":"pruned","previous":"{head.hash}","catalog":1}}'
    sql(address, f"{DELETE} chain = 'run/b'")
    sql(address, "INSERT INTO ratchet_records VALUES (?, ?, ?, ?)", *following(head, body.encode()))
    assert places(filled) == [("run/b", 1)]


@durable
def test_heads_kept_elsewhere_expose_the_cut_tail_of_an_open_run(filled, address):
    journal = opened(filled, "open")
    journal.intent("pay", {})
    heads = verify(filled).heads
    assert [head.chain for head in heads] == ["audit", "catalog", "run/open"]
    record_run(filled, "later")
    assert places(filled, against=heads) == []
    sql(address, f"{DELETE} chain = 'run/open' AND seq = 2")
    assert places(filled) == []
    assert places(filled, against=heads) == [("run/open", 2)]


@durable
def test_later_writes_do_not_cover_up_a_cut_tail(filled, address):
    sql(address, f"{DELETE} chain = 'audit' AND seq = 3")
    with pytest.raises(StoreError, match="ratchet verify"):
        audit(filled, "refusal", {})
    assert places(filled) == [("audit", 3)]


def test_an_archived_run_reads_resumes_and_verifies(filled):
    record_run(filled, "long", range(600))
    before = list(filled.records("run/long"))
    assert list(archive_runs(filled, 1)) == []
    assert list(archive_runs(filled, 0)) == ["a", "b", "long"]
    assert list(archive_runs(filled, 0)) == []
    assert list(filled.records("run/long")) == before
    assert list(filled.records("run/long", backwards=True)) == before[::-1]
    record_run(filled, "a", ["more"])
    assert list(archive_runs(filled, 0)) == ["a"]
    assert [step.value for step in read_run(filled, "a").trace.steps] == ["x", LARGE, "z", "more"]
    assert places(filled) == []


@durable
def test_a_changed_archive_is_found(filled, address):
    list(archive_runs(filled, 0))
    sql(address, "UPDATE ratchet_keyed SET value = ? WHERE space = 'archive'", b"x")
    assert "archived records of run/a" in verify(filled).problems[0].text


def test_pruning_keeps_what_may_still_be_needed_and_the_store_verifies(filled, monkeypatch):
    opened(filled, "interrupted").close(ended=False)
    doubted = opened(filled, "doubted")
    doubted.intent("pay", {})
    doubted.close(ended=True)
    list(archive_runs(filled, 0))
    heads, later = verify(filled).heads, time.time() + 86400
    monkeypatch.setattr(time, "time", lambda: later)
    record_run(filled, "recent", [LARGE])
    assert list(prune_runs(filled, 0.5)) == ["a", "b"]
    assert places(filled, against=heads) == []
    assert [run["run_id"] for run in recent_runs(filled)] == ["recent", "doubted", "interrupted"]
    assert read_run(filled, "recent").trace.steps[0].value == LARGE
    with pytest.raises(StoreError, match="pruned"):
        Journal(filled, "a").load()
    assert list(prune_runs(filled, 0)) == ["recent"]
    assert LARGE not in dict(filled.scan("large")).values()


@on_sqlite
def test_verify_needs_no_more_memory_for_a_larger_store(store):
    peaks = []
    for steps in (1500, 6000):
        record_run(store, None, range(steps))
        tracemalloc.start()
        assert places(store) == []
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]


@durable
@pytest.mark.parametrize(
    "change", ["DELETE FROM ratchet_keyed", "UPDATE ratchet_keyed SET value = ?"]
)
@pytest.mark.parametrize(
    ("space", "found"), [("heads", [("catalog", 7), ("audit", 3)]), ("anchors", [("memory/k", 1)])]
)
def test_an_edit_of_a_count_or_an_index_is_found(filled, address, change, space, found):
    values = [b'["memory/k", 3]'] * change.count("?")
    sql(address, f"{change} WHERE space = ?", *values, space)
    assert places(filled) == found


@durable
@pytest.mark.parametrize("chain", ["memory/k", "audit", "catalog"])
def test_a_well_hashed_record_put_at_the_end_is_found(filled, address, chain):
    head = filled.head(chain)
    added = following(head, head.body.replace(b'"content":2', b'"content":7'))
    sql(address, "INSERT INTO ratchet_records VALUES (?, ?, ?, ?)", *added)
    assert places(filled) == [(chain, added.seq)]


@durable
def test_a_changed_record_is_not_handed_to_a_reader(filled, address):
    memory = Memory(lambda: filled)
    anchor, body = memory.head("k"), filled.head("memory/k").body
    changed = body.replace(b'"content":2', b'"content":7')
    sql(address, f"{UPDATE} body = ? WHERE body = ?", changed, body)
    for read, key in [(memory.read, "k"), (memory.history, "k"), (memory.recall, anchor)]:
        with pytest.raises(StoreError, match="record 3 of memory/k"):
            read(key)
    sql(address, f"{UPDATE} body = ? WHERE chain = 'catalog' AND seq = 1", b"{}")
    with pytest.raises(StoreError, match="record 1 of catalog"):
        list(recent_runs(filled))


@on_sqlite
@pytest.mark.parametrize("statement", ["DROP TABLE", "DELETE FROM"])
def test_a_store_without_its_version_is_damaged(filled, address, statement):
    filled.close()
    sql(address, f"{statement} ratchet_schema")
    assert places(filled) == [("", 0)]
