"""Secrets, and how they are kept out of everything but the journal."""

import dataclasses
import functools
import os
import re
from collections.abc import Iterable, Iterator

import orjson

from pytest_ratchet.trace.canonical import Json, canonical, tag_of
from pytest_ratchet.trace.credentials import (
    credentials_in_json,
    is_credential_name,
    may_hold_one,
    without_credentials,
)
from pytest_ratchet.trace.model import Note, Step, Trace

REDACTED = "<secret>"

# A shorter secret is hidden where it is a whole word only: "1234" is in many honest ids.
_MIN_EMBEDDED = 8
_MIN_KEY = 16
_MIN_REMNANT, _LONGEST_REMNANT = 4, 400
# Published defaults of throwaway services. They are also ordinary words, and hiding one only on
# the machines that set it would make a baseline differ from machine to machine.
_PUBLIC_DEFAULTS = frozenset({"password", "postgres", "postgresql", "rabbitmq", "localstack"})


def environment_secrets() -> Iterator[str]:
    """The present values of the secret environment variables."""
    for name in os.environ:
        value = os.environ[name] if _is_secret_variable(name) else ""
        if len(value) >= _MIN_EMBEDDED and value not in _PUBLIC_DEFAULTS:
            yield value


def is_secret_parameter(name: str, text: str) -> bool:
    """Whether a test's parameter must stay out of its id. One sign alone is not enough."""
    signs = is_credential_name(name) + (len(text) >= _MIN_KEY)
    return signs == 2 or (signs == 1 and Redactor().text(text) != text)


class Redactor:
    """Hides secrets in text and in canonical values, also where one is quoted in a longer text.

    It knows the secret environment variables as they are when it is made, the texts in *known*,
    and every secret in the values that it has been shown.
    """

    def __init__(self, known: Iterable[str] = ()) -> None:
        self._known = {*known, *environment_secrets()} - {""}
        self._sizes = set(map(len, self._known))

    def copy(self) -> "Redactor":
        """One that knows the same, and learns apart from this."""
        return Redactor(self._known)

    def learn(self, data: Json) -> None:
        """Remember the secrets in a canonical value, so as to hide them elsewhere too."""
        if (text := _dumped(data)) is None or may_hold_one(text):
            self._add(_secrets_in(data))

    def learn_trace(self, trace: Trace) -> None:
        """Remember the secrets anywhere in a trace."""
        self._add(secret for step in trace.steps for secret in step.secrets)
        self.learn([[canonical(s.args, s.tool), s.result, s.raw] for s in trace.steps])
        self.learn([canonical(trace.input, "input"), canonical(trace.output, "output")])
        self.learn([entry.content for entry in trace.memory])

    def text(self, text: str) -> str:
        """*text* with its secrets hidden."""
        if self._known and (quoted := self._quoted(text)):
            text = _any_of(quoted).sub(REDACTED, text)
        return without_credentials(text, REDACTED) if len(text) > 6 else text

    def shortened(self, text: str) -> str:
        """Like :meth:`text`, where a long value may have had its middle cut out for ``...``."""
        parts = self.text(text).split("...")
        for secret in self._known if len(parts) > 1 else ():
            sizes = range(min(len(secret), _LONGEST_REMNANT), _MIN_REMNANT - 1, -1)
            for index in range(1, len(parts)):
                before, after = parts[index - 1 : index + 1]
                if size := next((n for n in sizes if before.endswith(secret[:n])), 0):
                    parts[index - 1] = before[:-size] + REDACTED
                if size := next((n for n in sizes if after.startswith(secret[-n:])), 0):
                    parts[index] = REDACTED + after[size:]
        return "...".join(parts)

    def value(self, data: Json) -> Json:
        """A canonical value with its secrets hidden. One that has none may be returned itself."""
        if (text := _dumped(data)) is None or may_hold_one(text):
            self._add(_secrets_in(data))
        elif not self._known or ("\\" not in text and not self._quoted(text)):
            return data
        return self._hide(data)

    def trace(self, trace: Trace) -> Trace:
        """A copy of a trace with its secrets hidden, and canonical values throughout."""
        self.learn_trace(trace)
        return dataclasses.replace(
            trace,
            steps=tuple(map(self._step, trace.steps)),
            input=self._hide(canonical(trace.input)),
            output=self._hide(canonical(trace.output)),
            notes=tuple(Note(note.position, self.text(note.text)) for note in trace.notes),
            events=tuple(e._replace(data=self._hide(e.data)) for e in trace.events),
            memory=tuple(
                m._replace(
                    key=self.text(m.key), content=self._hide(m.content), intent=self.text(m.intent)
                )
                for m in trace.memory
            ),
            violations=tuple(map(self.text, trace.violations)),
            task=trace.task and self.text(trace.task),
        )

    def _step(self, step: Step) -> Step:
        result, error = self._hide(step.result), step.error
        return dataclasses.replace(
            step,
            tool=self.text(step.tool),
            args=self._hide(canonical(step.args)),
            value=result,
            result=result,
            error=error and dataclasses.replace(error, message=self.text(error.message)),
            raw=step.raw and self.text(step.raw),
            repairs=tuple(map(self.text, step.repairs)),
            secrets=(),
        )

    def _add(self, secrets: Iterable[str]) -> None:
        new = set(secrets) - {"", REDACTED}
        self._known |= new
        self._sizes.update(map(len, new))

    def _quoted(self, text: str) -> frozenset[str]:
        """The known secrets in a text. Where they are many, its stretches are fewer to look up."""
        if len(text) * len(self._sizes) * 4 > len(self._known):
            return frozenset(filter(text.__contains__, self._known))
        stretches = (
            text[n : n + size] for size in self._sizes for n in range(len(text) - size + 1)
        )
        return frozenset(filter(self._known.__contains__, stretches))

    def _hide(self, data: Json) -> Json:
        if isinstance(data, str):
            return self.text(data)
        if isinstance(data, list):
            return [self._hide(item) for item in data]
        if not isinstance(data, dict):
            return data
        tag = tag_of(data)
        if tag == "$secret":
            return REDACTED
        if tag == "$map":
            return type(data)({tag: [[self._hide(k), self._field(k, v)] for k, v in data[tag]]})
        hidden = type(data)()
        for key, item in data.items():
            name = self.text(key)
            while name in hidden:  # two secret keys must not become one entry
                name += "'"
            hidden[name] = self._field(key, item)
        return hidden

    def _field(self, key: Json, item: Json) -> Json:
        return REDACTED if _is_credential(key, item) else self._hide(item)


