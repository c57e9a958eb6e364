import json

WATCH = """
    import json, sys
    def pytest_unconfigure():
        with open("modules.json", "w") as file:
            json.dump(list(sys.modules), file)
"""


def modules(project, *args):
    project.write("conftest.py", WATCH)
    done = project.pytest(*args, subprocess=True).expect(0)
    return done, set(json.loads((project.path / "modules.json").read_text()))


def test_with_no_marker_and_no_baseline_it_imports_next_to_nothing_and_prints_nothing(project):
    project.write("test_plain.py", "def test_plain():\n    pass")
    done, loaded = modules(project, "-q")
    assert "ratchet" not in done
    assert not loaded & {"hypothesis", "orjson", "pydantic", "syrupy"}
    assert {name.removeprefix("pytest_ratchet") for name in loaded if "ratchet" in name} == {
        *("", ".plugin", ".plugin.gate_guard", ".plugin.hooks", ".plugin.options")
    }


def test_locking_values_needs_neither_pydantic_nor_the_runtime(project):
    source = "import pytest\n@pytest.mark.ratchet\ndef test_x(ratchet):\n    ratchet.lock('a', 1)"
    project.write("test_value.py", source)
    project.pytest("--ratchet-update").expect(0)
    _, loaded = modules(project)
    assert not loaded & {"pydantic", "pytest_ratchet.harness", "pytest_ratchet.store"}
