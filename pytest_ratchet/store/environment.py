"""What a run records of the place where it ran."""

import functools
import platform
import sys
from hashlib import sha256
from pathlib import Path

from pytest_ratchet.store.chain import dumps, loads
from pytest_ratchet.trace.canonical import canonical
from pytest_ratchet.trace.secrets import Redactor


@functools.lru_cache(maxsize=32)
def environment(configuration: bytes) -> tuple[str, bytes]:
    """The hash and stored form of the versions in use, and of a configuration less its secrets."""
    stored = dumps(
        {
            "python": platform.python_version(),
            "platform": sys.platform,
            "packages": _packages(),
            "configuration": Redactor().value(canonical(loads(configuration))),
        }
    )
    return sha256(stored).hexdigest(), stored


@functools.cache
def _packages() -> dict[str, str]:
    # The folders' names say it all. importlib.metadata would parse each package's whole README.
    folders = (info for entry in reversed(sys.path) for info in Path(entry).glob("*.dist-info"))
    return dict(sorted(dict(info.stem.partition("-")[::2] for info in folders).items()))
