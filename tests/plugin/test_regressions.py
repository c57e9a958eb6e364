import pytest

from tests.plugin.shop import FILE, TEST, TOOLS, locked, printed_command

CHECK_A1 = '        run.call("check_policy", {"order_id": "A1"})\n'
CHECK_B2 = '        run.call("check_policy", {"order_id": "B2"})\n'
FIRST = '        first = run.call("refund", {"order_id": "A1", "amount": 10})\n'
MARKER = "@pytest.mark.ratchet()"

IN_BOTH_MODES = {
    "dropped read": (CHECK_A1, "", "check_policy no longer runs before refund"),
    "dropped second read": (CHECK_B2, "", "check_policy"),
    "amount": ('"amount": 10', '"amount": 400', "refund: amount 10 -> 400"),
    "date": ("2024-05-20", "2024-05-21", 'book: date "2024-05-20" -> "2024-05-21"'),
    "uuid": ("6f1d1f0e", "7a2e2a1f", "book: customer"),
    "doubled write": (FIRST, FIRST * 2, "refund"),
    "read after its write": (CHECK_A1 + FIRST, FIRST + CHECK_A1, "check_policy"),
    "lost refusal": ("amount > 500", "amount > 5000", "refund"),
    "reclassified read": ('effect="read", timeout', 'effect="write", timeout', "check_policy"),
}
IN_EXACT_MODE = {
    "result": ('"days": 30', '"days": 14', "days 30 -> 14"),
    "result beside volatile ones": ('"fee": 1', '"fee": 2', "fee 1 -> 2"),
    "output": ("Both are refunded.", "Neither is.", "Neither is."),
    "wrong receipt": ("first.value", "second.value", "book: receipt"),
    "reclassified write": ("@tool\ndef book", '@tool(effect="read")\ndef book', "book"),
    "match": (MARKER, '@pytest.mark.ratchet(match="effects")', "loosened"),
    "mask": (MARKER, '@pytest.mark.ratchet(ignore=["**.amount"])', "loosened"),
    "slack": (MARKER, "@pytest.mark.ratchet(slack=2)", "loosened"),
    "pending": (MARKER, "@pytest.mark.ratchet(pending=True)", "loosened"),
    "may_skip": (MARKER, '@pytest.mark.ratchet(may_skip="windows")', "loosened"),
}
HARMLESS = {
    "key order": ('{"order_id": "A1", "amount": 10}', '{"amount": 10.0, "order_id": "A1"}'),
    "parallel order": (
        '"kettle"}), ("stock", {"item": "lamp"',
        '"lamp"}), ("stock", {"item": "kettle"',
    ),
    "docstring": ("Whether the order may be refunded.", "Check the policy."),
    "tags": (MARKER, '@pytest.mark.ratchet(tags=["money"])'),
}
ADDITIONS = {
    "optional parameter": ("def stock(item: str)", "def stock(item: str, shop: int = 1)"),
    "test": (MARKER, f"{MARKER}\ndef test_more():\n    pass\n\n{MARKER}"),
    "run": (
        'run.finish("Both are refunded.")\n',
        'run.finish("Both are refunded.")\n    with harness.run() as run:\n' + CHECK_A1,
    ),
}


def fails_for_good(project, before, text):
    project.pytest().expect(1, text)
    project.pytest("--ratchet-update").expect(1, text)
    assert project.files() == before


@pytest.mark.parametrize("case", {**IN_BOTH_MODES, **IN_EXACT_MODE})
def test_a_regression_fails_and_update_refuses_it(project, case):
    old, new, text = {**IN_BOTH_MODES, **IN_EXACT_MODE}[case]
    before = locked(project)
    project.edit(FILE, old, new)
    fails_for_good(project, before, text)


@pytest.mark.parametrize("case", IN_BOTH_MODES)
def test_matching_effects_catches_it_too(project, case):
    old, new, text = IN_BOTH_MODES[case]
    marker = '@pytest.mark.ratchet(match="effects", ignore=["**.receipt"])'
    before = locked(project, TOOLS, TEST.replace(MARKER, marker))
    project.pytest().expect(0)
    project.edit(FILE, old, new)
    fails_for_good(project, before, text)


@pytest.mark.parametrize("case", HARMLESS)
def test_a_harmless_change_passes_with_a_new_time_and_receipt(project, case):
    locked(project)
    project.edit(FILE, *HARMLESS[case])
    project.pytest().expect(0, "ratchet: 1 held")


@pytest.mark.parametrize("case", ADDITIONS)
def test_an_addition_needs_only_an_update(project, case):
    before = locked(project)
    project.edit(FILE, *ADDITIONS[case])
    assert "--ratchet-accept" not in project.pytest()
    assert project.files() == before
    project.pytest("--ratchet-update").expect(0)
    after = project.files()
    assert after != before
    assert not [name for name in after if "waivers" in name]
    project.pytest().expect(0, " held")


def test_a_failure_leads_with_the_change_and_ends_with_a_command_that_works(project):
    locked(project, name="sub dir/test_shop.py")
    project.write("other/keep.txt", "")
    project.edit("sub dir/test_shop.py", '"amount": 10', '"amount": 400')
    failed = project.pytest("../sub dir", cwd="other").expect(1)
    lines = failed.text.split("_ test_refund _")[1].split("\n==")[0].splitlines()[1:]
    assert lines[0] == "refund: amount 10 -> 400"
    command = "pytest '../sub dir/test_shop.py::test_refund' --ratchet-accept \"why\""
    assert lines[-1].strip() == printed_command(failed) == command
    assert "Traceback" not in failed and "pytest_ratchet/" not in failed
    project.type(command, cwd="other").expect(0, "gave up: refund: amount 10 -> 400")
    project.pytest().expect(0)


def test_a_value_that_looks_volatile_ends_with_the_mask_to_add(project):
    source = """
        import pytest, uuid
        @pytest.mark.ratchet()
        def test_id(ratchet):
            ratchet.lock("reply", {"request_id": str(uuid.uuid4()), "total": 3})
    """
    project.write(FILE, source)
    project.pytest("--ratchet-update", "--ratchet-once").expect(0)
    failed = project.pytest().expect(1)
    mask = failed.text.split("_ test_id _")[1].split("\n==")[0].splitlines()[-1].strip()
    assert mask == 'ignore=["**.request_id"]'
    project.edit(FILE, "ratchet()", f"ratchet({mask})")
    project.type(printed_command(failed)).expect(0)
    project.pytest().expect(0)


def test_an_improvement_passes_and_update_makes_it_the_floor(project):
    source = """
        import pytest
        @pytest.mark.ratchet
        def test_score(ratchet):
            ratchet.metric("accuracy", 0.8)
    """
    before = locked(project, source)
    project.edit(FILE, "0.8", "0.9")
    project.pytest().expect(0, "Improved; tighten with `pytest --ratchet-update`")
    assert project.files() == before
    project.pytest("--ratchet-update").expect(0)
    project.edit(FILE, "0.9", "0.85")
    project.pytest().expect(1, "accuracy")
