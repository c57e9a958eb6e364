"""What is masked, on what evidence, and that no mask is a hole."""

import datetime as dt
import email.utils
import hashlib
import itertools
import json
import random
import time
import uuid
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import PurePosixPath

import pytest
from pydantic import SecretStr
from syrupy.filters import paths, props
from syrupy.matchers import compose_matchers, path_type

from pytest_ratchet import RatchetError, compare
from pytest_ratchet.baseline import Lock
from pytest_ratchet.baseline.judge import judge, weakens
from pytest_ratchet.baseline.observation import Observation
from pytest_ratchet.baseline.second_run import Unsteady
from pytest_ratchet.trace import Event, MemoryWrite
from pytest_ratchet.trace.canonical import encode
from tests.baseline.helpers import Locked, locked, read, trace, values, write

both = pytest.mark.parametrize("match", ["exact", "effects"])
chance = random.Random(7)


def fresh():
    return str(uuid.UUID(int=chance.getrandbits(128)))


TIMES = {
    "aware": lambda t: dt.datetime.fromtimestamp(t, dt.UTC),
    "naive": dt.datetime.fromtimestamp,
    "other zone": lambda t: dt.datetime.fromtimestamp(t, dt.timezone(dt.timedelta(hours=9))),
    "text": lambda t: f"at {dt.datetime.fromtimestamp(t)}, ok",
    "zulu": lambda t: time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(t)),
    "minutes": lambda t: time.strftime("%Y-%m-%d %H:%M", time.gmtime(t)),
    "compact": lambda t: time.strftime("report_%Y%m%d_%H%M%S.csv", time.gmtime(t)),
    "header": lambda t: email.utils.formatdate(t, usegmt=True),
    "ctime": time.ctime,
    "seconds": float,
    "whole seconds": int,
    "rounded seconds": round,
    "milliseconds": lambda t: int(t * 1e3),
    "nanoseconds": lambda t: int(t * 1e9),
    "epoch in text": lambda t: f"job_{int(t)}.log",
    "key": lambda t: {str(t): 1},
}


class TestEvidenceFromOneRun:
    @staticmethod
    def at(now, value):
        return Observation([trace(write("log", at=value))], started=now - 0.01, ended=now + 0.01)

    @both
    @pytest.mark.parametrize("form", TIMES.values(), ids=TIMES)
    def test_only_a_time_inside_the_test_is_masked(self, form, match):
        first, later = 1_800_000_000.7, 1_800_090_061.25
        baseline = locked(self.at(first, form(first)), match=match)
        assert baseline.check(self.at(later, form(later))).status == "held"
        assert baseline.check(self.at(later, form(later + 3600))).regressed
        assert baseline.check(self.at(later, form(later - 120))).regressed

    def test_todays_date_is_no_hole(self):
        today = dt.date.today()
        baseline = locked(trace(write("book", on=today.isoformat())))
        assert today.isoformat() in baseline.text
        assert baseline.check(trace(write("book", on="2031-01-01"))).regressed

    def test_impossible_times_are_text(self):
        assert "9999-99-99T99:99" in locked(values(a="9999-99-99T99:99 0001-01-01T00:00")).text

    def test_a_temporary_path_is_masked_and_its_file_name_is_not(self):
        def saved(base, rest):
            step = write("save", PurePosixPath(f"{base}/{rest}"), note=f"see {base}/{rest}.")
            return Observation([trace(step)], temp=[base])

        baseline = locked(saved("/tmp/pytest-1", "test_a0/a.txt"))
        assert baseline.check(saved("/var/pytest-22/gw0", "test_b1/a.txt")).status == "held"
        assert baseline.check(saved("/tmp/pytest-1", "test_a0/b.txt")).regressed

    def test_own_ids_are_masked_and_told_apart(self):
        def body(cause=0):
            run, anchor, *hashes = (hashlib.sha256(fresh().encode()).hexdigest() for _ in range(4))
            steps = replace(read("a"), hash=hashes[0]), replace(read("b"), hash=hashes[1])
            entry = MemoryWrite("k", "v", "why", hashes[cause], anchor)
            run = f"run_{run[:32]}"
            return trace(*steps, run_id=run, memory=(entry,), output=f"{run} at {anchor}")

        baseline = locked(body)
        assert "varies" not in baseline.text
        assert baseline.check(lambda: body(cause=1)).regressed

    def test_an_own_id_is_masked_in_a_value_and_in_a_set(self):
        def body():
            run = "run_" + "".join(chance.choices("abcdef", k=32))
            return values(ids={run})._replace(traces=[trace(run_id=run)])

        assert "<id of run 1>" in locked(body, match="effects").text

    def test_a_time_in_another_zone_is_not_read_as_utc(self):
        shifted = dt.datetime.fromtimestamp(1_800_000_000, dt.UTC).isoformat()[:19] + "+09:00"
        assert shifted in locked(self.at(1_800_000_000, shifted)).text

    def test_a_run_id_that_the_user_chose_is_data(self):
        a, b = fresh(), fresh()
        assert compare(*(trace(write("bill", to=id), run_id=id) for id in (a, b))).regressed

    def test_text_that_looks_like_a_placeholder_is_none(self):
        for text in ("<any>", "<varies a>", "<ignored>"):
            assert locked(values(a=text)).check(values(a="other")).regressed


