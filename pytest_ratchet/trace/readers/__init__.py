"""Reading the traces that other tools wrote."""

import functools
import json
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, Protocol

import pluggy

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.trace.messages import EXPECTED, is_message
from pytest_ratchet.trace.model import Trace
from pytest_ratchet.trace.readers.conversations import Conversations, LooseMessages
from pytest_ratchet.trace.readers.exchanges import Exchanges
from pytest_ratchet.trace.readers.otlp import Otlp
from pytest_ratchet.trace.transcript import NotATrace, Reading

__all__ = ["NotATrace", "hookimpl", "iter_traces", "plugins", "read_traces"]

hookimpl = pluggy.HookimplMarker("pytest_ratchet")

_EXPECTED = (
    f"expected JSON or JSON Lines that holds {EXPECTED}, "
    "or OTLP JSON with GenAI or OpenInference attributes"
)


class Reader(Protocol):
    """One kind of record. A trace may span many records, so the last ones come at the end."""

    def claims(self, record: Any) -> bool: ...
    def add(self, record: Any) -> Iterable[Trace]: ...
    def finish(self) -> Iterable[Trace]: ...


class _Hooks:
    @pluggy.HookspecMarker("pytest_ratchet")(firstresult=True)
    def ratchet_read_traces(
        self, path: Path, reads: Collection[str], failed: Callable[[str], bool] | None
    ) -> Iterable[Trace] | None:
        """Return the traces in a file of your format, or None for any other file."""


@functools.cache
def plugins() -> pluggy.PluginManager:
    """The readers from the ``pytest_ratchet.readers`` entry points. More can be registered."""
    manager = pluggy.PluginManager("pytest_ratchet")
    manager.add_hookspecs(_Hooks)
    manager.load_setuptools_entrypoints("pytest_ratchet.readers")
    return manager


def read_traces(
    path: str | os.PathLike[str],
    reads: Collection[str] = (),
    failed: Callable[[str], bool] | None = None,
) -> list[Trace]:
    """The traces in a message log or an OTLP file. A file with none is an error.

    *reads* and *failed* are as for :meth:`Trace.from_messages`.
    """
    return list(iter_traces(path, reads, failed))


def iter_traces(
    path: str | os.PathLike[str],
    reads: Collection[str] = (),
    failed: Callable[[str], bool] | None = None,
) -> Iterator[Trace]:
    """Like :func:`read_traces`, but a JSON Lines file of conversations is read a line at a time."""
    path, found = Path(path), False
    try:
        traces = plugins().hook.ratchet_read_traces(path=path, reads=reads, failed=failed)
        for trace in _built_in(path, Reading(reads, failed)) if traces is None else traces:
            found = True
            yield trace
    except OSError as error:
        raise NotATrace(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise NotATrace(f"{path} is not UTF-8 text; {_EXPECTED}") from None
    except RecursionError:
        raise NotATrace(f"{path} nests too deeply to be a trace") from None
    except RatchetError as error:
        raise NotATrace(f"{path}: {error}") from None
    if not found:
        raise NotATrace(f"{path} holds no trace; {_EXPECTED}")


def _built_in(path: Path, reading: Reading) -> Iterator[Trace]:
    readers: list[Reader] = [
        kind(reading) for kind in (Otlp, Exchanges, LooseMessages, Conversations)
    ]
    for place, record in _records(path):
        reader = next((reader for reader in readers if reader.claims(record)), None)
        if reader is None:
            raise NotATrace(f"{place} is not a trace; {_EXPECTED}")
        try:
            yield from reader.add(record)
        except RatchetError as error:
            raise NotATrace(f"{place}: {error}") from None
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise NotATrace(
                f"{place} is misshapen ({type(error).__name__}); {_EXPECTED}"
            ) from error
    for reader in readers:
        yield from reader.finish()


def _records(path: Path) -> Iterator[tuple[str, Any]]:
    for line, document in _documents(path):
        if isinstance(document, list) and document and not is_message(document[0]):
            for index, record in enumerate(document):
                yield f"item {index} of the list at line {line}", record
        else:
            yield f"the JSON at line {line}", document


def _documents(path: Path) -> Iterator[tuple[int, Any]]:
    """Each line of JSON Lines, or else the whole file, with the line that it starts on."""
    with path.open("rb") as start:
        encoding = json.detect_encoding(start.read(4))
    with path.open(encoding=encoding) as file:
        for number, text in enumerate(file, 1):
            if text.isspace():
                continue
            try:
                yield number, json.loads(text)
            except json.JSONDecodeError:  # so the document goes on past its first line
                yield number, _document(text + file.read(), number)


def _document(text: str, first_line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        start = f"the text from line {first_line}"
        end = f"line {first_line + error.lineno - 1}"
        raise NotATrace(f"{start} is not JSON ({error.msg}: {end}); {_EXPECTED}") from None
