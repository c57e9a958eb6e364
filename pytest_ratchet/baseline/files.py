"""Where baselines are kept, and how they are read and written."""

import codecs
import hashlib
import json
import re
from collections.abc import Iterator
from pathlib import Path

import orjson

from pytest_ratchet.atomic import write_bytes
from pytest_ratchet.baseline.masks.placeholders import listed
from pytest_ratchet.baseline.model import WAY_UP, Baseline, Lock
from pytest_ratchet.errors import RatchetError
from pytest_ratchet.trace.canonical import Json
from pytest_ratchet.trace.text import printable

FOLDER = "__ratchet__"
FORMAT = 1

# Only an id of this form can be told from every other by its file name, whatever the file system.
_PLAIN_ID = re.compile(r"([a-z0-9_]{1,50})\.py::([a-z0-9_]{1,70})")
_PLAIN_SHARED = re.compile(r"shared/([a-z0-9_]{1,20})(?::([a-z0-9_]{1,70}))?@([0-9a-f]{8})")
_BASELINE_PATH = re.compile(r"(?:shared/)?[^/.][^/]*\.json")
_RESTORE = "Restore it with `git restore`, or delete it and run `pytest --ratchet-update`."


class DamagedBaseline(RatchetError):
    """A baseline file cannot be used. The message has its name and the remedy."""

    def __init__(self, name: str, problem: str, remedy: str = _RESTORE) -> None:
        super().__init__(f"{printable(f'{name} {problem}')}. {remedy}")


class NewerBaseline(DamagedBaseline):
    """A later release wrote the file."""


class EditedBaseline(DamagedBaseline):
    """Some locks in a file no longer agree with their fingerprints."""

    def __init__(self, name: str, id: str, locks: list[str]) -> None:
        problem = f"was edited by hand: the fingerprint of {', '.join(locks)} in {id} is wrong"
        remedy = "Restore it with `git restore`. To give a lock up, use `pytest --ratchet-accept`."
        super().__init__(name, problem, remedy)
        self.id, self.locks = id, locks


def file_name(id: str) -> str:
    """The path, below a ``__ratchet__`` folder, of the baseline with this id."""
    if plain := _PLAIN_ID.fullmatch(id):
        return f"{plain[1]}.{plain[2]}.json"
    if plain := _PLAIN_SHARED.fullmatch(id):
        return f"shared/{'.'.join(filter(None, plain.groups()))}.json"
    folder = "shared/" if id.startswith("shared/") else ""
    words = re.sub(r"\.py::|::|:", ".", id.removeprefix(folder))
    words = re.sub(r"[^A-Za-z0-9_.]+", "-", words).lower()[:100].strip("-.") or "test"
    digest = hashlib.sha256(id.encode(errors="surrogatepass")).hexdigest()
    return f"{folder}{words}-{digest[:12]}.json"


def is_baseline(name: str) -> bool:
    """Whether a path below a ``__ratchet__`` folder is a baseline's, and not a waiver's or junk."""
    return bool(_BASELINE_PATH.fullmatch(name))


def baselines_in(folder: Path) -> Iterator[Path]:
    """The files of the tests' baselines in a ``__ratchet__`` folder, or in its ``shared``."""
    return (path for path in sorted(folder.glob("*.json")) if is_baseline(path.name))


def read(path: Path) -> Baseline | None:
    """The baseline in a file, or None if there is no such file."""
    try:
        with open(path, "rb", buffering=0) as file:
            content = file.read()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise DamagedBaseline(str(path), "cannot be read", f"{error.strerror}.") from None
    return parse(content, str(path))


def parse(content: bytes, name: str) -> Baseline:
    """The baseline in the bytes of the file whose path is *name*."""
    data = _decoded(content, name)
    baseline = _as_written(data) or _checked(data, name)
    expected = file_name(baseline.id)
    if not ("/" + name.replace("\\", "/")).endswith(f"/{expected}"):
        remedy = f"Rename it to {expected}. `ratchet move` carries a baseline to another test."
        raise DamagedBaseline(name, f"holds the baseline of {baseline.id}", remedy)
    return baseline


def dump(baseline: Baseline) -> bytes:
    """The bytes of a baseline's file, which are the same on every machine."""
    locks = {name: lock._asdict() for name, lock in baseline.locks.items()}
    extras = {
        "formerly": baseline.formerly,
        "masked": listed([lock.value for lock in baseline.locks.values()]),
        "shared_in": baseline.shared_in,
        "tags": baseline.tags,
    }
    data = {"format": FORMAT, "id": baseline.id, "locks": locks}
    data |= {key: value for key, value in extras.items() if value}
    # orjson spells floats differently from one release to the next.
    text = json.dumps(data, indent=2, sort_keys=True, ensure_ascii=False)
    return f"{text}\n".encode()


def write(path: Path, baseline: Baseline) -> None:
    """Write a baseline's file, whole or not at all."""
    write_bytes(path, dump(baseline))


def _decoded(content: bytes, name: str) -> Json:
    try:
        data = orjson.loads(content.removeprefix(codecs.BOM_UTF8))
    except orjson.JSONDecodeError as error:
        if re.search(rb"^(?:<{7}|>{7})", content, re.MULTILINE):
            remedy = "Take one side with `git restore --ours`, then run `pytest --ratchet-update`."
            raise DamagedBaseline(name, "has a merge conflict", remedy) from None
        raise DamagedBaseline(name, f"is not JSON in UTF-8 ({error})") from None
    if isinstance(data, dict) and type(data.get("format")) is int and data["format"] > FORMAT:
        problem = f"is in format {data['format']}, and this release reads up to {FORMAT}"
        raise NewerBaseline(name, problem, "Upgrade pytest-agent-ratchet.")
    return data


def _as_written(data: Json) -> Baseline | None:
    """The baseline, if its fingerprints show that it is as it was written. That spares pydantic."""
    try:
        baseline = _baseline(data)
        as_written = (
            data["format"] == FORMAT
            and type(data.get("tags", [])) is type(data.get("formerly", [])) is list
            and re.fullmatch(WAY_UP, baseline.shared_in)
            and all(type(text) is str for text in (baseline.id, *baseline.tags, *baseline.formerly))
            and all(type(lock.since) is str and _agrees(lock) for lock in baseline.locks.values())
        )
    except (AttributeError, KeyError, TypeError, RecursionError):
        return None
    return baseline if as_written else None


def _agrees(lock: Lock) -> bool:
    # orjson is ten times as quick, and gives the same bytes unless a float has an exponent.
    quick = hashlib.sha256(orjson.dumps(lock.value, option=orjson.OPT_SORT_KEYS)).hexdigest()
    return lock.fingerprint == quick[:16] or lock.fingerprint == Lock.of(lock.value).fingerprint


def _checked(data: Json, name: str) -> Baseline:
    from pytest_ratchet.baseline.schema import problem_with

    if problem := problem_with(data):
        raise DamagedBaseline(name, f"is not a baseline ({problem})")
    baseline = _baseline(data)
    edited = [key for key, lock in baseline.locks.items() if not _agrees(lock)]
    raise EditedBaseline(name, baseline.id, edited)


def _baseline(data: Json) -> Baseline:
    locks = {name: Lock(**lock) for name, lock in data["locks"].items()}
    tags, formerly = tuple(data.get("tags", ())), tuple(data.get("formerly", ()))
    return Baseline(data["id"], locks, tags, formerly, data.get("shared_in", ""))
