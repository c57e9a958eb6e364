"""The parts of each framework's ``attach``: what they share, and each one's tool seam."""

from collections.abc import Iterator
from contextlib import contextmanager

from pytest_ratchet.errors import RatchetError


class MissingExtra(RatchetError, ImportError):
    """A framework is not installed, or is older than its extra asks for."""


@contextmanager
def extra(name: str) -> Iterator[None]:
    """Around a framework's imports: if they fail, say what to install."""
    try:
        yield
    except ImportError as error:
        command = f'pip install "pytest-agent-ratchet[{name}]"'
        raise MissingExtra(f"{error}. Install it with: {command}", name=error.name) from error


def relies_on(owner: object, *names: str) -> None:
    """Refuse a framework's release that lacks something private, rather than guard only a part."""
    for name in names:
        if not hasattr(owner, name):
            kind = owner if isinstance(owner, type) else type(owner)
            raise RatchetError(
                f"attach() needs {kind.__name__}.{name}, and this release of "
                f"{kind.__module__.partition('.')[0]} has none. "
                "Upgrade pytest-agent-ratchet, or install an earlier release of the framework."
            )
