"""Reports, runs and health data that have one of everything."""

from pytest_ratchet import Step, Trace
from pytest_ratchet.baseline.model import Change
from pytest_ratchet.baseline.trials import Rate
from pytest_ratchet.report.model import Budget, Finding, Report, Result, Steps, Waived
from pytest_ratchet.trace import Category, Event, MemoryWrite, Note, StepError, Usage

HOSTILE = [
    "<script>document.title = 'taken'</script><img src=x onerror=\"document.title='taken'\">",
    "</noscript></style></title></pre></details><b id=taken>\"'>",
    "@octocat #1 [link](page) ![image](page) **bold** `one` ``two`` | :tada: www.example.invalid",
    "```\n# heading\n::error::taken\r\n::stop-commands::x %0A, line=9",
    "\x1b[2J\x1b]0;taken\x07\x00\u202e\u2028\udc80",
    "{{ 7 * 7 }} {% raise %}",
]


def step(tool, effect="read", result=True, **args):
    return {"tool": tool, "args": args, "effect": effect, "result": result}


def regression(name="test_refunds.py::test_refund", tags=("refunds",), **more):
    lookup = step("get_order", result={"id": "A1", "total": 10}, order_id="A1")
    old = [
        lookup,
        step("check_policy", order_id="A1"),
        step("refund", "write", amount=10, order_id="A1"),
    ]
    new = [lookup, step("refund", "write", amount=10000, order_id="A1")]
    fields = {
        "changes": (
            Change("regressed", "reads:1", "check_policy no longer runs before refund"),
            Change("regressed", "writes:1", "refund: amount 10 -> 10000"),
            Change("regressed", "steps:1", "refund: amount 10 -> 10000"),
            Change("improved", "budget:1", "steps 3 -> 2"),
        ),
        "path": name.partition("::")[0],
        "line": 12,
        "protected": True,
        "remedy": "pytest --ratchet-accept 'why' -k refund",
        "budgets": (
            Budget("steps", 3, 2),
            Budget("tokens", 1200, 1850),
            Budget("cost", None, 0.02),
        ),
        "runs": (Steps("1", old, new),),
    }
    return Result(name, "failed", "regressed", tags=tags, **fields | more)


def held(name, **more):
    return Result(name, "passed", "held", protected=True, **more)


def report():
    fewer = (Change("improved", "budget:1", "tokens 900 -> 700"),)
    return Report(
        results=[
            held("test_orders.py::test_status", tags=("orders",), budgets=(Budget("steps", 2, 2),)),
            held(
                "test_live.py::test_rebook",
                tags=("orders", "live models"),
                rate=Rate(17, 20, 0.64, 0.95, 0.9, ""),
            ),
            held("test_goals.py::test_done", pending=True),
            Result("test_goals.py::test_ready", "passed", "new", pending=True),
            Result("test_goals.py::test_far", "xfailed", pending=True),
            Result("test_orders.py::test_short", "passed", "improved", fewer, ("orders",)),
            Result("test_orders.py::test_fresh", "failed", "new"),
            Result("test_orders.py::test_broken", "failed", detail="assert 1 == 2"),
            Result(
                "test_orders.py::test_windows", "skipped", protected=True, detail="needs Windows"
            ),
            regression(),
        ],
        findings=[
            Finding("test_old.py::test_gone", "the test was deleted", "passes", "ratchet retire x")
        ],
        waived=[Waived("test_sms.py::test_notice", "SMS is retired", ("send_sms no longer runs",))],
        moved={"test_orders.py::test_status": "test_misc.py::test_status"},
        stale={"test_slow.py::test_nightly": 45},
        commit="3fa2c1d0" * 5,
        base="origin/main",
    )


def hostile_report(text):
    """A report with *text* in every place that a user or a model can fill."""
    word = text.encode(errors="replace").decode()  # canonical text has no lone surrogate
    steps = Steps(text, [step(word, result=1, **{word: 1})], [step(word, result=word), step(word)])
    result = regression(
        text,
        (text,),
        changes=(Change("regressed", text, text),),
        detail=text,
        remedy=text,
        file=text,
        budgets=(Budget(text, 1, 2),),
        rate=Rate(1, 2, 0.1, 0.9, None, text),
        runs=(steps, steps),
    )
    findings = [Finding(text, text, text, text, text)]
    return Report(
        [result],
        findings,
        [Waived(text, text, (text,), text, text)],
        moved={text: text},
        stale={text: 31},
        base=text,
    )


def run():
    start = 1_800_000_000
    steps = [
        Step(
            "get_order",
            {"order_id": "A1"},
            {"total": 10},
            effect="read",
            turn=1,
            started=start,
            duration=0.2,
            hash="a1",
        ),
        Step(
            "get_user",
            {"user_id": 7},
            {"name": "U7"},
            effect="read",
            turn=1,
            started=start,
            duration=0.9,
            attempts=3,
        ),
        Step(
            "refund",
            {"amount": 10},
            error=StepError(Category.BLOCKED, "Call check_policy first."),
            started=start + 1.2,
        ),
        Step(
            "check_policy",
            {"order_id": "A1"},
            True,
            effect="read",
            started=start + 1.6,
            duration=0.1,
            repairs=("trailing comma",),
        ),
        Step(
            "refund", {"amount": 10}, {"receipt": "R1"}, started=start + 2, duration=0.5, hash="b2"
        ),
        Step(
            "send_sms",
            {"to": 7},
            error=StepError(Category.TOOL_INTERNAL, "503"),
            started=start + 2.7,
            duration=0.3,
        ),
        Step(
            "send_in_app",
            {"to": 7},
            "sent",
            fallback_for="send_sms",
            started=start + 3,
            duration=0.1,
        ),
    ]
    return Trace(
        steps,
        input="Refund order A1",
        output="Refunded.",
        usage=Usage(1850, 0.02),
        notes=(Note(3, "Yes, go ahead."),),
        events=(Event("RATCHET_CONSTRAINT_HIT", {"tool": "refund"}, start + 1.3),),
        memory=(MemoryWrite("user/7", {"refunded": "A1"}, "avoid a second refund", "b2", "c3"),),
        run_id="run-1",
    )


def health(days=14):
    def measures(day):
        recover = None if day == 3 else 4 - day / 7
        return {
            "runs": 40,
            "hit_rate": 0.02 + day / 200,
            "first_pass_rate": 0.5 + day / 40,
            "steps_to_recover": recover,
        }

    nothing = dict.fromkeys(measures(0)) | {"runs": 0}
    rule = {"id": "3fa2c1d0", "kind": "requires", "rule": "refund needs check_policy first"}
    return {
        "status": "unhealthy" if days else "too little data",
        "runs": 40 * days,
        "overall": measures(7) if days else nothing,
        "over_time": [{"period": f"2027-01-{day + 1:02}", **measures(day)} for day in range(days)],
        "by_version": [{"version": v, **measures(n)} for n, v in enumerate([None, "2.0"][:days])],
        "checklist": [
            {
                "name": "hard share",
                "value": "42%",
                "target": "at most 30%",
                "status": "miss",
                "remedy": "Drop unused rules.",
            },
            {
                "name": "load time",
                "value": "3 ms",
                "target": "under 100 ms",
                "status": "ok",
                "remedy": "",
            },
        ],
        "top": [rule | {"status": "hard", "origin": "declared", "hits": 31}][:days],
    }
