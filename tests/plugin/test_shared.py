import pytest

from tests.plugin.shop import FILE, TOOLS, XDIST, locked, printed_command

TESTS = """
    @pytest.mark.ratchet
    @pytest.mark.parametrize("order", ["A1", "B2", "C3"])
    def test_policy(order):
        with harness.run() as run:
            run.call("check_policy", {"order_id": order})

    @pytest.mark.ratchet
    def test_value(ratchet):
        ratchet.lock("colour", "red")
"""
HOOKS = """
    from pytest_ratchet.harness import hook
    @hook("before_execute", priority=1)
    def audit(call):
        pass
    @hook("before_execute", priority=2)
    def limit(call):
        pass
    harness.hooks.add(audit, limit)
"""


def changed(project, before):
    return sorted(name for name, data in project.files().items() if before.get(name) != data)


def test_one_timeout_is_one_failure_one_changed_file_and_one_waiver(project):
    before = locked(project, TOOLS, TESTS)
    project.edit(FILE, "timeout=30", "timeout=10")
    failed = project.pytest("--junitxml=junit.xml").expect(1, "timeout 30 -> 10", "1 regressed")
    assert failed.counts == {"failed": 1, "passed": 4}
    assert 'failures="1"' in (project.path / "junit.xml").read_text()
    project.pytest("-k", "B2").expect(1, "timeout 30 -> 10")
    project.pytest("--ratchet-update").expect(1, "timeout 30 -> 10")
    assert project.files() == before

    project.edit(FILE, '"red"', '"blue"')
    project.edit(FILE, '"C3"]', '"C3", "new"]')
    project.type(printed_command(failed)).expect(1, "gave up: check_policy")
    contract, waiver = changed(project, before)
    assert "shared/tool.check_policy" in contract and "/waivers/" in waiver
    assert project.pytest().expect(1, "blue").counts == {"failed": 2, "passed": 3}


@pytest.mark.parametrize(
    ("old", "new", "text"),
    [
        ("timeout=30", "timeout=30, retries=0", "retries"),
        ("priority=1", "priority=3", "hook"),
        ("add(audit, limit)", "add(audit)", "limit"),
        ("@tool\ndef book", "@tool(idempotent=True)\ndef book", "idempotent"),
    ],
)
def test_a_loss_fails_although_no_step_shows_it(project, old, new, text):
    before = locked(project, TOOLS, HOOKS, TESTS)
    project.edit(FILE, old, new)
    assert project.pytest().expect(1, text).counts == {"failed": 1, "passed": 4}
    project.pytest("--ratchet-update").expect(1, text)
    assert project.files() == before
    project.pytest("--ratchet-accept", "meant").expect(0)
    project.pytest().expect(0)


def test_a_longer_timeout_passes_and_update_locks_it(project):
    before = locked(project, TOOLS, TESTS)
    project.edit(FILE, "timeout=30", "timeout=60")
    project.pytest().expect(0, "1 improved")
    project.pytest("--ratchet-update").expect(0)
    assert len(changed(project, before)) == 1
    project.edit(FILE, "timeout=60", "timeout=30")
    project.pytest().expect(1, "timeout 60 -> 30")


def test_a_new_test_is_one_failure_however_many_tools_it_has(project):
    project.write(FILE, TOOLS, TESTS)
    assert project.pytest("-k", "A1").expect(1).counts == {"failed": 1, "deselected": 3}


def test_a_damaged_shared_baseline_fails_by_name(project):
    name = next(name for name in locked(project, TOOLS, TESTS) if "tool.refund" in name)
    project.write(name, "{")
    project.pytest("--ratchet-update").expect(1, name, "is not JSON")
    assert project.files()[name] == b"{"


def test_xdist_writes_the_same_bytes_and_gives_the_same_verdicts(project, tmp_path_factory):
    alone = type(project)(tmp_path_factory.mktemp("alone"))
    project.write(FILE, TOOLS, HOOKS, TESTS)
    project.pytest(*XDIST, "--dist=loadgroup", "--ratchet-update", subprocess=True).expect(0)
    assert project.files() == locked(alone, TOOLS, HOOKS, TESTS)

    for each in (project, alone):
        each.edit(FILE, "timeout=30", "timeout=10")
    failed = project.pytest(*XDIST, subprocess=True).expect(1, "ratchet: 1 regressed, 4 held")
    assert failed.counts == {"failed": 1, "passed": 4}

    for each in (project, alone):
        each.edit(FILE, '"red"', '"blue"')
    project.pytest(*XDIST, "--ratchet-accept", "why", subprocess=True).expect(0, "gave up: colour")
    alone.pytest("--ratchet-accept", "why").expect(0)
    assert project.files() == alone.files()
