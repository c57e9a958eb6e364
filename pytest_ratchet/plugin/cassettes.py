"""Recorded models, for tests with ``cassette=True``."""

import pytest


class Cassettes:
    """Puts a cassette around each execution of such a test."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
