"""Tool contracts are gated like any other lock."""

import pytest

TOOLS = """
    from pytest_ratchet import Harness, tool

    @tool(timeout=30)
    def pay(amount: int) -> int:
        return amount

    @tool(effect="read", timeout=5)
    def spare() -> int:
        return 1

    harness = Harness([pay, spare])
"""
PAYS = """
    import pytest
    from tools import harness

    @pytest.mark.ratchet
    def test_pay():
        with harness.run() as run:
            run.call("pay", {"amount": 1})
"""


@pytest.fixture
def repo(repo):
    repo.write("tools.py", TOOLS)
    repo.write("shop/test_pay.py", PAYS)
    repo.write("shop/test_pay_again.py", PAYS)
    repo.update()
    repo.land()
    return repo


def test_one_accepted_timeout_is_one_waiver(repo):
    repo.gate().expect(0)
    repo.edit("tools.py", "timeout=30", "timeout=10")
    repo.accept()
    repo.gate().expect(0, "Limit raised", "30")
    assert len(repo.waivers()) == 1


def test_a_contract_deleted_and_made_again(repo):
    repo.edit("tools.py", "timeout=30", "timeout=10")
    repo.remove("shop/__ratchet__")
    repo.update()
    repo.gate().expect(1, "tool:pay", "timeout 30 -> 10", "1 finding,")
    repo.mend()
    assert len(repo.waivers()) == 1


def test_a_tightened_contract_made_again_under_another_id_has_lost_nothing(repo):
    repo.edit("tools.py", "timeout=30", "timeout=60")
    repo.update()
    repo.land()
    repo.remove("shop/__ratchet__")
    repo.update()
    repo.gate().expect(0)


def test_a_tool_that_no_test_has_any_more(repo):
    repo.edit("tools.py", "[pay, spare]", "[pay]")
    repo.pytest("shop/test_pay.py").expect(0)
    repo.pytest().expect(1, "tool:spare")
    repo.follow(repo.gate().expect(1, "tool:spare", "no test uses it"), "ratchet retire").expect(0)
    repo.gate().expect(0, "tool:spare")


def test_tools_are_not_missed_when_their_tests_may_skip(repo):
    for name in "shop/test_pay.py", "shop/test_pay_again.py":
        repo.edit(name, "mark.ratchet", 'mark.skip\n@pytest.mark.ratchet(may_skip="Offline")')
    repo.mend()
    assert len(repo.waivers()) == 2


def test_review_accepts_a_contract(repo):
    repo.edit("tools.py", "timeout=30", "timeout=10")
    repo.pytest().expect(1)
    repo.ratchet("review", stdin="a\nFail faster\n").expect(0, "[1/1]", "timeout 30 -> 10")
    repo.gate().expect(0, "Fail faster")


@pytest.mark.parametrize("others", ["", "with __import__('tools').harness.run(): pass"])
def test_retiring_the_only_callers_of_a_tool_is_one_command(repo, others):
    repo.edit("tools.py", "[pay, spare]", "[pay]")
    test = f"import pytest\n@pytest.mark.ratchet\ndef test_stays():\n    pass\n    {others}"
    repo.write("shop/test_stays.py", test)
    repo.mend()
    repo.land()
    files = ["shop/test_pay.py", "shop/test_pay_again.py"]
    repo.git("rm", *files)
    repo.ratchet("retire", *files, "--reason", "Closed").expect(0)
    repo.gate().expect(0)
    repo.land()
    repo.gate().expect(0)
    repo.pytest().expect(0)
    repo.mend()
    assert bool(others) == any("shared/tool.pay" in name for name in repo.files())


def test_retiring_the_last_tests_takes_their_contracts(repo):
    repo.ratchet("retire", "shop/test_pay.py", "--reason", "Doubled").expect(0)
    repo.remove("shop/test_pay.py")
    assert "tool:" not in repo.gate().expect(0)
    repo.ratchet("retire", "shop/test_pay_again.py", "--reason", "Closed").expect(0)
    repo.remove("shop/test_pay_again.py")
    repo.gate().expect(0, "tool:pay")


@pytest.mark.parametrize("names", [["test_pay.py"], ["test_pay.py", "test_pay_again.py"]])
def test_contracts_move_with_their_tests(repo, names):
    for name in names:
        repo.git("mv", f"shop/{name}", "other")
        repo.ratchet("move", f"shop/{name}", "other").expect(0)
    repo.gate().expect(0)
    assert not repo.waivers()
    repo.edit("tools.py", "timeout=30", "timeout=10")
    repo.accept()
    repo.gate().expect(0, "Limit raised")


