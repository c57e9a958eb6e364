"""What the words of an error or a user message allow. They can free a retry, never block one."""

import re
from typing import Any

_PASSING = re.compile(
    r"time[d ]*out|tempor(?:a[rli]|[äá]r)|transient|try (?:it )?(?:again|later)|retry|please wait"
    r"|rate.?limit|too many requests|throttl|\bbusy\b|overload|maintenance|outage|bad gateway"
    r"|(?:service|server|backend|upstream|gateway|api|database|system)\W+(?:is )?"
    r"(?:currently )?(?:unavailable|error|down|locked)"
    r"|connection ?(?:error|refused|reset|lost|closed|aborted|failed)|network error|unreachable"
    r"|deadlock|not (?:yet|ready)|in progress|still (?:pending|running|processing)"
    r"|(?:^|error|status|http|code)\W{0,3}(?:429|50[0234])\b"
    # "Try again", "later" and "for now", in other languages.
    r"|reintent|réessa|riprov|erneut|später|(?:más|mais|plus|più) tard|позже|временно"
    r"|稍后|重试|超时|繁忙|暂时|一時的|しばらく|再試行|잠시",
    re.IGNORECASE,
)
_ENGLISH = re.compile(r"\b(?:the|this|that|with|and|you|please|yes|what|let's)\b", re.IGNORECASE)
_CHANGE = re.compile(
    r"\b(?:try|attempt|run|send|submit|do|charge)\b[^.?!]{0,30}\b(?:again|now|once more)\b"
    r"|\bre-?try|another (?:try|go|shot)|\b(?:fixed|resolved|sorted|topped)\b"
    r"|\b(?:is|are|has|have|should|works?)\b[^.?!,]{0,30}\bnow\b"
    r"|(?:\b(?:has|have|just|i|we)|\Wve) (?:just |now |already |been )*"
    r"(?!need|proceed|wanted)(?:\w+ed|paid|put|sent|made|done)\b",
    re.IGNORECASE,
)


def sounds_transient(error: str) -> bool:
    """Whether an error says that it may pass by itself. Message logs carry no categories."""
    return bool(_PASSING.search(error[:500]))


def may_report_a_change(message: Any) -> bool:
    """True unless a user message is plainly English, asks for no retry and tells of no change."""
    if not isinstance(message, str):
        return True
    return not _ENGLISH.search(message) or bool(_CHANGE.search(message))
