"""Secrets, and how they are kept out of everything but the journal."""

import dataclasses
import functools
import os
import re
from collections.abc import Iterable, Iterator

import orjson

from pytest_ratchet.trace.canonical import Json, canonical, tag_of
from pytest_ratchet.trace.model import Note, Step, Trace

REDACTED = "<secret>"

# A shorter secret is hidden where it is a whole word only: "1234" is in many honest ids.
_MIN_EMBEDDED = 8
_MIN_REMNANT, _LONGEST_REMNANT = 4, 400
_CREDENTIAL_WORDS = (
    r"pass(?:word|wd|phrase|code)|pwd|secret|credentials?|authorization|cookies?|jwt|cvv|cvc"
    r"|(?:api|access|secret|private|signing|encryption|license|master|auth|subscription)[_-]?key"
)
_CREDENTIAL_NAME = re.compile(rf"(?:{_CREDENTIAL_WORDS}|token)s?(?:_(?:value|hash|\d+))?$")
# These tokens are cursors, counts and assets: hiding them would hide regressions.
_HARMLESS_NAME = re.compile(
    r"(?:page|next|prev|previous|continuation|cursor|pagination|sync|idempotency|request|stop"
    r"|eos|bos|pad|from|to|base|quote|buy|sell|input|output)_?token$|tokens$"
)
_FORMATS = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:[^-]|-(?!----))*(?:-----END [A-Z ]{0,40}-----)?"
    r"|(?<![A-Za-z0-9])(?:"
    r"sk-(?=[\w-]{0,200}[A-Z0-9])[\w-]{20,}"
    r"|[sr]k_(?:live|test)_\w{16,}|whsec_\w{24,}"
    r"|gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}"
    r"|xox[abeoprs]-[\w-]{10,}|xapp-[\w-]{20,}"
    r"|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{35}|ya29\.[\w-]{20,}"
    r"|(?:hf|gsk|npm)_[A-Za-z0-9]{30,}|(?:pypi|xai)-[\w-]{50,}|SG\.[\w-]{20,30}\.[\w-]{40,}"
    r"|(?<![_-])eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*"
    r")"
)
# Each of these keeps its first group, which says what was hidden.
_LABELLED = re.compile(
    r"(\b[Bb]earer )(?=[\w.~+/=-]{0,64}\d)[\w.~+/=-]{12,}"
    r"|((?i:authorization)\\?[\"']?: ?\\?[\"']?(?:Basic|Bearer|Token) )[\w.~+/=-]+"
    r"|(://[^\s/:@]{0,200}:)[^\s/@]{1,500}(?=@)"
    rf"|((?i:{_CREDENTIAL_WORDS}|(?:access|refresh|auth|session|api|[?&])_?token)=)[^\s&\"'\\<,;]+"
    rf"|((?i:{_CREDENTIAL_WORDS}|(?:access|refresh|auth|session|api)_?token)"
    r"\\?[\"'] ?[:=] ?\\?[\"'])[^\"'\\]+"
    rf"|((?i:{_CREDENTIAL_WORDS})\\?[\"'] ?: ?)\d+"
)
_FIELD = re.compile(r'"([\w.-]{3,80})" ?: ?"([^"\\]{6,})"')
# Every name and format above has one of these in it, so one cheap pass clears ordinary data.
_HINTS = (
    *("-----", "sk-", "k_live", "k_test", "whsec", "ghp_", "gho_", "ghu_", "ghs_", "ghr_"),
    *("github_", "glpat", "xox", "xapp", "akia", "asia", "aiza", "ya29", "hf_", "gsk_", "npm_"),
    *("pypi-", "xai-", "sg.", "eyj", "bearer", "://", "pass", "pwd", "secret", "credential"),
    *("authorization", "cookie", "jwt", "cvv", "cvc", "key", "token"),
)


@functools.lru_cache(maxsize=4096)
def is_credential_name(name: str) -> bool:
    """Whether a key, header or variable of this name holds a secret."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|[-. ]", "_", name[-80:]).lower()
    return bool(_CREDENTIAL_NAME.search(name)) and not _HARMLESS_NAME.search(name)


def environment_secrets() -> Iterator[str]:
    """The present values of the secret environment variables."""
    for name in os.environ:
        if _is_secret_variable(name) and len(value := os.environ[name]) >= _MIN_EMBEDDED:
            yield value


class Redactor:
    """Hides secrets in text and in canonical values, also where one is quoted in a longer text.

    It knows the secret environment variables as they are when it is made, the texts in *known*,
    and every secret in the values that it has been shown.
    """

    def __init__(self, known: Iterable[str] = ()) -> None:
        self._known = {*known, *environment_secrets()} - {""}
        self._pattern: re.Pattern[str] | None = None

    def learn(self, data: Json) -> None:
        """Remember the secrets in a canonical value, so as to hide them elsewhere too."""
        if (text := _dumped(data)) is None or _hinted(text):
            self._add(_secrets_in(data))

    def learn_trace(self, trace: Trace) -> None:
        """Remember the secrets anywhere in a trace."""
        self._add(secret for step in trace.steps for secret in step.secrets)
        self.learn([[canonical(s.args, s.tool), s.result, s.raw] for s in trace.steps])
        self.learn([canonical(trace.input, "input"), canonical(trace.output, "output")])
        self.learn([entry.content for entry in trace.memory])

    def text(self, text: str) -> str:
        """*text* with its secrets hidden."""
        if self._known:
            text = self._known_pattern().sub(REDACTED, text)
        if len(text) > 6 and _hinted(text):
            text = _FORMATS.sub(REDACTED, text)
            text = _LABELLED.sub(lambda found: found[found.lastindex or 0] + REDACTED, text)
        return text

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
        if (text := _dumped(data)) is None or _hinted(text):
            self._add(_secrets_in(data))
        elif not self._known or ("\\" not in text and not self._known_pattern().search(text)):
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

    def _known_pattern(self) -> re.Pattern[str]:
        if self._pattern is None:
            self._pattern = _any_of(frozenset(self._known))
        return self._pattern

    def _add(self, secrets: Iterable[str]) -> None:
        if new := set(secrets) - self._known - {"", REDACTED}:
            self._known |= new
            self._pattern = None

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


def _hinted(text: str) -> bool:
    lowered = text.lower()
    return any(map(lowered.__contains__, _HINTS))


def _is_credential(key: Json, item: Json) -> bool:
    empty = item is None or isinstance(item, bool) or item == ""
    return isinstance(key, str) and is_credential_name(key) and not empty


def _secrets_in(data: Json, secret: bool = False, shortest: int = 1) -> Iterator[str]:
    if isinstance(data, str):
        if secret and len(data) >= shortest:
            yield data
        elif ":" in data and _hinted(data):  # a result is often JSON in a text
            yield from (text for name, text in _FIELD.findall(data) if is_credential_name(name))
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
