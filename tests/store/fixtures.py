"""Every back end, for the tests of whatever is kept in a store."""

import os
import sqlite3
from contextlib import closing

import pytest

from pytest_ratchet.store import Journal, open_store
from pytest_ratchet.trace import Step
from tests.programs import needed
from tests.store.postgres_server import PostgresServer, find_binaries

_SERVER = pytest.StashKey()
durable = pytest.mark.parametrize("address", ["sqlite", "postgres"], indirect=True)
on_sqlite = pytest.mark.parametrize("address", ["sqlite"], indirect=True)
on_postgres = pytest.mark.parametrize("address", ["postgres"], indirect=True)
forks = pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")


@pytest.fixture
def postgres(pytestconfig):
    """One server for the whole session, however many conftest files import this."""
    if _SERVER not in pytestconfig.stash:
        binaries = needed(find_binaries(), "PostgreSQL")
        server = pytestconfig.stash[_SERVER] = PostgresServer(binaries)
        pytestconfig.add_cleanup(server.close)
    return pytestconfig.stash[_SERVER]


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def address(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("postgres").new_store()
    return ":memory:" if request.param == "memory" else str(tmp_path / "store.db")


@pytest.fixture
def store(address):
    with closing(open_store(address)) as store:
        yield store


def sql(address, statement, *values):
    """Go behind the store's back."""
    if address.startswith("postgresql"):
        import psycopg

        connection, statement = psycopg.connect(address), statement.replace("?", "%s")
    else:
        connection = sqlite3.connect(address)
    with closing(connection):
        cursor = connection.execute(statement, values)
        rows = cursor.fetchall() if cursor.description else cursor.rowcount
        connection.commit()
        return rows


def opened(store, run_id=None, **options):
    journal = Journal(store, run_id)
    journal.load()
    journal.open(**options)
    return journal


def record_run(store, run_id, results=("a", "b", "c"), **options):
    """An ended run of reads. Its records are: opened, a step for each result, finish, closed."""
    journal = opened(store, run_id, **options)
    for number, result in enumerate(results):
        journal.step(Step("look", {"n": number}, result, effect="read"))
    journal.finish("done")
    journal.close(ended=True)


def fork(work):
    """Run *work* in a child, which exits 0 unless it raises. Returns the pid."""
    if pid := os.fork():
        return pid
    try:
        work()
        os._exit(0)
    except BaseException:
        import traceback

        traceback.print_exc()
        os._exit(1)


def exit_code(pid):
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
