"""The gate's corner cases, on files in memory and without git or a test run."""

import pytest

from pytest_ratchet.baseline import files, waivers
from pytest_ratchet.baseline.gate.attendance import Attendance
from pytest_ratchet.baseline.gate.audit import WaiverFile, audit, covering
from pytest_ratchet.baseline.gate.comparison import compare_trees
from pytest_ratchet.baseline.gate.lineage import Lineage
from pytest_ratchet.baseline.gate.names import Name, Placed
from pytest_ratchet.baseline.gate.tree import Tree
from pytest_ratchet.baseline.model import Baseline, Lock
from pytest_ratchet.errors import RatchetError

A, B, C = (f"test_x.py::test_{letter}" for letter in "abc")
PAY, PAY_2, PAY_3 = (f"shared/tool:pay@0000000{n}" for n in (1, 2, 3))


def placed(id, *formerly, folder="/p", uses=None, **values):
    locks = {f"value:{name}": Lock.of(value) for name, value in (values or {"n": 1}).items()}
    if uses is not None:
        locks["uses"] = Lock.of(uses)
    return Placed(folder, Baseline(id, locks, formerly=formerly))


def tree_of(*baselines, others=()):
    contents = {each.name.path: files.dump(each.baseline) for each in baselines} | dict(others)
    return Tree(contents, lambda paths: {path: contents[path] for path in paths})


def unwaived(base, branch, *added):
    losses = compare_trees(tree_of(*base), tree_of(*branch), added).losses
    return {loss.old.name: [c.lock for c in loss.unwaived] for loss in losses if loss.unwaived}


@pytest.fixture
def waiver(tmp_path):
    def make(old, new, reason="Why", **options):
        path, made = waivers.waive(tmp_path, old.baseline, new and new.baseline, reason, **options)
        return WaiverFile(f"{old.home.as_posix()}/waivers/{path.name}", made)

    return make


def metric(value):
    return None if value is None else Lock.of({"value": value, "better": "higher"})


def step(waiver, *values):
    sides = ({"metric:m": metric(value)} if value is not None else {} for value in values)
    return waiver(*(Placed("/p", Baseline(A, locks)) for locks in sides))


@pytest.mark.parametrize(
    ("steps", "end", "used"),
    [
        ([(5, 3)], 3, 1),
        ([(6, 3)], 4, 1),
        ([(5, 3)], 2, 0),
        ([(4, 3)], 3, 0),
        ([(5, 3)], None, 0),
        ([(4, 2), (5, 3)], 2, 2),
        ([(5, 4), (3, 2)], 2, 0),
        ([(5, None)], None, 1),
        ([(5, None)], 1, 1),
        ([(5, 3)], 5, 1),
    ],
)
def test_waivers_lead_from_the_old_lock_to_the_new(waiver, steps, end, used):
    added = [step(waiver, *each) for each in steps]
    assert len(covering("metric:m", metric(5), metric(end), added)) == used


def test_two_waivers_of_one_change_are_two_files(waiver):
    first, second = (waiver(placed(A), None) for _ in range(2))
    assert first.path != second.path
    assert first.path.endswith(f"/{first.waiver.date}-test_a-{first.waiver.seal}.json")
    assert "-shared-tool-pay-" in waiver(placed(PAY), None).path


def test_a_waiver_never_takes_a_spent_seal(tmp_path):
    path, first = waivers.waive(tmp_path, placed(A).baseline, None, "Why")
    path.unlink()
    assert waivers.waive(tmp_path, placed(A).baseline, None, "Why", spent=[first.seal])[0] != path


def test_a_seal_depends_on_the_folder_but_not_on_the_checkout(tmp_path):
    def seal(checkout, folder):
        (tmp_path / checkout / ".git").mkdir(parents=True, exist_ok=True)
        return waivers.waive(tmp_path / checkout / folder, placed(A).baseline, None, "Why")[1].seal

    assert seal("mine", "a") == seal("yours", "a") != seal("mine", "b")


def test_a_waiver_takes_only_the_locks_named(tmp_path, waiver):
    old = placed(A, n=1, m=1)
    assert list(waiver(old, placed(A, n=2, m=2), only=["value:m"]).waiver.locks) == ["value:m"]
    assert waivers.waive(tmp_path, old.baseline, old.baseline, "Why") is None


@pytest.mark.parametrize("id", [A, PAY])
def test_all_waivers_of_a_folder_are_in_one_place(tmp_path, id):
    old, new = placed(id).baseline, placed(id, n=2).baseline
    path, _ = waivers.relock(tmp_path / files.file_name(id), old, new, "Why")
    assert path.parent == tmp_path / "waivers"


@pytest.mark.parametrize("reason", ["", " ", "\u200b", "\x00\n"])
def test_a_reason_has_something_to_read(reason):
    with pytest.raises(RatchetError, match="needs a reason"):
        waivers.check_reason(reason)


