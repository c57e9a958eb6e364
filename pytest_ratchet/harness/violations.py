"""Telling an exception that was swallowed from one that its catcher expected."""

from collections.abc import Iterable, Iterator
from types import CodeType

from pytest_ratchet.harness.failures import words_of

_EXPECTING = frozenset(["raises", "RaisesExc", "RaisesGroup"])
_INSTALLED = ("site-packages", "dist-packages")


def swallowed(raised: Iterable[BaseException], left_run: BaseException | None) -> tuple[str, ...]:
    """The words of each exception that neither left the run nor was caught on purpose."""
    surfaced = set(map(id, _with_causes(left_run)))
    hidden = {id(e): e for e in raised if id(e) not in surfaced and not _was_expected(e)}
    return tuple(dict.fromkeys(map(words_of, hidden.values())))


def _was_expected(error: BaseException) -> bool:
    # A traceback starts at the frame that caught it. unittest's assertRaises removes it.
    if error.__traceback__ is None:
        return True
    frame = error.__traceback__.tb_frame
    if frame.f_globals.get("__name__", "").startswith("_pytest."):
        return True
    names = {kind.__name__ for kind in type(error).__mro__} - {"Exception", "BaseException"}
    return _is_users(frame.f_code, frame.f_globals.get("__name__", "")) and not (
        names | _EXPECTING
    ).isdisjoint(frame.f_code.co_names)


def _is_users(code: CodeType, module: str) -> bool:
    installed = any(folder in code.co_filename for folder in _INSTALLED)
    return not installed and not module.startswith("pytest_ratchet.")


def _with_causes(error: BaseException | None) -> Iterator[BaseException]:
    waiting, seen = [error], set()
    while waiting:
        if (error := waiting.pop()) is not None and id(error) not in seen:
            seen.add(id(error))
            yield error
            members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
            waiting += [error.__cause__, error.__context__, *members]
