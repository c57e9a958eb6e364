import shutil

import pytest

from tests.gate.repo import Repo


@pytest.fixture(scope="session")
def locked_repository(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("locked")).start().furnish()
    repo.commit("Lock the agent")
    repo.branch()
    return repo.path


@pytest.fixture
def repo(locked_repository, tmp_path):
    """Four locked tests on ``main``, and a branch ``topic`` from there."""
    return Repo(shutil.copytree(locked_repository, tmp_path / "repo"))
