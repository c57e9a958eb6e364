"""From ini keys and the markers around a test to its settings."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any

import pytest

from pytest_ratchet.baseline.settings import Settings
from pytest_ratchet.errors import RatchetError

_INI_KEYS = ("match", "ignore", "slack", "trials")
_ADDED_UP = ("ignore", "tags")


def is_marked(item: pytest.Item) -> bool:
    """Whether the marker is on a test, its class or its module."""
    return item.get_closest_marker("ratchet") is not None


class Marks:
    """Reads markers. The closest one wins, but masks and tags add up."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._last: tuple[list[pytest.Mark], Settings] | None = None

    def settings(self, item: pytest.Item) -> Settings:
        """The settings of a marked test."""
        marks = [mark for mark in item.iter_markers("ratchet") if mark.args or mark.kwargs]
        # Neighbours mostly have the same markers. Equality would take trials=True for trials=1.
        if self._last is None or list(map(id, marks)) != list(map(id, self._last[0])):
            self._last = marks, _combined([self._defaults, *map(_options, reversed(marks))])
        return self._last[1]

    def lenient(self, item: pytest.Item) -> Settings | None:
        """The settings, or None for a faulty marker, which its test reports when it runs."""
        try:
            return self.settings(item)
        except RatchetError:
            return None

    def offer_tags(self, items: list[pytest.Item]) -> None:
        """Let ``-k`` match tags."""
        if self._config.option.keyword:
            for item in items:
                if settings := self.lenient(item):
                    item.extra_keyword_matches.update(settings.tags)

    def select_by_tag(self, items: list[pytest.Item]) -> None:
        """Deselect the tests that ``--ratchet-tag`` leaves out."""
        if not (wanted := set(self._config.option.ratchet_tag)):
            return
        kept: list[pytest.Item] = []
        left_out: list[pytest.Item] = []
        for item in items:
            settings = self.lenient(item)
            (left_out if settings and wanted.isdisjoint(settings.tags) else kept).append(item)
        self._config.hook.pytest_deselected(items=left_out)
        items[:] = kept

    @functools.cached_property
    def _defaults(self) -> dict[str, Any]:
        defaults = {}
        for key in _INI_KEYS:
            try:
                if (value := self._config.getini(f"ratchet_{key}")) is not None:
                    defaults[key] = getattr(Settings.of({key: value}), key)
            except (RatchetError, pytest.UsageError, TypeError, ValueError) as error:
                raise RatchetError(f"the ini key ratchet_{key} is wrong: {error}") from None
        return defaults


def _options(mark: pytest.Mark) -> Mapping[str, Any]:
    if mark.args:
        raise RatchetError(
            f'the ratchet marker takes only keyword options, as in match="effects", '
            f"and was given {mark.args[0]!r}"
        )
    return mark.kwargs


def _combined(outermost_first: Iterable[Mapping[str, Any]]) -> Settings:
    options: dict[str, Any] = {}
    for given in outermost_first:
        checked = Settings.of(given)
        sums = {key: (*options.get(key, ()), *getattr(checked, key)) for key in _ADDED_UP}
        options |= {**given, **{key: tuple(dict.fromkeys(sums[key])) for key in sums}}
    return Settings.of(options)
