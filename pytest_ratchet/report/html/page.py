"""Templates, and the filters and the security policy that they all have."""

import base64
import datetime as dt
import functools
import hashlib
import json
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from pytest_ratchet.report import wording
from pytest_ratchet.trace.canonical import Json
from pytest_ratchet.trace.text import plain, printable, show

_VALUE_LIMIT = 4000


def render(template: str, **data: object) -> str:
    """A whole page."""
    return _environment().get_template(template).render(data)


@functools.cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        finalize=_visible,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    style, script = (
        (files(__package__) / "templates" / name).read_text("utf-8")
        for name in ("page.css", "page.js")
    )
    environment.globals.update(
        style=Markup(style),
        script=Markup(script),
        policy=f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
        "base-uri 'none'; form-action 'none'",
    )
    environment.filters.update(
        block=_block,
        clipped=wording.clipped,
        clock=_clock,
        counted=wording.count,
        number=_number,
        percent=_percent,
        seconds=_seconds,
        show=show,
    )
    return environment


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _visible(value: object) -> object:
    """Escaping stops markup, but not control characters and direction overrides."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _block(data: Json) -> Markup:
    """A canonical value over as many lines as it needs."""
    data = plain(data)
    text = data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)
    if len(text) <= _VALUE_LIMIT and not isinstance(data, str):
        text = json.dumps(data, ensure_ascii=False, indent=2)
    elif len(text) > _VALUE_LIMIT:
        text = f"{text[:_VALUE_LIMIT]}\n... and {len(text) - _VALUE_LIMIT:,} more characters"
    return Markup("\n").join(map(printable, text.split("\n")))


def _number(value: float | None) -> str:
    if value is None:
        return "–"
    return f"{round(value):,}" if isinstance(value, int) or abs(value) >= 1e6 else f"{value:,.6g}"


def _percent(value: float | None) -> str:
    return "–" if value is None else f"{round(value * 100, 1):g}%"


def _seconds(value: float) -> str:
    for size, unit in (
        (86400, "d"),
        (3600, "h"),
        (60, "min"),
        (1, "s"),
        (1e-3, "ms"),
        (1e-6, "µs"),
    ):
        if value >= size:
            return f"{float(f'{value / size:.3g}'):g} {unit}"
    return "0"


def _clock(time: float) -> str:
    return dt.datetime.fromtimestamp(time, dt.UTC).strftime("%Y-%m-%d %H:%M:%S UTC")