def receipts(ids=fresh, pick=0, amount=10):
    made = [ids(), ids()]
    return trace(
        write("pay", {"id": made[0], "text": f"Paid {amount} as {made[0]}."}, order="A"),
        write("pay", {"id": made[1]}, order="B"),
        write("mail", receipt_id=made[pick], link=f"https://shop/r/receipt-{made[pick]}?v=1"),
        output=f"Your receipt is {made[0]}.",
    )


class TestASecondRun:
    @pytest.mark.parametrize("kind", ["uuid", "counter", "short"])
    def test_fresh_ids_are_numbered(self, kind):
        counter = itertools.count(8)
        ids = {"uuid": fresh, "counter": counter.__next__, "short": lambda: f"R{next(counter)}"}[
            kind
        ]
        baseline = locked(lambda: receipts(ids))
        assert {"pay#1.id", "pay#2.id"} <= set(json.loads(baseline.content)["masked"])
        for _ in range(60):
            assert baseline.check(lambda: receipts(ids)).status == "held"
        assert baseline.check(lambda: receipts(ids, pick=1)).messages[0].startswith("mail: ")
        assert baseline.check(lambda: receipts(ids, amount=10000)).regressed

    def test_files_are_the_same_whatever_the_ids(self):
        assert locked(receipts).content == locked(receipts).content

    def test_it_is_made_only_to_lock_something(self):
        baseline = locked(receipts)
        assert baseline.runs == 3
        before = baseline.content
        baseline.update(receipts)
        assert (baseline.runs, baseline.content) == (4, before)
        assert locked(Observation()).runs == locked(trace(), match="effects").runs == 2

    def test_an_id_that_goes_missing_is_caught(self):
        baseline = locked(lambda: trace(write("pay", {"id": fresh()})))
        for result in ({"id": None}, {"id": ""}, {"id": {"error": 1}}, {}):
            assert baseline.check(trace(write("pay", result))).regressed

    def test_numbers_are_stable_in_a_shuffled_parallel_turn(self):
        def body(crossed=False):
            ids = {name: fresh() for name in "abcd"}
            made = [write("make", id, turn=1, name=name) for name, id in ids.items()]
            names = "bacd" if crossed else "abcd"
            used = [
                write("use", turn=2, id=ids[a], name=b) for a, b in zip(ids, names, strict=True)
            ]
            return trace(*chance.sample(made, 4), *chance.sample(used, 4))

        baseline = locked(body)
        assert locked(body).content == baseline.content
        assert all(baseline.check(body).status == "held" for _ in range(20))
        assert baseline.check(lambda: body(crossed=True)).regressed

    @pytest.mark.parametrize(
        ("match", "ignore"),
        [
            ("exact", ["nonce"]),
            ("exact", ["nonce", "id"]),
            ("effects", ["nonce", "id"]),
            ("exact", ["nonce", "id", "of"]),
            ("exact", ["nonce", "of"]),
        ],
    )
    def test_a_long_shuffled_trace_pairs_up_with_no_search(self, match, ignore, monkeypatch):
        def body():
            ids = [fresh() for _ in range(30)]
            made = [write("make", {"id": id}, turn=1, n=n) for n, id in enumerate(ids)]
            used = [write("use", turn=2, of=id, nonce=fresh()) for id in ids]
            return trace(*chance.sample(made, 30), *chance.sample(used, 30))

        monkeypatch.setattr("pytest_ratchet.baseline.pairing._ATTEMPTS", 0)
        locked(body, match=match, ignore=ignore)

    def test_an_id_is_followed_into_keys_values_and_later_runs(self):
        def body(wrong=False):
            id = uuid.UUID(fresh())
            other = fresh() if wrong else str(id)
            runs = [trace(write("make", id)), trace(read("list", {str(id): "open", "n": 1}))]
            return values(last=other)._replace(traces=runs)

        assert locked(body).check(lambda: body(wrong=True)).lost == ("value:last",)

    def test_a_value_that_only_happens_to_equal_a_masked_one_stays_locked(self):
        fees = itertools.count(10)
        baseline = locked(lambda: trace(read("fee", next(fees)), write("refund", amount=10)))
        assert baseline.check(trace(read("fee", 10000), write("refund", amount=10000))).regressed

    @pytest.mark.parametrize(
        ("given", "sent", "spelt"),
        [
            ("owed", "n", int),
            ("n", "totalCents", int),
            ("a", "b", lambda n: n + 0.5),
            ("a", "b", lambda n: Decimal(f"{n}.25")),
            ("balance", "memo", lambda n: f"USD {n}"),
        ],
    )
    def test_an_amount_that_state_changes_is_never_masked_as_an_argument(self, given, sent, spelt):
        sums = map(spelt, itertools.count(100, 100))

        def body():
            sum = next(sums)
            return trace(read("look", {given: sum}), write("pay", **{sent: sum}))

        with pytest.raises(Unsteady, match="If state outlives the test"):
            Locked().update(body)

    @pytest.mark.parametrize(("given", "sent"), [("ticket", "ticket"), ("value", "credit_id")])
    def test_a_counted_id_is(self, given, sent):
        ids = itertools.count(1)
        locked(lambda: trace(write("open", {given: (id := next(ids))}), write("a", **{sent: id})))

    def test_a_running_balance_is_masked_and_what_was_paid_is_not(self):
        left = itertools.count(990, -10)

        def body(amount=10):
            return trace(write("pay", {"left": (n := next(left))}, amount=amount), output=f"${n}")

        assert locked(body).check(lambda: body(11)).messages == ("pay: amount 10 -> 11",)

    @pytest.mark.parametrize(
        ("spelt", "waits"),
        [
            (lambda now: int(now) + 3600, True),
            (lambda now: TIMES["zulu"](now + 30 * 86_400), True),
            (lambda now: time.strftime("%d/%m/%Y %H:%M:%S", time.gmtime(now)), True),
            (lambda now: "2019-05-20T10:00:00", False),
            (lambda now: "2031-05-20T10:00:30 at 10:07:00", False),
            (lambda now: 1_500_000_000, False),
        ],
    )
    def test_it_starts_in_another_second_if_a_time_may_follow_the_clock(
        self, spelt, waits, monkeypatch
    ):
        clock = [1_800_000_000.1]
        monkeypatch.setattr(time, "sleep", lambda wait: clock.append(clock[-1] + wait))

        def body(later=0):
            now = clock[-1] + later
            return Observation([trace(write("hold", [spelt(now)]))], started=now, ended=now + 0.01)

        assert locked(body).check(lambda: body(later=7)).status == "held"
        assert len(clock) == 1 + waits

    def test_results_that_are_equal_by_chance_need_not_stay_so(self):
        waits = iter([3, 3, 4, 4, 5, 6])
        locked(lambda: trace(read("a", {"ms": next(waits)}), read("b", {"ms": next(waits)})))

    def test_like_calls_in_a_parallel_turn_are_told_apart_by_their_results(self):
        def body():
            steps = [read("draw", {"id": fresh(), "n": n}, turn=1) for n in range(3)]
            return trace(*steps[:: next(order)])

        order = iter([1, 1, -1])
        locked(body)

    def test_fresh_keys_are_numbered_too(self):
        def body(pick=0):
            ids = fresh(), fresh()
            return trace(read("list", {ids[0]: "a", ids[1]: "b"}), write("close", id=ids[pick]))

        baseline = locked(body)
        assert baseline.check(lambda: body(1)).regressed
        assert baseline.check(trace(read("list", {}), write("close", id="x"))).regressed

    def test_many_fresh_keys_keep_their_order(self):
        def body():
            ids = [fresh() for _ in range(12)]
            return trace(read("list", dict.fromkeys(ids, "open")), write("close", id=ids[1]))

        locked(body)

    def test_two_counters_in_step_are_not_mixed_up(self):
        numbers = iter([(1, 1), (2, 2), (3, 70)])

        def body():
            order, user = next(numbers)
            made = write("a", {"order_id": order}), write("b", {"user_id": user})
            return trace(*made, write("link", order_id=order, user_id=user))

        locked(body)

    def test_a_word_that_varies_stands_for_one_word(self):
        def said(text):
            return trace(write("pay", text))

        baseline = locked(lambda: said(f"Paid as {fresh()}."))
        assert baseline.check(said("Paid as R.1.")).status == "held"
        for other in (
            "Paid as nothing at all.",
            "Paid as .",
            "Paid as R1. Twice.",
            "Paid",
            7,
            None,
        ):
            assert baseline.check(said(other)).regressed

    def test_a_stretch_of_another_shape_is_masked_between_what_stays(self):
        names = iter(["Al", "Bo van Dam", "Cy Wu"])
        baseline = locked(lambda: trace(read("who", f"Agent {next(names)} refunds 10")))
        assert baseline.check(trace(read("who", "Agent Di refunds 99"))).regressed

    def test_a_result_that_is_sometimes_empty_may_be_so_again(self):
        for empty in (None, ""):
            results = iter(["a", empty, empty])
            locked(lambda results=results: trace(read("next", next(results))))

    def test_masks_and_a_second_run_work_together(self):
        def body(pick=0):
            return trace(*receipts(pick=pick).steps, write("log", nonce=fresh()))

        assert locked(body, ignore=["**.nonce"]).check(lambda: body(1)).regressed

    def test_a_decimal_beside_a_fresh_id_stays_locked(self):
        ids = iter([f"R{dt.date.today().year}", "R1", "R2"])
        baseline = locked(lambda: trace(write("pay", {"id": next(ids), "sum": Decimal(10)})))
        assert baseline.check(trace(write("pay", {"id": "R3", "sum": Decimal(11)}))).regressed

    def test_a_result_of_another_shape_is_masked_where_it_differs(self):
        sizes = itertools.count(1)
        baseline = locked(lambda: trace(read("log", {"lines": [0] * next(sizes), "ok": True})))
        assert baseline.check(trace(read("log", {"lines": [], "ok": False}))).regressed

    @pytest.mark.parametrize(
        ("body", "hint"),
        [
            (lambda n: trace(*[read("a")] * n), 'match="effects"'),
            (lambda n: trace(write("pay", key=n)), r'ignore=\["\*\*.key"\]'),
            (lambda n: trace(output=f"answer {n}"), r'ignore=\["output"\]'),
            (lambda n: values(seed=[n]), r'ignore=\["seed.\*"\]'),
            (lambda n: trace(memory=(MemoryWrite("k", n, "", "", ""),)), r'ignore=\["memory.\*"\]'),
            (lambda n: trace(events=(Event(f"E{n}", {}),)), "its events"),
            (lambda n: [trace()] * n, "its runs"),
            (lambda n: trace() if n == 1 else None, "then it failed"),
        ],
    )
    def test_nothing_is_locked_if_more_than_results_differ(self, body, hint):
        baseline, count = Locked(), itertools.count(1)
        with pytest.raises(Unsteady, match=hint):
            baseline.update(lambda: body(next(count)))
        assert baseline.content is None

    def test_a_result_that_starts_to_vary_needs_a_waiver(self):
        baseline = locked(trace(write("pay", {"id": "fixed"})))
        assert baseline.accept(lambda: trace(write("pay", {"id": fresh()}))) == ("steps:1",)
        assert baseline.check(trace(write("pay", {"id": fresh()}))).status == "held"

    def test_accepting_an_earlier_step_renumbers_what_follows(self):
        def longer():
            later = receipts()
            return replace(later, steps=(write("pay", {"id": fresh()}, order="Z"), *later.steps))

        baseline = locked(receipts)
        baseline.accept(longer)
        assert baseline.check(longer).status == "held"


