"""Masks that one run is evidence enough for: the time now, temporary paths and our own ids."""

import datetime as dt
import re
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import PurePath

from pytest_ratchet.baseline.masks.placeholders import TIME, Ignored, escaped, map_scalars
from pytest_ratchet.baseline.traces import turns_of
from pytest_ratchet.trace.canonical import Json, encode, tag_of
from pytest_ratchet.trace.model import MemoryWrite, Trace

NOW = "<now>"

_TIMES = re.compile(
    rf"(?P<iso>{TIME}|(?<!\d)\d{{8}}[T_-]?\d{{6}}Z?(?!\d))"
    r"|(?P<mail>[A-Z][a-z]{2}, \d\d? [A-Z][a-z]{2} \d{4} \d\d:\d\d:\d\d (?:GMT|[+-]\d{4})"
    r"|[A-Z][a-z]{2} [A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d \d{4})"
    r"|(?P<epoch>(?<![^\W_])(?<!\d\.)\d{10}(?:\d{3}){0,3}(?:\.\d+)?(?![^\W_]))"
)
_WHOLE_SECONDS = re.compile(
    r"(?:(?P<year>\d{4})-\d\d-\d\d[T ])?\d\d:(?P<minute>\d\d):(?P<second>\d\d)(?![.,]\d)"
    r"|(?<![\w.])(?P<epoch>\d{10})(?:000)?(?![\w.])"
)
_DAY = 86_400
_YEAR = 366 * _DAY
_OWN_ID = re.compile(r"[0-9a-f]{64}|run[_-][0-9a-f]{16,}")


class Evidence:
    """What a test's own circumstances explain. A date alone is never masked, even today's."""

    def __init__(self, started: float, ended: float, temp: Sequence[str]) -> None:
        self._started, self._ended = started, ended
        self._temp = sorted({form for path in temp for form in (path, PurePath(path).as_posix())})
        self._own: dict[str, str] = {}
        # Any spelling of a time in the test has its year in it, or its first digits in seconds.
        first, last = int(started) - _DAY, int(ended) + _DAY
        self._clues = (
            [
                *(str(year) for year in range(time.gmtime(first)[0], time.gmtime(last)[0] + 1)),
                *(str(digits) for digits in range(first // 10**6, last // 10**6 + 1)),
            ]
            if ended
            else []
        )
        self._any_clue = ["<", *self._clues, *(PurePath(folder).name for folder in temp)]

    def learn(self, run: str, trace: Trace) -> None:
        """Note a run's id and its steps' hashes. An id that the user chose is data, and stays."""
        if trace.run_id:
            self._own.setdefault(trace.run_id, f"<id of run {run}>")
        calls: Counter[str] = Counter()
        for turn in turns_of(trace):
            calls.update({step.tool for step in turn})
            for step in turn:
                self._own.setdefault(step.hash, f"<hash of {step.tool}#{calls[step.tool]}>")

    def learn_anchors(self, entries: Iterable[MemoryWrite]) -> None:
        """Note the anchors of memory entries."""
        writes: Counter[str] = Counter()
        for entry in entries:
            writes[entry.key] += 1
            self._own.setdefault(entry.anchor, f"<anchor #{writes[entry.key]}>")

    def mask(self, data: Json) -> Json:
        """A copy of a canonical value, masked."""
        text = data if isinstance(data, str) else encode(data).decode()
        if any(clue in text for clue in self._any_clue) or (self._own and _OWN_ID.search(text)):
            return map_scalars(data, self._scalar)
        return data

    def _scalar(self, data: Json) -> Json:
        if isinstance(data, str):
            return self._text(data)
        if isinstance(data, Ignored):
            return Ignored.of(self.mask(data.value))
        if isinstance(data, int | float):
            return NOW if data > 1e9 and self._is_now_in_epoch(str(data)) else data
        if (tag := tag_of(data)) in ("$datetime", "$decimal", "$path"):
            text = self._scalar(data[tag])
            return NOW if text == NOW else {tag: text}
        return data

    def _text(self, text: str) -> str:
        if len(text) < 5:
            return text
        text = escaped(text)
        for folder in self._temp:
            if folder in text:  # the next part of the path is named after the test, and counted
                text = re.sub(rf"{re.escape(folder)}(?:[/\\][\w.-]*\w|\b)", "<tmp>", text)
        if self._own and len(text) >= 20:
            text = _OWN_ID.sub(lambda found: self._own.get(found[0], found[0]), text)
        return _TIMES.sub(self._time, text) if any(clue in text for clue in self._clues) else text

    def _time(self, found: re.Match[str]) -> str:
        text = found[0]
        if found.lastgroup == "epoch":
            return NOW if self._is_now_in_epoch(text) else text
        try:
            moment = _moment(text, found.lastgroup)
            zones = [moment] if moment.tzinfo else [moment, moment.replace(tzinfo=dt.UTC)]
            unit = 60 if re.match(r".{11}\d\d:\d\d(?!:)", text) else _unit(text)
            return NOW if any(self._is_now(zoned.timestamp(), unit) for zoned in zones) else text
        except (ValueError, OverflowError, OSError):
            return text

    def _is_now_in_epoch(self, digits: str) -> bool:
        scale = 10 ** (len(digits.partition(".")[0]) - 10)
        return self._is_now(float(digits) / scale, _unit(digits) / scale)

    def _is_now(self, seconds: float, unit: float) -> bool:
        """A time that is cut or rounded to its *unit* can lie just outside the test's."""
        margin = max(unit, 0.001)
        return self._started - margin < seconds <= self._ended + min(margin, 0.5)


def may_follow_the_clock(data: Json, started: float, ended: float) -> bool:
    """Whether a value has a time whose seconds are the test's, as "an hour from now" has."""
    seconds = range(int(started), round(ended) + 1)[-60:]
    for found in _WHOLE_SECONDS.finditer(encode(data).decode()):
        if found["epoch"]:
            at, cycle = int(found["epoch"]), 60
            recent = -_YEAR < at - started < 10 * _YEAR
        else:  # with no year to go by the minutes have to agree too, but for a time zone's
            at, cycle = (
                int(found["minute"]) * 60 + int(found["second"]),
                60 if found["year"] else 900,
            )
            recent = not found["year"] or int(found["year"]) >= time.gmtime(started - _YEAR).tm_year
        if recent and any((at - second) % cycle == 0 for second in seconds):
            return True
    return False


def _moment(text: str, form: str | None) -> dt.datetime:
    if form == "mail":
        from email.utils import parsedate_to_datetime

        return parsedate_to_datetime(text)
    return dt.datetime.fromisoformat(re.sub(r"^(\d{8})[_-]?(?=\d)", r"\1T", text))


def _unit(text: str) -> float:
    fraction = re.search(r"\d[.,](\d+)", text)
    return 0.1 ** len(fraction[1]) if fraction else 1
