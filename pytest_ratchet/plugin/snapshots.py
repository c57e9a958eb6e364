"""syrupy's amber format, in which a trace reads as its steps, masked and without secrets.

It is syrupy's default wherever this plugin is installed, so until a trace can exist it does
nothing of its own, and imports nothing.
"""

import sys
from typing import Any

from syrupy.extensions.amber import AmberSnapshotExtension


class TraceExtension(AmberSnapshotExtension):
    """Makes ``assert trace == snapshot`` readable. All other data is written as amber writes it."""

    def serialize(self, data: Any, **kwargs: Any) -> str:
        """The text of *data*, which may hold traces and steps at any depth."""
        if "pytest_ratchet.trace" not in sys.modules:
            return super().serialize(data, **kwargs)
        from pytest_ratchet.plugin.readable import readable

        users = kwargs.get("matcher")

        def matcher(*, data: Any, path: Any) -> Any:
            return users(data=readable(data), path=path) if users else readable(data)

        return super().serialize(data, **kwargs | {"matcher": matcher})
