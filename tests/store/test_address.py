import sys

import pytest

from pytest_ratchet.store import StoreAt, StoreError, open_store
from pytest_ratchet.trace import capture
from tests.store.fixtures import record_run


def test_no_address_means_the_variable_and_then_the_default(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RATCHET_STORE", "named.db")
    assert StoreAt()().name == str(tmp_path / "named.db")
    monkeypatch.setenv("RATCHET_STORE", "")
    assert StoreAt()().name == str(tmp_path / ".ratchet" / "store.db")


def test_one_file_is_one_store_and_each_memory_is_its_own(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path)
    assert open_store(tmp_path / "a.db") is open_store(f"{tmp_path}/link/a.db")
    at = StoreAt(":memory:")
    assert at() is at()
    assert at() is not StoreAt(":memory:")()


@pytest.mark.parametrize(
    "address", ["", 3, "mysql://me:hunter2@db/x", "sqlite:///x", "dbname=x password=hunter2"]
)
def test_what_is_not_an_address_is_refused_and_not_quoted(address):
    with pytest.raises(StoreError, match="the path of a SQLite file") as caught:
        StoreAt(address)
    assert "hunter2" not in str(caught.value)


def test_a_missing_driver_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "pytest_ratchet.store.postgres", raising=False)
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(StoreError, match=r"pytest-agent-ratchet\[postgres\]"):
        open_store("postgresql:///never-connected")


def test_in_a_marked_test_each_address_is_a_throwaway_of_that_test(tmp_path, monkeypatch):
    path = tmp_path / "real.db"
    built_at_import = StoreAt(path)
    real = built_at_import()
    monkeypatch.setattr(capture, "current", capture.Capture())
    record_run(throwaway := built_at_import(), "r")
    assert StoreAt(str(path))() is throwaway
    assert StoreAt(tmp_path / "other.db")() is not throwaway
    assert not path.exists()
    monkeypatch.setattr(capture, "current", capture.Capture())
    assert built_at_import() not in (real, throwaway)
    monkeypatch.setattr(capture, "current", capture.Capture(real_store=True))
    assert built_at_import() is real
