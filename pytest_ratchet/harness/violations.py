"""Telling an exception that was swallowed from one that its catcher expected."""

from collections.abc import Iterator, Sequence

from pytest_ratchet.harness.failures import words_of

_EXPECTING = frozenset(["raises", "RaisesExc", "RaisesGroup"])
_INSTALLED = ("site-packages", "dist-packages")


def swallowed(raised: Sequence[BaseException], left_run: BaseException | None) -> tuple[str, ...]:
    """The words of each exception of a type that neither left the run nor was caught on purpose.

    Types count, since only one exception of a parallel turn can reach the caller.
    """
    seen = set(map(type, [*_with_causes(left_run), *filter(_was_expected, raised)]))
    return tuple(dict.fromkeys(words_of(error) for error in raised if type(error) not in seen))


def _was_expected(error: BaseException) -> bool:
    """Whether a test caught it, or the user's own code that names its type."""
    # A traceback starts at the frame that caught it. unittest's assertRaises removes it.
    if error.__traceback__ is None:
        return True
    frame = error.__traceback__.tb_frame
    code, module = frame.f_code, frame.f_globals.get("__name__", "")
    if code.co_name.startswith("test") or module.startswith("_pytest."):
        return True
    if module.startswith("pytest_ratchet.") or any(f in code.co_filename for f in _INSTALLED):
        return False
    names = {kind.__name__ for kind in type(error).__mro__} - {"Exception", "BaseException"}
    return not (names | _EXPECTING).isdisjoint(code.co_names)


def _with_causes(error: BaseException | None) -> Iterator[BaseException]:
    waiting, seen = [error], set()
    while waiting:
        if (error := waiting.pop()) is not None and id(error) not in seen:
            seen.add(id(error))
            yield error
            members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
            waiting += [error.__cause__, error.__context__, *members]