def test_a_waiver_in_a_later_format_says_so():
    with pytest.raises(RatchetError, match="newer release"):
        waivers.parse(b'{"format": 2}')
    with pytest.raises(RatchetError, match="is not a waiver"):
        waivers.parse(b'{"format": 1}')


def test_one_new_waiver_in_two_folders_counts_once(waiver):
    path, made = waiver(placed(A), None)
    copies = dict.fromkeys([path, path.replace("/p/", "/q/")], made.model_dump_json().encode())
    audited = audit(tree_of(), tree_of(others=copies), set)
    assert (len(audited.added), len(audited.rejected)) == (1, 1)


def test_an_edited_waiver_is_not_made_good_by_a_copy():
    here, there = (f"/{folder}/__ratchet__/waivers/w.json" for folder in "pq")
    base = tree_of(others={here: b"old"})
    assert not audit(base, tree_of(others={there: b"old"}), set).disturbed
    edited = tree_of(others={here: b"new", there: b"old"})
    assert audit(base, edited, set).disturbed == {here: ("edited", b"old")}
    assert audit(base, tree_of(others={there: b"new"}), set).disturbed == {
        there: ("edited", b"old")
    }


def test_a_name_that_was_used_twice_leads_to_the_right_origin():
    lineage = Lineage([placed(A), placed(B, A)], [])
    assert lineage.origin(placed(C, A, B).trail) == Name("/p", B)
    assert lineage.origin(placed(B, C, A).trail) == Name("/p", A)
    assert lineage.origin(placed(C).trail) is None


def test_of_two_that_claim_one_test_the_better_counts_and_then_the_one_that_stayed():
    assert not unwaived([placed(B)], [placed(A, B, n=2), placed(C, B)])
    branch = tree_of(placed(A, B), placed(B, n=1, m=1))
    (loss,) = compare_trees(tree_of(placed(B)), branch, []).losses
    assert loss.new.name.id == B


def test_a_waiver_follows_its_test_into_a_renamed_folder(waiver):
    new = placed(A, f"../p/{A}", folder="/q", n=2)
    path, made = waiver(placed(A), placed(A, n=2))
    assert not unwaived([placed(A)], [new], WaiverFile(path.replace("/p/", "/q/"), made))


def test_a_waiver_covers_one_test_although_two_folders_have_its_name(waiver):
    base = [placed(A), placed(A, folder="/q")]
    branch = [placed(B, f"../p/{A}", folder="/q", n=2), placed(A, folder="/q", n=2)]
    assert list(unwaived(base, branch, waiver(base[1], branch[1]))) == [Name("/p", A)]


def test_a_shared_baseline_keeps_its_locks_under_a_new_id(waiver):
    base = [placed(A, uses=[PAY]), placed(PAY)]
    assert not unwaived(base, [placed(A, uses=[PAY_2]), placed(PAY_2)])
    assert unwaived(base, [placed(A, uses=[]), placed(PAY_2)]) == {Name("/p", A): ["uses"]}
    assert unwaived(base[1:], [placed(PAY_2, n=2)]) == {Name("/p", PAY_2): ["value:n"]}
    assert not unwaived(base[1:], [placed(PAY_2, n=2)], waiver(placed(PAY), None))
    assert Name("/p", PAY) in unwaived(base[1:], [placed(PAY_2), placed(PAY_3)])
    assert Name("/p", PAY) in unwaived(base[1:], [placed(PAY_2, folder="/q")])


def fates(attendance, *baselines):
    absences, _ = attendance.absences(tree_of(*baselines))
    return {each.placed.baseline.id: (each.fate, each.excused) for each in absences}


def test_may_skip_excuses_nothing_but_a_skip():
    test = Placed("/p", Baseline(A, {"settings": Lock.of({"may_skip": "Offline"})}))
    for fate in "skipped", "deselected", "xfailed":
        assert fates(Attendance({test.name.path: fate}), test) == {A: (fate, fate == "skipped")}


def test_a_test_takes_the_fate_of_the_nearest_collector(tmp_path):
    (tmp_path / "test_x.py").touch()
    folder, id = tmp_path.as_posix(), "test_x.py::TestA::test_a"
    attendance = Attendance()
    for holder, fate in ("", "broken"), ("/test_x.py", "gone"), ("/test_x.py::TestA", "skipped"):
        attendance.note({}, {folder + holder: fate})
        assert fates(attendance, placed(id, folder=folder)) == {id: (fate, False)}


@pytest.mark.parametrize("seen", [("passed", "failed"), ("failed", "passed")])
def test_the_order_of_shards_plays_no_part(seen):
    attendance = Attendance()
    for fate in seen:
        attendance.note({"test": fate}, {})
    assert attendance.fates == {"test": "failed"}


