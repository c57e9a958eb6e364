import json

import pytest

from tests.plugin.shop import FILE, locked

NESTED = """
    import pytest
    pytestmark = pytest.mark.ratchet(match="effects", ignore=["**.a"], tags=["shop"])

    @pytest.mark.ratchet(ignore="**.b", tags=["money"], slack=0.5)
    class TestInner:
        @pytest.mark.ratchet(match="exact")
        def test_deep(self):
            pass

    def test_outer():
        pass
"""


def baselines(project):
    found = map(json.loads, project.files().values())
    return {data["id"].rpartition("::")[2]: data for data in found}


def test_the_closest_marker_wins_and_masks_and_tags_add_up(project):
    project.write("pytest.ini", "[pytest]\nratchet_ignore =\n  **.c\nratchet_slack = 3\n")
    locked(project, NESTED)
    deep, outer = baselines(project)["test_deep"], baselines(project)["test_outer"]
    expected = {"match": "exact", "slack": 0.5, "ignore": ["**.a", "**.b", "**.c"]}
    assert (deep["locks"]["settings"]["value"], deep["tags"]) == (expected, ["money", "shop"])
    expected = {"match": "effects", "slack": 3, "ignore": ["**.a", "**.c"]}
    assert (outer["locks"]["settings"]["value"], outer["tags"]) == (expected, ["shop"])


def test_a_loosened_ini_key_is_a_regression(project):
    locked(project, "import pytest\n@pytest.mark.ratchet\ndef test_x():\n    pass")
    (project.path / "pytest.ini").unlink()
    project.write("pyproject.toml", '[tool.pytest]\nratchet_match = "effects"\nratchet_slack = 1\n')
    project.pytest("--ratchet-update").expect(1, 'loosened: match "exact" -> "effects"')


@pytest.mark.parametrize("selection", [["--ratchet-tag", "money"], ["-k", "money"]])
def test_tests_are_selected_by_tag(project, selection):
    locked(project, NESTED)
    project.write("test_plain.py", "def test_plain():\n    assert False")
    assert project.pytest(*selection).expect(0).counts == {"passed": 1, "deselected": 2}


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ('"effects"', "only keyword options"),
        ('mach="effects"', "Did you mean match?"),
        ('match="loose"', 'match is "exact" or "effects"'),
        ("trials=0", "trials is a whole number"),
        ("ignore=[3]", "ignore is a list of globs"),
    ],
)
def test_a_faulty_marker_fails_its_own_test_alone(project, options, text):
    source = f"""
        import pytest
        @pytest.mark.ratchet({options})
        def test_bad():
            pass
        @pytest.mark.ratchet
        def test_good():
            pass
    """
    project.write(FILE, source)
    failed = project.pytest("--ratchet-update").expect(1, text)
    assert "pytest_ratchet/" not in failed
    assert list(baselines(project)) == ["test_good"]


@pytest.mark.parametrize("line", ["ratchet_match = loose", "ratchet_trials = many"])
def test_a_faulty_ini_key_is_named(project, line):
    project.write("pytest.ini", f"[pytest]\n{line}\n")
    project.write(FILE, NESTED)
    project.pytest().expect(1, f"the ini key {line.split()[0]} is wrong")


def test_a_marker_that_a_conftest_adds_counts(project):
    hook = """
        import pytest
        @pytest.hookimpl(trylast=True)
        def pytest_collection_modifyitems(items):
            items[0].add_marker("ratchet")
    """
    project.write("conftest.py", hook)
    project.write(FILE, "def test_x():\n    pass")
    project.pytest("--strict-markers").expect(1, "1 new")
