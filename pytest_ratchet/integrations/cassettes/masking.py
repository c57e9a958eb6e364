"""Taking secrets, and what the test's masks cover, out of requests and responses."""

import base64
import functools
import re
from collections import Counter
from collections.abc import Callable, Sequence

from pytest_ratchet.baseline.masks.evidence import Evidence
from pytest_ratchet.baseline.masks.named import NamedMasks
from pytest_ratchet.baseline.masks.placeholders import IGNORED, Ignored
from pytest_ratchet.baseline.settings import Mask
from pytest_ratchet.integrations.cassettes import streams
from pytest_ratchet.integrations.cassettes.placeholders import (
    JSON_TEXT,
    NUMBER,
    PLACEHOLDER,
    Values,
    can_be_followed,
    follower,
    gaps,
    parsed,
    spelled,
)
from pytest_ratchet.trace.canonical import Json
from pytest_ratchet.trace.credentials import is_credential_name
from pytest_ratchet.trace.secrets import REDACTED, Redactor

_MASKED = re.compile("<(secret|now|tmp)>")
_CALL_IDS = ("tool_call_id", "tool_use_id", "call_id")
_HOLDS_A_RESULT = ("content", "output", "text")
_QUERY_SECRETS = re.compile(r"(?i)key|sig|.*signature")


class Masking:
    """Masks the exchanges of one execution, which it has to be given in order.

    A masked value in a request gets a numbered placeholder. So does a later answer that quotes it.
    """

    def __init__(self, masks: Sequence[Mask], redactor: Redactor, evidence: Evidence) -> None:
        self.redactor, self.evidence = redactor, evidence
        self.values: Values = {}
        self._masks = NamedMasks([m if isinstance(m, str) else _for_json(m) for m in masks])
        self._names: dict[str, str] = {}
        self._followed: dict[str, str] = {}
        self._follower: Callable[[Json], Json] | None = None
        self._counts = Counter[str]()
        self._tools: dict[str, str] = {}
        self._asking = False

    def request(self, request: Json) -> Json:
        """A request as it is stored and matched."""
        self._asking, request = True, dict(request)
        if "query" in request:
            request["query"] = {
                name: self._name("secret", value) if _QUERY_SECRETS.fullmatch(name) else value
                for name, value in request["query"].items()
            }
        if isinstance(body := request.get("body"), dict):
            # A mask for a field of a result must not cover the parameter of that name.
            rest = {key: item for key, item in body.items() if key != "tools"}
            request["body"] = body | self._masks.mark_fields(rest, "request")
        return self._walk(request)

    def response(self, response: Json) -> Json:
        """A response as it is stored."""
        self._asking, response = False, dict(response)
        if "base64" in response:
            text = self.redactor.text(base64.b64decode(response["base64"]).decode("latin-1"))
            response["base64"] = base64.b64encode(text.encode("latin-1")).decode()
        if "stream" in response:
            response["stream"] = streams.changed_whole(response["stream"], self._walk)
        kept = ("status", "base64")
        masked = {key: item if key in kept else self._walk(item) for key, item in response.items()}
        return _without_logprobs(masked) if "<secret" in str(masked) else masked

    def _walk(self, data: Json, parent: str = "", root: str = "request") -> Json:
        if isinstance(data, Ignored):
            self.redactor.learn(data.value)
            return self._name("ignored", data.value)
        if isinstance(data, list):
            return [self._walk(item, parent, root) for item in data]
        if isinstance(data, dict):
            return self._fields(data, parent, root)
        if not isinstance(data, str):
            if self._asking and self.evidence.mask(data) != data:
                return {NUMBER: self._name("now", data)}
            return self._follow(data)
        if (inner := parsed(data)) is None:
            is_result = self._asking and root != "request" and parent in _HOLDS_A_RESULT
            marked = self._masks.mark(data, root, data) if is_result else data
            return self._text(marked) if isinstance(marked, str) else self._walk(marked)
        if self._asking:
            return {JSON_TEXT: self._walk(self._masks.mark(inner, root, inner))}
        # The model's own spelling is kept where it can be.
        return data if (masked := self._walk(inner)) == inner else {JSON_TEXT: masked}

    def _fields(self, data: Json, parent: str, root: str) -> Json:
        call = data["function"] if isinstance(data.get("function"), dict) else data
        if isinstance(tool := call.get("name"), str):
            self._tools[str(data.get("call_id") or data.get("id"))] = tool
        for key in _CALL_IDS:
            if key in data:
                root = f"{self._tools.get(str(data[key]))}.result"
        fields: Json = {}
        for key, item in data.items():
            name = self._text(key)
            if key == "logprobs":  # it has a "token" for each word
                fields[name] = item
            elif _is_credential(parent, key, item):
                self.redactor.learn({key: item})
                fields[name] = self._name("secret", item.value if type(item) is Ignored else item)
            else:
                fields[name] = self._walk(item, key, root)
        return fields

    def _text(self, text: str) -> str:
        masked = self.redactor.text(text)
        masked = self.evidence.mask(masked) if self._asking else masked
        if masked != text:
            parts = _MASKED.split(masked)
            for count, value in enumerate(gaps(parts[::2], text) or [""] * (len(parts) // 2)):
                parts[2 * count + 1] = self._name(parts[2 * count + 1], value)
            masked = "".join(parts)
        return str(self._follow(masked))

    def _name(self, kind: str, value: Json) -> str:
        text = spelled(value)
        if PLACEHOLDER.fullmatch(text):
            return text
        if text not in self._names:
            if not self._asking:  # a replay would have nothing to fill it with
                return REDACTED
            self._counts[kind] += 1
            name = self._names[text] = f"<{kind}#{self._counts[kind]}>"
            self.values[name] = value
            if not isinstance(value, list | dict) and can_be_followed(text):
                self._followed[text], self._follower = name, None
        return self._names[text]

    def _follow(self, data: Json) -> Json:
        self._follower = self._follower or follower(self._followed)
        return self._follower(data)


def _for_json(mask: Callable[..., Json]) -> Callable[..., Json]:
    """syrupy's ``path_type`` refuses a date at its path once that has been sent as text."""

    @functools.wraps(mask)
    def lenient(**where: Json) -> Json:
        try:
            return mask(**where)
        except TypeError:
            return IGNORED

    return lenient


def _is_credential(parent: str, key: str, item: Json) -> bool:
    is_schema = parent in ("properties", "$defs", "definitions") and isinstance(item, dict)
    return is_credential_name(key) and bool(item) and item is not True and not is_schema


def _without_logprobs(data: Json) -> Json:
    """They would spell a secret out, piece by piece."""
    if isinstance(data, list):
        return [_without_logprobs(item) for item in data]
    if isinstance(data, dict):
        return {k: None if k == "logprobs" else _without_logprobs(v) for k, v in data.items()}
    return data