def _dumped(data: Json) -> str | None:
    """A value as one text, which is far quicker to search than the value is to walk."""
    try:
        return orjson.dumps(data).decode()
    except TypeError:
        return None


def _is_credential(key: Json, item: Json) -> bool:
    empty = item is None or isinstance(item, bool) or item == ""
    return isinstance(key, str) and is_credential_name(key) and not empty


def _secrets_in(data: Json, secret: bool = False, shortest: int = 1) -> Iterator[str]:
    if isinstance(data, str):
        if secret and len(data) >= shortest:
            yield data
        elif ":" in data and may_hold_one(data):  # a result is often JSON in a text
            yield from credentials_in_json(data)
    elif isinstance(data, list):
        for item in data:
            yield from _secrets_in(item, secret, shortest)
    elif isinstance(data, dict):
        for key, item in data["$map"] if tag_of(data) == "$map" else data.items():
            if key == "$secret":
                yield from _secrets_in(item, True)
            elif _is_credential(key, item):
                # A name is weaker evidence than a type, so short values do not spread from it.
                yield from _secrets_in(item, True, 6 if isinstance(item, str) else 16)
            elif isinstance(item, str | list | dict):
                yield from _secrets_in(item, secret, shortest)


@functools.lru_cache(maxsize=1024)
def _is_secret_variable(name: str) -> bool:
    if name in ("PWD", "OLDPWD"):
        return False
    return is_credential_name(name) or name.upper().endswith(("_KEY", "_PASS", "_PAT"))


@functools.lru_cache(maxsize=16)
def _any_of(secrets: frozenset[str]) -> re.Pattern[str]:
    return re.compile(
        "|".join(
            re.escape(text) if len(text) >= _MIN_EMBEDDED else rf"(?<!\w){re.escape(text)}(?!\w)"
            for text in sorted(secrets, key=len, reverse=True)
        )
    )
