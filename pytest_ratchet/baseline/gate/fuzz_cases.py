"""A tool's kept fuzz cases, which the gate treats as a shared baseline with a lock for each."""

import json
import re

from pytest_ratchet.baseline.files import DamagedBaseline
from pytest_ratchet.baseline.model import Baseline, Lock

FOLDER = "fuzz"
_FILE = re.compile(rf"{FOLDER}/([^/.][^/]*)\.json")
_ID = re.compile(r"shared/fuzz:(.+)")


def id_of(name: str) -> str | None:
    """The id for a path below a ``__ratchet__`` folder, if it is that of a file of cases."""
    found = _FILE.fullmatch(name)
    return f"shared/fuzz:{found[1]}" if found else None


def file_name(id: str) -> str | None:
    """The reverse of :func:`id_of`."""
    found = _ID.fullmatch(id)
    return f"{FOLDER}/{found[1]}.json" if found else None


def parse(id: str, content: bytes, path: str) -> Baseline:
    """The cases in the bytes of the file at *path*."""
    try:
        cases = [
            {key: value for key, value in case.items() if value is not None}
            for case in json.loads(content)["cases"]
        ]
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError):
        remedy = "Restore it with `git restore`."
        raise DamagedBaseline(path, "is not a file of fuzz cases", remedy) from None
    locks = (Lock.of(json.dumps(case, sort_keys=True)) for case in cases)
    return Baseline(id, {f"case:{lock.fingerprint[:8]}": lock for lock in locks})
