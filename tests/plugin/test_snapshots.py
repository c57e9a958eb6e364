import pytest

from tests.plugin.shop import FILE, TOOLS

SYRUPY = ("-p", "syrupy")
SOURCE = """
    from syrupy.filters import props
    def test_trace(snapshot):
        with harness.run(input="Refund A1 with password=hunter2hunter2") as run:
            run.call_many([("stock", {"item": "lamp"}), ("stock", {"item": "kettle"})])
            run.call("refund", {"order_id": "A1", "amount": 10})
            run.call("refund", {"order_id": "B2", "amount": 900})
            run.finish("Done")
        assert run.trace == snapshot(exclude=props("receipt"))
        assert {"first": run.trace.steps[:1]} == snapshot
"""


def amber(project):
    return (project.path / "__snapshots__/test_shop.ambr").read_text()


@pytest.mark.parametrize("marker", ["pytestmark = pytest.mark.ratchet\n", ""])
def test_a_trace_is_a_readable_and_steady_snapshot(project, marker):
    project.write(FILE, TOOLS, marker, SOURCE)
    project.pytest(*SYRUPY, "--snapshot-update", "--ratchet-update").expect(0)
    text, files = amber(project), project.files()
    for part in ("'refund': dict({", "'amount': 10,", "'at': '<now>'", "'error': 'tool_internal'"):
        assert part in text
    assert not [word for word in ("hunter2", "hash", "started", "receipt") if word in text]
    project.pytest(*SYRUPY, "--snapshot-update").expect(0)
    assert (amber(project), project.files()) == (text, files)
    project.edit(FILE, '"amount": 10', '"amount": 11')
    project.pytest(*SYRUPY).expect(1, "'amount': 11")


def test_the_markers_masks_apply_and_syrupys_matchers_are_masks(project):
    source = """
        from syrupy.matchers import path_type
        @pytest.mark.ratchet(ignore=[path_type({"receipt": (str,)})])
        def test_trace(snapshot):
            with harness.run() as run:
                run.call("refund", {"order_id": "A1", "amount": 10})
            assert run.trace == snapshot
    """
    project.write(FILE, TOOLS, source)
    project.pytest(*SYRUPY, "--snapshot-update", "--ratchet-update").expect(0)
    assert "'receipt': '<ignored>'" in amber(project)
    project.pytest(*SYRUPY).expect(0, "1 held")


def test_other_data_is_written_as_amber_writes_it(project):
    source = "def test_data(snapshot):\n    assert {'a': [1, (2,)], 3: {4}} == snapshot"
    project.write(FILE, TOOLS, source)
    project.pytest(*SYRUPY, "--snapshot-update", "-p", "no:ratchet").expect(0)
    project.pytest(*SYRUPY).expect(0, "1 snapshot passed")
