"""The report as JSON: for scripts, for shards, and between pytest-xdist's processes."""

import dataclasses
import functools
import json
from typing import Any, cast

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.report import wording
from pytest_ratchet.report.model import Report, Result
from pytest_ratchet.trace.canonical import Json
from pytest_ratchet.trace.text import printable

FORMAT = 1


def dump_report(report: Report) -> str:
    """The report, after a summary for scripts, which reading it back does not rely on."""
    results = wording.ranked(report.results)
    data = {
        "format": FORMAT,
        "failed": report.failed,
        "counts": report.counts,
        "goals": report.goals._asdict(),
        "waived": [],
        "findings": [],
        "tags": {
            tag: {"counts": Report(group).counts, "tests": [result.id for result in group]}
            for tag, group in wording.by_tag(results).items()
        },
        **_plain(dataclasses.replace(report, results=[])),
        "results": [{"status": result.status, **_plain(result)} for result in results],
    }
    for result in data["results"]:
        del result["proposed"], result["proposed_shared"]
    # The standard library, because orjson refuses the lone surrogates that a test id can hold.
    return json.dumps(data) + "\n"


def load_report(content: bytes, name: str) -> Report:
    """Read what :func:`dump_report` wrote. *name* is the file's, for an error."""
    try:
        data = json.loads(content)
        version = data.get("format") if isinstance(data, dict) else None
        if type(version) is int and version > FORMAT:
            raise RatchetError(
                f"{printable(name)} is a report in format {version}, and this release reads "
                f"format {FORMAT}. Upgrade pytest-agent-ratchet."
            )
        if version != FORMAT or "results" not in data:
            raise ValueError('it lacks "format" or "results"')
        return cast(Report, _checked(Report, data))
    except (ValueError, RecursionError) as error:
        raise RatchetError(
            f"{printable(name)} is not a ratchet report: {printable(str(error))}. "
            "Write one with `pytest --ratchet-report shard.json`."
        ) from None


def dump_result(result: Result) -> str:
    """One result, as text that can travel on a pytest report."""
    return json.dumps(_plain(result))


def load_result(text: str) -> Result:
    """Read what :func:`dump_result` wrote."""
    return cast(Result, _checked(Result, json.loads(text)))


def _plain(data: Any) -> Json:
    if isinstance(data, list | tuple):
        return data._asdict() if hasattr(data, "_asdict") else [_plain(item) for item in data]
    if fields := getattr(data, "__dataclass_fields__", None):
        return {name: _plain(getattr(data, name)) for name in fields}
    return data


def _checked(kind: type, data: Json) -> Any:
    from pydantic import ValidationError

    try:
        return _adapter(kind).validate_python(data)
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None


@functools.cache
def _adapter(kind: type) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)
