"""What a credential looks like: the names that it goes under, and its well-known formats."""

import functools
import re
from collections.abc import Iterator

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


def may_hold_one(text: str) -> bool:
    """Whether a text could have a credential's name or format in it. Most cannot."""
    return any(map(text.lower().__contains__, _HINTS))


def without_credentials(text: str, mark: str) -> str:
    """*text* with *mark* for each credential that its format or its label gives away."""
    if not may_hold_one(text):
        return text
    return _LABELLED.sub(lambda found: found[found.lastindex or 0] + mark, _FORMATS.sub(mark, text))


def credentials_in_json(text: str) -> Iterator[str]:
    """The values under credentials' names in a text that is JSON, even if it is cut off."""
    return (value for name, value in _FIELD.findall(text) if is_credential_name(name))
