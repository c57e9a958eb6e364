from pytest_ratchet import Harness, ToolError, tool
from pytest_ratchet.constraints import Constraints
from pytest_ratchet.store import StoreAt
from pytest_ratchet.trace import Category, Note, Step, StepError, Trace


def ok(tool, value="done", /, *, effect="write", turn=None, version=None, stage=None, **args):
    return Step(tool, args, value, effect=effect, turn=turn, version=version, stage=stage)


def read(tool, value="seen", /, **args):
    return ok(tool, value, effect="read", **args)


def failed(tool, message="Error: refused", /, *, effect="write", version=None, stage=None, **args):
    error = (
        message if isinstance(message, StepError) else StepError(Category.TOOL_INTERNAL, message)
    )
    return Step(tool, args, error=error, effect=effect, version=version, stage=stage)


def trace(*items, input="Help me", **fields):
    """A run of steps. Text among them is a user message."""
    steps, notes = [], []
    for item in items:
        if isinstance(item, str):
            notes.append(Note(len(steps), item))
        else:
            steps.append(item)
    return Trace(tuple(steps), input=input, notes=tuple(notes), **fields)


def constraints(*given, store=":memory:", **options):
    return Constraints(StoreAt(store), given, **options)


def blocked(rule, *items, **fields):
    return constraints(rule).blocks(trace(*items, **fields))


def with_status(found, status):
    return [each for each in found if each.learned and each.status == status]


def careful(count=30, *, version=None, stage=None, **fields):
    """Runs that check before they refund."""
    refund = ok("refund", version=version, stage=stage, amount=5)
    return [trace(read("check"), refund, **fields) for _ in range(count)]


def hasty(count=3, *, version=None, stage=None, **fields):
    """Runs that refund at once, and are refused."""
    refund = failed("refund", version=version, stage=stage, amount=5)
    return [trace(refund, passed=False, **fields) for _ in range(count)]


class Shop:
    def __init__(self, *rules, effect="write", store=":memory:", **options):
        self.refunds, self.checked, self.lenient, self.down = [], False, False, False

        @tool(effect="read")
        def check() -> bool:
            self.checked = True
            return True

        @tool(effect=effect)
        def refund(amount: int = 5) -> str:
            if not (self.checked or self.lenient):
                raise ToolError("Declined.")
            self.refunds.append(amount)
            return "ok"

        @tool(effect="read", retries=0)
        def rates(n: int = 0) -> str:
            if self.down:
                raise TimeoutError
            return "live"

        self.harness = Harness([check, refund, rates], store=store, constraints=rules, **options)

    def serve(self, *names, **options):
        self.checked = False
        with self.harness.run(**options) as run:
            steps = [run.call(name, {}) for name in names]
            run.finish("bye")
        self.harness.constraints.wait()
        return steps[-1]

    def train(self):
        for names in [("check", "refund")] * 20 + [("refund",)] * 3:
            self.serve(*names)
        return self

    @property
    def hard(self):
        return with_status(self.harness.constraints, "hard")


def was_blocked(step):
    return not step.ok and step.error.category == "blocked"
