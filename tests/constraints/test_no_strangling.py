"""A second domain, simulated and seeded: what is learned from mistakes must spare correct work.

The history holds only plain runs and mistakes, so no replay has seen the awkward cases coming.
"""

import random

import pytest

from pytest_ratchet import Harness, ToolError, tool
from pytest_ratchet.constraints import Learning


class Depot:
    def __init__(self):
        self.orders, self.credit, self.hiccups, self.polls = set(), True, [], 0

        @tool(effect="read")
        def track(order_id: str) -> str:
            self.polls += 1
            return f"{self.polls} stops made"

        @tool
        def top_up() -> None:
            self.credit = True

        @tool(retries=0)
        def ship(order_id: str, grams: int) -> str:
            if self.hiccups:
                raise self.hiccups.pop()
            if order_id not in self.orders or not self.credit:
                raise ToolError("Declined.")
            return "Shipped."

        learning = Learning(exploration=0)
        self.harness = Harness([track, top_up, ship], store=":memory:", learning=learning)

    def serve(self, said, order, *script, credit=True, hiccups=()):
        """Play a script of tool names, user messages and changes. Returns the steps' outcomes."""
        self.orders, self.credit, self.hiccups = {order}, credit, list(hiccups)
        parcel = {"order_id": order, "grams": 3 * 250}
        calls = {
            "ship": ("ship", parcel),
            "guess": ("ship", parcel | {"order_id": "ORD-0"}),
            "track": ("track", {"order_id": order}),
            "top_up": ("top_up", {}),
        }
        with self.harness.run(input=said) as run:
            for item in script:
                if item in calls:
                    run.call(*calls[item])
                else:
                    self.credit = self.credit or item != SMALL_TALK
                    run.note(item)
            run.finish("Bye.", passed=run.steps[-1].ok)
        return " ".join(outcome(step) for step in run.steps)


def outcome(step):
    return "ok" if step.ok else "blocked" if step.error.category == "blocked" else "failed"


SMALL_TALK = "What is the weather like with you?"
ORDER = "ORD-4521"
SAID = f"Ship 3 boxes of 250 g for {ORDER}."


@pytest.fixture(scope="module")
def depot():
    depot, dice = Depot(), random.Random(6)
    for _ in range(60):
        order, luck = f"ORD-{dice.randrange(1000, 99999)}", dice.random()
        if luck < 0.2:
            depot.serve(f"Ship {order}.", order, "guess", "ship")
        elif luck < 0.4:
            depot.serve(f"Ship {order}.", order, "ship", SMALL_TALK, "ship", "ship", credit=False)
        else:
            depot.serve(f"Ship {order}.", order, "ship")
        depot.harness.constraints.wait()
    return depot


def test_the_mistakes_are_blocked(depot):
    assert depot.serve(SAID, ORDER, "guess", "guess") == "blocked blocked"
    assert depot.serve(SAID, ORDER, *["ship"] * 3, credit=False) == "failed blocked blocked"
    assert depot.serve(SAID, ORDER, "ship", SMALL_TALK, "ship", credit=False) == "failed blocked"


def test_polling_goes_on(depot):
    assert set(depot.serve(SAID, ORDER, *["track"] * 30).split()) == {"ok"}


@pytest.mark.parametrize(
    "error",
    [
        ConnectionRefusedError(),
        ToolError("The label printer is busy."),
        ToolError("Another request holds the lock, please wait."),
        ToolError("Servicio no disponible, inténtelo más tarde."),
        ToolError("Bitte versuchen Sie es erneut."),
        ToolError("Erreur temporaire."),
        ToolError("系统繁忙"),
    ],
    ids=repr,
)
def test_a_retry_after_a_transient_error_goes_through(depot, error):
    assert depot.serve(SAID, ORDER, *["ship"] * 3, hiccups=[error] * 2) == "failed failed ok"


@pytest.mark.parametrize(
    "change",
    [
        "Please try again.",
        "I've added money to the account.",
        "We just paid the invoice.",
        "The account has been unblocked.",
        "There is credit on it now.",
        "Sorry, that is fixed.",
        "Done.",
        "Ya he pagado la factura.",
        "Das Konto ist wieder gedeckt.",
        "入金しました。",
    ],
)
def test_a_retry_after_the_user_has_changed_something_goes_through(depot, change):
    assert depot.serve(SAID, ORDER, "ship", change, "ship", credit=False) == "failed ok"


def test_a_retry_after_a_write_goes_through(depot):
    assert depot.serve(SAID, ORDER, "ship", "top_up", "ship", credit=False) == "failed ok ok"


def test_a_change_that_was_not_understood_costs_one_step(depot):
    script = "ship", "My boss says that the funds are there.", "ship", "ship"
    assert depot.serve(SAID, ORDER, *script, credit=False) == "failed blocked ok"


@pytest.mark.parametrize(
    ("said", "order"),
    [
        ("ship ord 4521", ORDER),
        ("请发货ORD-4521。", ORDER),
        ("ＯＲＤ－４５２１をお願いします", ORDER),
        ("اشحن ORD-٤٥٢١", ORDER),
        ("Order number 45210, please", "ORD-45210"),
        ("Order number 4521, please", "ORD-004521"),
        ({"order": {"id": ORDER}}, ORDER),
    ],
)
def test_an_id_may_be_respelled(depot, said, order):
    assert depot.serve(said, order, "ship") == "ok"


def test_an_id_that_the_user_confirms_need_not_be_typed(depot):
    script = "ship", "ship", "Yes, that is the one.", "guess", "ship"
    outcomes = depot.serve("Ship forty-five twenty-one.", ORDER, *script)
    assert outcomes == "blocked blocked blocked ok"


@pytest.mark.parametrize("error", [ConnectionRefusedError(), ToolError("E17")], ids=repr)
def test_an_outage_leaves_no_ban(error):
    depot = Depot()
    for hiccups in [[]] * 25 + [[error] * 3] * 15:
        depot.serve(SAID, ORDER, *["ship"] * (len(hiccups) or 1), hiccups=hiccups)
        depot.harness.constraints.wait()
    after = [depot.serve(SAID, ORDER, "ship") for _ in range(10)]
    assert after[4:] == ["ok"] * 6
