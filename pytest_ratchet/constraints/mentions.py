"""Whether a value has been mentioned in a run, however it was spelled there."""

import datetime as dt
import re
import unicodedata
from decimal import Decimal
from typing import Any

from pytest_ratchet.constraints.failures import was_blocked
from pytest_ratchet.constraints.past import View
from pytest_ratchet.constraints.values import leaves, number_in, values_at
from pytest_ratchet.trace import Step
from pytest_ratchet.trace.canonical import Json, canonical
from pytest_ratchet.trace.text import plain

_WORD = re.compile(r"\w+(?:[-.@+/:]+\w+)*", re.ASCII)
_NUMBER = re.compile(r"(?<![a-z0-9_.])(?:\d{1,3}(?:,\d{3})+|\d{1,40})(?:\.\d{1,40})?(?![0-9])")
_SEPARATORS = re.compile(r"[\W_]+")
_OTHER_DIGIT = re.compile(r"[^\D0-9]")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_LONGEST_RESPELLED = 100


class Mentions(View):
    """All that the user and the tools have said.

    A word or number is found by a look-up. Only a phrase or a respelled value needs a search.
    """

    def __init__(self) -> None:
        self.heard = False
        self._texts: list[str] = []
        self.words: set[str] = set()
        self._numbers: set[Decimal] = set()
        self._squeezed = bytearray()
        self._indexed = 0

    def hear(self, content: Any) -> None:
        self.heard = True
        self._add(_text(canonical(content, "input")))

    def see(self, step: Step) -> None:
        if step.ok:
            self._add(_text(step.result))
        elif not was_blocked(step):
            # "X not found" must not vouch for X, though an error may well offer another value.
            text = _folded(step.message)
            for _, value in leaves(step.args):
                text = text.replace(_folded(str(value)), "\0") if value != "" else text
            self._add(text)

    def __contains__(self, value: Any) -> bool:
        text = _folded(str(value)).strip()
        if isinstance(value, bool) or not text or text in self.words:
            return True
        self._index()
        number = number_in(text)
        if number is not None and abs(number) in self._numbers:
            return True
        # 12.50 is not 1250, but a long series of digits is often written in groups.
        if number is not None and not (text.lstrip("+").isdigit() and len(text) > 6):
            return False
        if _squeezed(text) not in self._squeezed and not _DATE.fullmatch(text):
            return False
        if len(text) > _LONGEST_RESPELLED:
            return any(text in said for said in self._texts)
        spelled = re.compile(_spellings(text))
        if any(map(spelled.search, reversed(self._texts))):
            self.words.add(text)
        return text in self.words

    def _add(self, text: str) -> None:
        self._texts.append(text)
        self.words.update(_WORD.findall(text))

    def _index(self) -> None:
        for text in self._texts[self._indexed :]:
            self._numbers.update(Decimal(n.replace(",", "")) for n in _NUMBER.findall(text))
            self._squeezed += _squeezed(text)
        self._indexed = len(self._texts)


class Confirmed(View):
    """The values of one argument that were blocked, and that the user has been asked about since.

    A user who answers "yes" does not type the value, and what the model asked is not in the run.
    """

    def __init__(self, tool: str, path: str) -> None:
        self._tool, self._path = tool, path
        self._blocked: list[Any] = []
        self.values: set[Any] = set()

    def see(self, step: Step) -> None:
        if step.tool == self._tool and was_blocked(step):
            self._blocked += values_at(step.args, self._path)

    def hear(self, content: Any) -> None:
        self.values.update(self._blocked)
        self._blocked.clear()


def _folded(text: str) -> str:
    """One case, one width and one script of digits."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
        text = _OTHER_DIGIT.sub(lambda digit: str(int(digit[0])), text)
    return text.casefold()


def _squeezed(text: str) -> bytes:
    """Letters and digits alone. Searching these rules most invented values out at once."""
    return _SEPARATORS.sub("", text).encode()


def _text(data: Json) -> str:
    """Keys count as well as values, since results are often keyed by id."""
    if isinstance(data, str):
        return _folded(data)
    parts: list[str] = []
    waiting = [plain(data, reveal=True)]
    while waiting:
        item = waiting.pop()
        if isinstance(item, dict):
            parts.extend(item)
            waiting.extend(item.values())
        elif isinstance(item, list):
            waiting.extend(item)
        else:
            parts.append(str(item))
    return _folded("\0".join(parts))


def _spellings(text: str) -> str:
    characters = [re.escape(character) for character in text if character.isalnum()]
    if "@" in text or "://" in text or not characters:  # here, one dot more is somebody else
        return rf"(?<![a-z0-9_.@+-]){re.escape(text)}(?![.@-]?[a-z0-9_])"
    forms = [r"[-_ ./:,()#'\n]{0,3}".join(characters), *_dates(text)]
    return rf"(?<![a-z0-9])(?:{'|'.join(forms)})" + r"(?![a-z0-9])"


def _dates(text: str) -> list[str]:
    if not _DATE.fullmatch(text):
        return []
    try:
        date = dt.date.fromisoformat(text)
    except ValueError:
        return []
    day, month = f"0?{date.day}(?:st|nd|rd|th)?", f"0?{date.month}"
    name = rf"{_MONTHS[date.month - 1]}[a-z]*\.?"
    this_year = rf"(?![-/., ]+(?!{date.year})\d{{4}})"
    orders = f"{name} (?:the )?{day}|{day} (?:of )?{name}|{month}[/.月]{day}|{day}[/.]{month}"
    return [
        rf"{text}t[\d:]+z?",
        rf"(?<!\d[/.])(?:{orders}){this_year}",
        f"{date.year}/{month}/{day}",
    ]
