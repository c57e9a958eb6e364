"""How changes are put into words."""

import datetime as dt
import re

from pytest_ratchet.baseline.masks.placeholders import (
    WORD,
    Path,
    common_start,
    displayed,
    is_scalar,
    spelling,
)
from pytest_ratchet.trace.canonical import Json, encode, tag_of
from pytest_ratchet.trace.text import show

ABSENT: Json = object()
"""The side of a difference that has no such field or item."""

_VOLATILE = re.compile(
    r"\d\d:\d\d:\d\d|^1\d{9}(?:\d{3})*(?:\.\d+)?$|[0-9a-f]{8}-[0-9a-f]{4}-"
    r"|(?=[0-9]*[a-f])(?=[a-f]*[0-9])[0-9a-f]{8}|(?=\w*\d)(?=\w*[a-z])(?=\w*[A-Z])\w{12}"
)
_VOLATILE_NAME = re.compile(r"(?:request|trace|span|correlation)_?id|latency|elapsed|nonce", re.I)


def changed(subject: str, path: Path, old: Json, new: Json) -> str:
    """A line such as ``refund: amount 10 -> 10000``."""
    place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)
    start = f"{subject}: {place.removeprefix('.')}".rstrip()
    if old is ABSENT or new is ABSENT:
        kept = show(displayed(new if old is ABSENT else old))
        return f"{start} was added: {kept}" if old is ABSENT else f"{start} is gone, and was {kept}"
    old, new = displayed(old), displayed(new)
    if isinstance(old, str) and isinstance(new, str):
        skip = common_start(old, new) - 30
        if skip > 10:
            old, new = f"...{old[skip : skip + 80]}", f"...{new[skip : skip + 80]}"
    elif isinstance(old, list) and isinstance(new, list):
        skip = common_start(list(map(encode, old)), list(map(encode, new))) - 1
        if skip > 1:
            old, new = ["...", *old[skip:]], ["...", *new[skip:]]
    before, after = show(old), show(new)
    if before == after and tag_of(old) != tag_of(new):
        before, after = (f"{before} ({(tag_of(v) or '$plain')[1:]})" for v in (old, new))
    return f"{start} {before} -> {after}"


def call_text(call: Json) -> str:
    """A step as ``refund(amount=10, order_id="A1")``."""
    args = displayed(call["args"])
    text = ", ".join(f"{key}={show(args[key], 40)}" for key in sorted(args))
    return f"{call['tool']}({text if len(text) <= 90 else text[:87] + '...'})"


def mask_for(root: str, path: Path) -> str:
    """The glob that covers a place."""
    if path and isinstance(path[-1], str) and path not in (("result",), ("raw",)):
        return f"**.{path[-1]}"
    return ".".join([root, *(part if isinstance(part, str) else "*" for part in path)])


def looks_volatile(path: Path, old: Json, new: Json) -> bool:
    """Whether all that changed has the shape of a fresh id or a time. That is only ever a hint."""
    if old is ABSENT or new is ABSENT or not (is_scalar(old) and is_scalar(new)):
        return False
    if path and _VOLATILE_NAME.search(str(path[-1])):
        return True
    before, after = (WORD.findall(spelling(value)[:2000]) for value in (old, new))
    today = dt.date.today().isoformat()
    pairs = [(a, b) for a, b in zip(before, after, strict=False) if a != b]
    return bool(pairs) and all(b == today or all(map(_VOLATILE.search, (a, b))) for a, b in pairs)