def test_a_move_does_not_launder_a_contract(repo):
    repo.git("mv", "shop/test_pay.py", "other")
    repo.ratchet("move", "shop/test_pay.py", "other").expect(0)
    repo.write("hasty.py", TOOLS.replace("timeout=30", "timeout=10"))
    repo.edit("other/test_pay.py", "from tools", "from hasty")
    repo.remove("other/__ratchet__/shared")
    repo.update()
    repo.gate().expect(1, "other/shared/tool:pay", "timeout 30 -> 10")
    repo.mend()


def test_contracts_move_with_their_folder(repo):
    repo.git("mv", "shop", "store")
    repo.ratchet("move", "shop", "store").expect(0)
    repo.gate().expect(0)


def test_a_renamed_folder_is_told_only_to_move(repo):
    repo.git("mv", "shop", "store")
    assert "--ratchet-accept" not in repo.gate().expect(1, "ratchet move shop store")


def test_a_suggested_move_hides_no_other_loss(repo):
    repo.edit("tests/test_refund.py", "def test_refund", "def test_repay")
    repo.remove("tests/__ratchet__/test_refund.test_refund.json")
    repo.edit("tools.py", "[pay, spare]", "[pay]")
    next(repo.path.glob("shop/__ratchet__/shared/tool.spare.*")).unlink()
    repo.gate().expect(1, "ratchet move", "tool:spare")


def test_a_suggested_move_hides_no_weaker_contract_in_its_folder(repo):
    repo.edit("tools.py", "timeout=30", "timeout=10")
    repo.edit("shop/test_pay.py", "def test_pay", "def test_repay")
    repo.remove("shop/__ratchet__")
    repo.update()
    repo.gate().expect(1, "ratchet move", "timeout 30 -> 10")


def test_a_tool_is_missed_although_another_folder_has_it(repo):
    repo.write("other/test_pay_too.py", PAYS)
    repo.update()
    repo.land()
    own = "from tools import Harness, pay\nharness = Harness([pay])"
    repo.edit("other/test_pay_too.py", "from tools import harness", own)
    repo.gate().expect(1, "other/shared/tool:spare")


def test_a_full_accept_gives_up_a_tool_that_is_gone(repo):
    repo.edit("tools.py", "[pay, spare]", "[pay]")
    repo.accept("-k", "pay")
    repo.pytest("--ratchet-accept", "No", "--ratchet-lock", "steps").expect(1, "tool:spare")
    assert not repo.waivers()
    assert "tool:spare" in repo.accept(reason="Withdrawn")
    repo.gate().expect(0, "Withdrawn")


def test_an_accept_leaves_the_tools_of_a_test_that_may_be_renamed(repo):
    repo.git("mv", "shop/test_pay.py", "shop/test_pay_again.py", "other")
    repo.pytest("--ratchet-accept", "No").expect(1, "ratchet move")
    assert not repo.waivers()


def test_a_retired_tests_uncalled_tools_need_no_second_command(repo):
    repo.write("shop/test_stays.py", "import pytest\n@pytest.mark.ratchet\ndef test_stays(): pass")
    repo.update()
    repo.land()
    files = ["shop/test_pay.py", "shop/test_pay_again.py"]
    repo.git("rm", *files)
    repo.ratchet("retire", *files, "--reason", "Closed").expect(0)
    repo.gate().expect(0)


def test_a_retired_test_does_not_excuse_a_tool_that_the_others_lose(repo):
    repo.git("rm", "shop/test_pay.py")
    repo.ratchet("retire", "shop/test_pay.py", "--reason", "Doubled").expect(0)
    repo.land()
    repo.edit("tools.py", "[pay, spare]", "[pay]")
    repo.gate().expect(1, "tool:spare")


@pytest.mark.parametrize("amount", ["1", "2"])
def test_review_accepts_one_tests_weaker_contract(repo, amount):
    repo.write("hasty.py", TOOLS.replace("timeout=30", "timeout=10"))
    repo.write("shop/test_pay.py", PAYS.replace("from tools", "from hasty").replace("1", amount))
    repo.pytest().expect(1)
    repo.ratchet("review", stdin="a\nFail faster\n").expect(0, "[1/1]", "timeout 30 -> 10")
    repo.gate().expect(0, "Fail faster")
