from pytest_ratchet.constraints import Requires
from tests.constraints.helpers import Shop, was_blocked
from tests.store.fixtures import address, durable, exit_code, fork, forks, postgres  # noqa: F401


@forks
@durable
def test_processes_that_learn_at_once_lose_no_hit(address):  # noqa: F811
    def work():
        shop = Shop(store=address)
        for _ in range(10):
            shop.serve("refund")

    teacher = Shop(store=address)
    for _ in range(20):
        teacher.serve("check", "refund")
    teacher.harness.close()
    assert [exit_code(pid) for pid in [fork(work) for _ in range(4)]] == [0] * 4

    shop = Shop(store=address)
    assert [(c.id, c.evidence.hits) for c in shop.hard] == [(Requires("refund", "check").id, 40)]
    assert was_blocked(shop.serve("refund"))
    assert shop.serve("check", "refund").ok
    shop.harness.close()