@dataclass
class Quote:
    price: float
    count: int


class TestNamedMasks:
    @both
    @pytest.mark.parametrize(
        "mask",
        [
            *(
                "**.request_id",
                "meta.*.request_id",
                "meta[0].request_id",
                "a.b.args.meta",
                "**.req*",
            ),
            props("request_id"),
            paths("meta.0.request_id"),
            path_type({"meta.0.request_id": (str,)}),
            lambda *, data, path: "x" if path and path[-1][0] == "request_id" else data,
        ],
    )
    def test_a_mask_hides_what_it_names_and_no_more(self, mask, match):
        def body(amount=1):
            return trace(write("a.b", amount=amount, meta=[{"request_id": fresh()}]))

        baseline = locked(body, ignore=[mask], match=match)
        assert baseline.check(lambda: body(2)).messages == ("a.b: amount 1 -> 2",)
        assert locked(body, ignore=[mask], match=match).content == baseline.content

    def test_a_star_stays_within_one_part(self):
        assert compare(
            *(trace(write("a", x={"y": {"id": n}})) for n in "12"), ignore=["x.id", "*.id"]
        ).regressed

    @both
    def test_an_ignored_field_may_come_and_go(self, match):
        with_it, without = trace(write("a", tag=1)), trace(write("a"))
        assert not compare(with_it, without, match, ignore=["tag"]).changes
        assert not compare(without, with_it, match, ignore=["tag"]).changes

    def test_a_matcher_sees_the_types_that_the_test_gave(self):
        baseline = locked(values(q=Quote(2.0, 1)), ignore=[path_type(types=(float,))])
        assert baseline.check(values(q=Quote(3.5, 1))).status == "held"
        assert baseline.check(values(q=Quote(2.0, 2))).regressed

    def test_a_matcher_that_refuses_a_value_does_not_quote_it(self):
        with pytest.raises(RatchetError, match=r"str at v\.key") as raised:
            locked(values(v={"key": "hunter2"}), ignore=[path_type({"key": (int,)})])
        assert "hunter2" not in str(raised.value)

    def test_a_function_that_is_no_mask_is_refused(self):
        with pytest.raises(RatchetError, match="a matcher takes"):
            locked(values(a=1), ignore=[len])

    @both
    def test_an_ignored_id_is_followed_to_the_step_that_is_given_it(self, match):
        def body(pick=0):
            ids = fresh(), fresh()
            made = [write("pay", {"id": id}, n=n) for n, id in enumerate(ids)]
            return trace(*made, write("mail", receipt=ids[pick]))

        assert locked(body, ignore=["**.id"], match=match).check(lambda: body(1)).regressed
        assert not compare(body(), body(), match, ignore=["**.id"]).changes
        assert compare(body(), body(1), match, ignore=["**.id"]).regressed

    @both
    def test_an_id_that_a_cassette_knows_to_be_fresh_is_followed_too(self, match):
        def body():
            id = fresh()
            return Observation([trace(write("pay", id), write("mail", about=id))], fresh={id})

        assert ("<result from pay#1>" in locked(body, match=match).text) is (match == "effects")

    @both
    def test_an_ignored_amount_does_not_spread(self, match):
        old, new = (trace(read("quote", {"fee": n}), write("pay", amount=n)) for n in (10, 10000))
        assert compare(old, new, match, ignore=["**.fee"]).regressed

    @both
    @pytest.mark.parametrize(
        "pair", [("10000.50", "20000.50"), ("2024-05-20", "2024-05-21"), ("A1", "B2")]
    )
    def test_nor_does_an_ignored_price_date_or_short_code(self, pair, match):
        old, new = (trace(read("quote", {"a": v}), write("pay", b=v)) for v in pair)
        assert compare(old, new, match, ignore=["**.a"]).regressed

    def test_a_file_cannot_gain_an_ignored_field_or_trade_placeholders(self):
        old = locked(lambda: trace(*receipts().steps, write("a", tag=1)), ignore=["tag"]).baseline
        for edit in ('"order":', '"force":"<ignored x>","order":'), ("pay#1.id>?", "other>?"):
            steps = json.loads(encode(old.locks["steps:1"].value).decode().replace(*edit))
            edited = replace(old, locks={**old.locks, "steps:1": Lock.of(steps)})
            assert judge(old, edited).lost == ("steps:1",)
            assert weakens("steps:1", old.locks["steps:1"], edited.locks["steps:1"])

    def test_a_dropped_mask_lets_its_field_hold_anything(self):
        for match in ("exact", "effects"):
            baseline = locked(trace(write("a", tag=1)), ignore=["tag"], match=match)
            assert baseline.check(trace(write("a", tag=[None])), ignore=[]).status == "improved"

    def test_a_matcher_is_locked_by_what_it_holds(self):
        matcher = compose_matchers(path_type({"a.b": (int, str)}), path_type({"c": (float,)}))
        settings = locked(values(v=1), ignore=[matcher]).baseline.locks["settings"].value
        assert settings["ignore"] == [
            "compose_matchers(path_type(a.b, int, str), path_type(c, float))"
        ]

    def test_a_mask_reaches_into_a_mapping_with_other_keys(self):
        baseline = locked(lambda: values(v={1: {"id": fresh(), "n": 1}}), ignore=["1.id"])
        assert baseline.check(values(v={1: {"id": "x", "n": 2}})).regressed

    def test_a_short_ignored_id_is_followed_into_an_ignored_argument(self):
        def body(made, used):
            return trace(write("make", {"order_id": made}), write("use", order_id=used))

        assert not compare(body(1, 1), body(2, 2), ignore=["**.order_id"]).changes
        assert compare(body(1, 1), body(2, 3), ignore=["**.order_id"]).regressed

    def test_ignored_values_that_were_equal_need_not_stay_so(self):
        old, new = (trace(write("a", ms=3), write("b", ms=ms)) for ms in (3, 4))
        assert not compare(old, new, ignore=["**.ms"]).changes

    @both
    def test_dropping_a_mask_locks_the_value_and_adding_one_is_a_loss(self, match):
        baseline = locked(trace(write("a", n=1)), ignore=["**.n"], match=match)
        masked = baseline.baseline
        assert baseline.update(trace(write("a", n=2)), ignore=[]).status == "improved"
        assert baseline.check(trace(write("a", n=3)), ignore=[]).regressed
        assert "settings" in baseline.check(trace(write("a", n=2))).lost
        assert {"settings", "writes:1"} <= set(judge(baseline.baseline, masked).lost)

    def test_a_widened_function_is_caught_by_what_it_hides(self):
        def hiding(name):
            return lambda *, prop, path: prop == name

        baseline = locked(values(v={"a": 1, "b": 2}), ignore=[hiding("c")])
        assert baseline.check(values(v={"a": 1, "b": 2}), ignore=[hiding("a")]).regressed

    @pytest.mark.parametrize(
        ("make", "mask"),
        [
            (lambda v: trace(read("a", {"meta": {"trace": v}})), "**.trace"),
            (lambda v: trace(read("a", v)), "a.result"),
            (lambda v: trace(write("a", ids=[v])), "a.args.ids.*"),
            (lambda v: trace(output=f"Ticket {v} is open"), "output"),
            (lambda v: trace(memory=(MemoryWrite("k", v, "", "", ""),)), "memory.k"),
            (lambda v: trace(memory=(MemoryWrite("k", {"ref": v}, "", "", ""),)), "**.ref"),
        ],
    )
    def test_the_suggested_mask_works(self, make, mask):
        old, new = make(fresh()), make(fresh())
        assert compare(old, new).ignore == (mask,)
        assert not compare(old, new, ignore=[mask]).changes

    @pytest.mark.parametrize("pair", [(10, 10000), ("2024-05-20", "2024-05-21"), ("A1", "B2")])
    def test_no_mask_is_suggested_for_real_data(self, pair):
        assert compare(*(trace(write("a", x=value)) for value in pair)).ignore == ()


@both
def test_secrets_reach_no_baseline_and_no_message(match, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "from-the-environment")
    secrets = "from-the-environment", "under-a-key-name", "sk-" + "A1" * 15, "in-a-secret-str"

    def body(extra=""):
        quoted = f"{' '.join(secrets)}{extra}"
        steps = read("login", SecretStr(secrets[3]), password=secrets[1]), write("a", text=quoted)
        run = trace(*steps, output=quoted, task=quoted[:40], scopes=(secrets[0],))
        return values(**{secrets[2]: quoted, "token": "named-as-one"})._replace(traces=[run])

    baseline = locked(body, match=match, may_skip=secrets[0])
    check = baseline.run(lambda: body(" more"))
    told = f"{baseline.text} {check.verdict} {check.steps()}"
    assert check.verdict.regressed
    assert not [secret for secret in (*secrets, "named-as-one") if secret in told]


def test_a_secret_in_a_locked_value_is_hidden_in_the_steps_before_it():
    seen = values(login={"password": "open sesame"})._replace(traces=[trace(output="open sesame")])
    assert "sesame" not in locked(seen).text
