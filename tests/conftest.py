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


@pytest.fixture(autouse=True)
def _the_same_output_in_ci(monkeypatch):
    """With one of these set, an inner pytest prints each failure a second time in its summary."""
    for name in ("CI", "BUILD_NUMBER"):
        monkeypatch.delenv(name, raising=False)
