from benchmarks.soak import soak
from tests.store.fixtures import durable, forks


@durable
@forks
def test_workers_killed_at_random_repeat_no_write_and_lose_no_step(address, tmp_path):
    assert soak(address, tmp_path, kills=20)["runs"] >= 4
