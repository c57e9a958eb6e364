"""A kept fuzz case is protected like a lock."""

import json

import pytest

from tests.project import Project

CASES = "shop/__ratchet__/fuzz/share.json"
FUZZED = """
    import pytest
    from pytest_ratchet import tool

    @tool(effect="read")
    def share(people: int) -> int:
        return 100 // people

    @pytest.mark.ratchet
    def test_share(ratchet):
        ratchet.fuzz(share)
"""


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    """The file that the fuzzer itself writes."""
    project = Project(tmp_path_factory.mktemp("fuzzed"))
    project.write("shop/test_share.py", FUZZED)
    project.pytest().expect(1, "ZeroDivisionError")
    return project.files()[CASES].decode()


@pytest.fixture
def repo(repo, kept):
    repo.write("shop/test_share.py", FUZZED.replace("ratchet.fuzz(share)", "pass"))
    repo.write(CASES, kept)
    repo.update()
    repo.land()
    return repo


def test_more_cases_and_another_layout_pass(repo, kept):
    data = json.loads(kept)
    data["cases"][0]["same_as"] = None
    data["cases"].insert(0, {"kind": "invalid", "arguments": "{"})
    repo.write(CASES, "\ufeff" + json.dumps(data))
    repo.gate().expect(0)


@pytest.mark.parametrize("content", [None, '{"cases": []}'])
def test_a_lost_case_needs_a_waiver(repo, content):
    repo.remove(CASES) if content is None else repo.write(CASES, content)
    repo.gate().expect(1, "fuzz:share", "case:")
    repo.ratchet("review").expect(0, "nothing to review")
    repo.mend(reason="The parameter is gone")
    repo.gate().expect(0, "The parameter is gone")


def test_a_damaged_file_is_named(repo):
    repo.write(CASES, "[]")
    repo.gate().expect(1, f"{CASES} is not a file of fuzz cases")


@pytest.mark.parametrize("names", [("shop", "store"), ("shop/test_share.py", "other")])
def test_cases_move_with_their_test(repo, names):
    repo.git("mv", *names)
    repo.ratchet("move", *names).expect(0)
    assert CASES.replace("shop", names[1]) in repo.files()
    repo.gate().expect(0)


def test_retiring_a_deleted_folder_takes_in_its_cases(repo):
    repo.remove("shop")
    repo.ratchet("retire", "shop", "--reason", "Closed").expect(0, "fuzz:share")
    repo.gate().expect(0)