def test_a_shared_baseline_is_unused_only_if_all_its_folders_tests_passed():
    test, path = placed(A), placed(A).name.path
    assert fates(Attendance({path: "passed"}), test, placed(PAY)) == {PAY: ("unused", False)}
    assert not fates(Attendance({path: "failed"}), test, placed(PAY))
    assert not fates(Attendance({path: "passed"}), test, Placed("/p", Baseline(PAY, {})))
    assert not fates(
        Attendance({path: "passed", placed(PAY).name.path: "failed"}), test, placed(PAY)
    )


@pytest.mark.parametrize(
    ("formerly", "copy", "unused"),
    [
        ([f"../p/{A}"], placed(PAY, folder="/q"), False),
        ([], placed(PAY, folder="/q"), True),
        ([f"../p/{A}"], placed(PAY, folder="/q", n=2), True),
    ],
)
def test_only_a_move_excuses_what_another_folder_checks(formerly, copy, unused):
    there = [placed(A, *formerly, folder="/q"), copy]
    paths = [each.name.path for each in [*there, placed(PAY, folder="/ignored")]]
    assert bool(fates(Attendance(dict.fromkeys(paths, "passed")), placed(PAY), *there)) == unused


def test_another_projects_test_counts_only_if_this_run_collected_it():
    test, elsewhere = placed(A), [placed(A).name.path]
    assert not Attendance().absences(tree_of(test), elsewhere)[0]
    assert Attendance({test.name.path: "skipped"}).absences(tree_of(test), elsewhere)[0]


def test_a_damaged_baseline_is_named_unless_its_test_has_done_so():
    path = placed(A).name.path
    damaged = tree_of(others={path: b"{"})
    assert list(Attendance().absences(damaged)[1]) == [path]
    assert not Attendance({path: "failed"}).absences(damaged)[1]


@pytest.mark.parametrize("retired", [False, True])
def test_only_a_retired_test_excuses_its_tools_and_those_defined_beside_them(tmp_path, retired):
    def tool(name, origin, folder=None):
        locks = {f"contract:{name}": Lock.of({"origin": origin})}
        return Placed(
            folder or tmp_path.as_posix(), Baseline(f"shared/tool:{name}@00000000", locks)
        )

    called = [tool("pay", "shop:pay"), tool("ask", "desk:ask")]
    never_called = [tool("spare", "shop:spare"), tool("wait", "desk:wait"), tool("far", "far:far")]
    in_use = [tool("greet", "desk:greet"), tool("look", "shop:look", "/q")]
    test = placed(A, uses=[each.baseline.id for each in called]).baseline
    after = None if retired else placed(A, uses=[]).baseline
    waivers.waive(tmp_path / files.FOLDER, test, after, "Why")
    paths = [each.name.path for each in [*in_use, tool("ignored", "")]]
    found = fates(Attendance(dict.fromkeys(paths, "passed")), *called, *never_called, *in_use)
    excused = {id[len("shared/tool:") : -9] for id, (_, excused) in found.items() if excused}
    assert excused == ({"pay", "ask", "spare"} if retired else set())


def test_a_moved_test_answers_only_for_the_copies_that_it_uses(waiver):
    base = [placed(A, uses=[PAY]), placed(PAY), placed(PAY, folder="/q", n=2)]
    moved = placed(A, f"../p/{A}", folder="/q", uses=[PAY])
    assert unwaived(base, [moved, *base[1:]]) == {Name("/p", PAY): ["value:n"]}
    assert not unwaived(base, [moved, *base[1:]], waiver(placed(PAY, folder="/q"), base[2]))
    moved = placed(A, f"../p/{A}", folder="/q", uses=[])
    assert unwaived(base, [moved, *base[1:]]) == {Name("/p", A): ["uses"]}


def test_a_shared_loss_is_told_once_although_its_test_changed_too():
    base, branch = (tree_of(placed(A, uses=[PAY], n=n), placed(PAY, n=n)) for n in (1, 2))
    assert [loss.old.name.id for loss in compare_trees(base, branch, []).losses] == [A, PAY]


def test_a_loss_is_restated_under_the_tests_new_name():
    (loss,) = compare_trees(tree_of(placed(A)), tree_of(placed(B, A, n=2)), []).losses
    assert loss.restated() == placed(B, A)


def test_a_waiver_finds_a_shared_baseline_and_a_moved_test(waiver):
    assert not unwaived([placed(PAY)], [placed(PAY, n=2)], waiver(placed(PAY), placed(PAY, n=2)))
    assert not unwaived([placed(A)], [], waiver(placed(B, A), None))


def test_a_new_baseline_needs_no_waiver(tmp_path):
    assert waivers.relock(tmp_path / files.file_name(A), None, placed(A).baseline, "Why") is None
