from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data sets, which are read in place."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return folder


@pytest.fixture(autouse=True)
def _no_store_in_the_checkout(monkeypatch, tmp_path_factory, request):
    name = f"{abs(hash(request.node.nodeid)):x}"
    monkeypatch.setenv("RATCHET_STORE", str(tmp_path_factory.getbasetemp() / f"{name}.db"))
