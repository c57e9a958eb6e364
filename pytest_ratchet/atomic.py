"""Files that are written whole or not at all."""

import os
from pathlib import Path

from pytest_ratchet.errors import RatchetError


def write_bytes(path: Path, content: bytes) -> None:
    """Replace the file at *path*, making its folder if need be. A failure leaves the old file."""
    draft = path.parent / f".{os.urandom(6).hex()}.tmp"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as file:
                file.write(content)
                file.flush()
                if path.exists():  # only then could a power cut lose something
                    os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise RatchetError(f"cannot write {path}: {error.strerror}. It is unchanged.") from None
