"""A router that lets a model jump only to registered skills."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.harness.arguments import Arguments, annotations
from pytest_ratchet.harness.arguments.problems import listed, short
from pytest_ratchet.harness.errors import ToolError
from pytest_ratchet.harness.groups import AnyTool
from pytest_ratchet.harness.run import Run
from pytest_ratchet.harness.threads import await_from_sync
from pytest_ratchet.harness.tools import Tool
from pytest_ratchet.harness.tools.export import Format
from pytest_ratchet.harness.waits import Commit, Life, adrive, drive
from pytest_ratchet.trace import Category, StepError
from pytest_ratchet.trace.canonical import canonical
from pytest_ratchet.trace.text import as_text

JUMP_EVENT = "RATCHET_SKILL_JUMP"
FAILED_EVENT = "RATCHET_SKILL_FAILED"


@dataclass(frozen=True, slots=True)
class Jump:
    """The outcome of a jump. A mistake of the model's is a jump that is not ok."""

    skill: str | None
    """The skill that was chosen, which is the fallback for a name that was invented."""
    value: Any = None
    error: StepError | None = None

    @property
    def ok(self) -> bool:
        """Whether the skill ran and its output is valid."""
        return self.error is None

    @property
    def message(self) -> str:
        """The text to hand back to the model."""
        return self.error.message if self.error else as_text(canonical(self.value, "The output"))


class Router:
    """Skills by name. A skill is a function with typed parameters and result, or a ``Tool``.

    It makes its calls through ``current_run()``. *fallback* answers for any other name.
    """

    def __init__(
        self, skills: Iterable[Callable[..., Any]], *, fallback: Callable[..., Any] | None = None
    ) -> None:
        given = [_skill(each) for each in skills]
        self._skills = {each.name: each for each in given}
        self._fallback = fallback and _skill(fallback)
        if len(self._skills) < len(given):
            raise RatchetError("Two skills have one name.")
        if self._fallback and self._fallback.schema.get("required"):
            raise RatchetError("A fallback skill can require no arguments: it may be given none.")

    def schemas(self, format: Format = "openai") -> list[dict[str, Any]]:
        """The skills, as the ``tools`` of a request to a model."""
        return [each.export(format) for each in self._skills.values()]

    def jump(self, run: Run, name: str, arguments: Any = None) -> Jump:
        """Journal the jump, run the skill, and validate its output."""
        __tracebackhide__ = True
        return drive(self._life(run, name, arguments))

    async def ajump(self, run: Run, name: str, arguments: Any = None) -> Jump:
        """:meth:`jump`, to await. A skill that is a plain function runs in a thread."""
        __tracebackhide__ = True
        return await adrive(self._life(run, name, arguments))

    def _life(self, run: Run, name: str, raw: Any) -> Life[Jump]:
        __tracebackhide__ = True
        with run.lock:
            run.check_open()
            run.extra_steps += 1
        asked = short(str(name))
        registered = self._skills.get(name) if isinstance(name, str) else None
        skill = registered or self._fallback
        try:
            if skill is None:
                message = f"There is no skill {asked}. Choose from: {listed(self._skills)}."
                raise ToolError(message, category=Category.INVALID_PARAMS)
            arguments = _arguments(skill, raw, or_none=registered is None)
            args = run.redactor(*arguments.secrets).value(canonical(arguments.args))
            run.emit(JUMP_EVENT, skill=skill.name, asked=asked, args=args)
            if run.recorder.queued:
                yield Commit(run.recorder.flush)
            # A jump must be no way round the constraints on a tool, or to repeat its write.
            if (known := run.tools.tools.get(skill.name)) and known.func == skill.func:
                step = yield _Call(run, skill.name, arguments.args)
                if step.error:
                    run.emit(FAILED_EVENT, asked=asked, category=step.error.category)
                return Jump(skill.name, step.value, step.error)
            return Jump(skill.name, skill.check_result((yield _Body(skill, arguments.kwargs))))
        except ToolError as error:
            run.emit(FAILED_EVENT, asked=asked, category=error.category)
            told = StepError(error.category, run.redactor().text(str(error)), fields=error.fields)
            return Jump(skill.name if skill else None, error=told)


class _Call:
    def __init__(self, run: Run, name: str, args: dict[str, Any]) -> None:
        self.block, self.wait = partial(run.call, name, args), partial(run.acall, name, args)


class _Body:
    def __init__(self, skill: AnyTool, kwargs: dict[str, Any]) -> None:
        self._run, self._is_async = partial(skill, **kwargs), skill.is_async

    def block(self) -> Any:
        return await_from_sync(self._run) if self._is_async else self._run()

    async def wait(self) -> Any:
        import anyio.to_thread

        return await (self._run() if self._is_async else anyio.to_thread.run_sync(self._run))


def _arguments(skill: AnyTool, raw: Any, *, or_none: bool) -> Arguments:
    try:
        return skill.validate(skill.parse(raw)[0])
    except ToolError:
        if or_none:
            return skill.validate({})
        raise


def _skill(func: Callable[..., Any]) -> AnyTool:
    # A resumed run enters a skill again, and gets the recorded results of its calls.
    skill = func if isinstance(func, Tool) else Tool.from_function(func, idempotent=True)
    if (
        skill.output_schema is None
        and annotations.return_type(skill.func, skill.local_names) is Any
    ):
        raise RatchetError(f"The skill {skill.name} needs a return type or an output_schema.")
    return skill
