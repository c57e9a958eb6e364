"""How well the constraints are working, from the runs in a store."""

import datetime as dt
import timeit
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pytest_ratchet.constraints.checker import HIT_EVENT
from pytest_ratchet.constraints.checklist import TOO_LITTLE, YOUNG, checklist
from pytest_ratchet.constraints.constraints import Constraints
from pytest_ratchet.constraints.file import FilePath
from pytest_ratchet.constraints.measures import Measures
from pytest_ratchet.store import Store
from pytest_ratchet.trace import Trace

_PERIODS = ((60, "%Y-%m-%dT%H:%M"), (3_600, "%Y-%m-%dT%H:00"), (86_400, "%Y-%m-%d"))
_MOST_PERIODS = 72
_TOP = 10


def health(
    store: Store, runs: Iterable[tuple[Mapping[str, Any], Trace]], files: Sequence[FilePath] = ()
) -> dict[str, Any]:
    """The report as plain data. *runs* are as ``stored_runs`` gives them, the latest first."""
    by_minute: defaultdict[int, Measures] = defaultdict(Measures)
    by_version: defaultdict[str | None, Measures] = defaultdict(Measures)
    fired: Counter[str] = Counter()
    latest: dict[str, Mapping[str, Any]] = {}
    typical = Trace()
    for entry, trace in runs:
        measures = Measures.of(trace)
        by_minute[int(entry["started"] // 60)] += measures
        by_version[entry["version"]] += measures
        typical = typical if typical.steps else trace
        for hit in (event.data for event in trace.events if event.name == HIT_EVENT):
            fired[hit["id"]] += 1
            latest.setdefault(hit["id"], hit)
    overall = sum(by_version.values(), Measures())

    # The first round also pays for imports, and any may meet a busy moment.
    load = min(timeit.repeat(lambda: _load(store, files, typical), number=1, repeat=3))
    constraints = Constraints(lambda: store, files)
    active = [each for each in constraints if each.is_active]
    hard = [each for each in active if each.learned and each.status == "hard"]
    harms = [result.harm for result in constraints.replay(hard).values()] if hard else []
    quota = next((hit["exploration"] for hit in latest.values() if "exploration" in hit), None)
    harm = max(harms, default=None)
    checks = list(checklist(overall.runs, active, harm=harm, exploration=quota, load=load))
    missed = any(check["status"] == "miss" for check in checks)
    statuses = {each.id: each.status for each in active}
    return {
        "status": TOO_LITTLE if overall.runs < YOUNG else "unhealthy" if missed else "healthy",
        "runs": overall.runs,
        "overall": overall.rates(),
        "over_time": _over_time(by_minute),
        "by_version": [{"version": v, **m.rates()} for v, m in reversed(by_version.items())],
        "checklist": checks,
        "top": [_row(latest[id], statuses.get(id), hits) for id, hits in fired.most_common(_TOP)],
    }


def _load(store: Store, files: Sequence[FilePath], typical: Trace) -> None:
    """What a new worker does before it can check a typical run."""
    constraints = Constraints(lambda: store, files)
    checker = constraints.open(store, task=typical.task, input=None, emit=lambda *_, **__: None)
    for tool in {step.tool for step in typical.steps}:
        checker.constraints_on(tool)


def _over_time(by_minute: Mapping[int, Measures]) -> list[dict[str, Any]]:
    span = 60 * (max(by_minute, default=0) - min(by_minute, default=0))
    form = next((form for size, form in _PERIODS if span < size * _MOST_PERIODS), _PERIODS[-1][1])
    periods: defaultdict[str, Measures] = defaultdict(Measures)
    for minute, measures in sorted(by_minute.items()):
        periods[dt.datetime.fromtimestamp(60 * minute, dt.UTC).strftime(form)] += measures
    return [{"period": period, **measures.rates()} for period, measures in periods.items()]


def _row(hit: Mapping[str, Any], status: str | None, hits: int) -> dict[str, Any]:
    """A constraint that was declared in code is known only from its events."""
    return {
        **{name: hit[name] for name in ("id", "kind", "rule")},
        "status": status or ("soft" if hit["outcome"] == "warned" else "hard"),
        "origin": "learned" if hit["learned"] else "declared",
        "hits": hits,
    }
