import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psycopg
import pytest

from pytest_ratchet.store import Journal, StoreError, audit, open_store, read_run
from pytest_ratchet.store.chain import AUDIT, following
from pytest_ratchet.store.verify import verify
from pytest_ratchet.trace import Step
from tests.store.fixtures import on_postgres, opened, record_run, sql


@on_postgres
def test_a_run_waits_for_a_restart(store, postgres):
    journal = opened(store, "r")
    intent = journal.intent("pay", {})
    postgres.stop()
    (starter := threading.Timer(0.1, postgres.start)).start()
    try:
        journal.step(Step("pay", value="paid"), intent=intent)
    finally:
        starter.join()
    assert [step.value for step in read_run(store, "r").trace.steps] == ["paid"]


@on_postgres
def test_what_a_crashed_server_forgot_is_sent_again(store, postgres, address):
    postgres.stop()
    postgres.start("wal_writer_delay=10s")
    record_run(store, "earlier")
    journal = opened(store, "r")
    intent = journal.intent("pay", {})
    journal.audit("grant", {})
    for number in range(5):
        journal.step(Step("look", value=str(number) * 3000, effect="read"))
    postgres.stop("immediate")
    postgres.start()
    assert store.head(journal.chain).seq >= intent
    journal.close(ended=True)
    assert [step.value[0] for step in read_run(store, "r").trace.steps[1:]] == list("01234")
    assert store.head(AUDIT).seq == 1
    assert verify(store).problems == []


@on_postgres
@pytest.mark.parametrize("arrived", [False, True])
def test_a_commit_whose_answer_is_lost_happens_once(store, monkeypatch, arrived):
    journal, lost = opened(store, "r"), []
    commit, execute = psycopg.Connection.commit, psycopg.Cursor.execute

    def flaky(connection, send):
        if not lost:
            return send()
        lost.pop()
        if arrived:
            send()
        connection.pgconn.finish()
        raise psycopg.OperationalError("server closed the connection unexpectedly")

    def flaky_execute(cursor, statement, *args, **options):
        send = partial(execute, cursor, statement, *args, **options)
        is_idle = cursor.connection.info.transaction_status == psycopg.pq.TransactionStatus.IDLE
        return flaky(cursor.connection, send) if is_idle and "INSERT" in statement else send()

    monkeypatch.setattr(psycopg.Connection, "commit", lambda c: flaky(c, partial(commit, c)))
    monkeypatch.setattr(psycopg.Cursor, "execute", flaky_execute)
    for write in (lambda: journal.intent("pay", {}), lambda: audit(store, "refusal", {})):
        lost.append(True)
        write()
        assert not lost
    assert (len(read_run(store, "r").doubts), store.head(AUDIT).seq) == (1, 1)


@on_postgres
def test_reading_creates_no_tables_and_a_newer_schema_is_refused(store, address):
    assert store.get("s", "k") is None
    assert not store.backend.exists()
    record_run(store, "r")
    store.close()
    sql(address, "UPDATE ratchet_schema SET version = 9")
    with pytest.raises(StoreError, match="schema version 9"):
        opened(store)
    assert sql(address, "SELECT count(*) FROM ratchet_records") == [(8,)]


@pytest.mark.parametrize(
    ("user", "more", "message"),
    [
        ("guest:hunter2", "", "password authentication failed"),
        ("guest", "&password=hunter2", "password authentication failed"),
        ("guest:hunter2", "&port=1", "No such file"),
        ("guest:hunter2%zz", "", "is not of the form"),
        ("guest:a@hunter2", "", "is not of the form"),
        ("guest:hunter2/a", "", "is not of the form"),
        ("guest", "&hunter2", "is not of the form"),
    ],
)
def test_a_failure_says_why_and_never_shows_the_password(postgres, user, more, message):
    with pytest.raises(StoreError, match=message) as caught:
        opened(open_store(postgres.address(user) + more))
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


@on_postgres
def test_a_takeover_sees_the_commit_that_a_dead_worker_had_on_its_way(store, address):
    head = opened(store, "r").head
    last_word = following(head, b'{"kind":"note","text":"late"}')
    with psycopg.connect(address) as dying, ThreadPoolExecutor(1) as pool:
        dying.execute("INSERT INTO ratchet_records VALUES (%s, %s, %s, %s)", last_word)
        loading = pool.submit(Journal(store, "r").load)
        while not (loading.done() or sql(address, "SELECT 1 FROM pg_locks WHERE NOT granted")):
            time.sleep(0.01)
        dying.commit()
        assert loading.result().head == last_word
