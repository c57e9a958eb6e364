"""What a session says beyond its tests' own results: the gate, orphans, skipped and stale locks."""

import posixpath
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from pytest_ratchet.baseline import files
from pytest_ratchet.baseline.gate import review
from pytest_ratchet.baseline.gate.attendance import ORPHANED, Absence
from pytest_ratchet.baseline.gate.names import Placed, real, top_of
from pytest_ratchet.baseline.gate.renames import renamed
from pytest_ratchet.baseline.gate.tree import Tree, in_folders, place
from pytest_ratchet.baseline.gate.wording import Wording
from pytest_ratchet.baseline.shared import folders
from pytest_ratchet.errors import RatchetError
from pytest_ratchet.plugin import FOLDERS, gate_cache
from pytest_ratchet.plugin.gate_census import Census
from pytest_ratchet.plugin.gate_guard import PASSED, base_of
from pytest_ratchet.report.model import Finding, Report, Result, Waived

if TYPE_CHECKING:
    from pytest_ratchet.baseline.gate import verdict

_WRITING = ("accept", "update", "record")


class Gate:
    """A plugin that adds to the session's report. Making it fails if the gate cannot be run."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._census = Census(config)
        config.pluginmanager.register(self._census, "ratchet-census")
        ref, root = base_of(config), real(config.rootpath)
        self._wording = Wording(root, real(config.invocation_params.dir), ref or "")
        self._changed: list[tuple[str, Result]] = []
        self._locked: list[str] = []
        self._gate: verdict.Gate | None = None
        if ref is not None and not hasattr(config, "workerinput"):
            from pytest_ratchet.baseline.gate.verdict import Gate

            _refuse_untyped_writing(config)
            self._gate = Gate(self._project, self._wording)

    def pytest_ratchet_result(self, result: Result) -> None:
        """Keep what may be a rename, or may be accepted later."""
        if result.proposed:
            self._changed.append((self._census.path(result.file), result))
        elif result.written and not result.protected:
            self._locked.append(self._census.path(result.file))

    @pytest.hookimpl(tryfirst=True)
    def pytest_ratchet_report(self, report: Report) -> None:
        """Add all that no single test can tell."""
        proposals = self._judge(self._gate, report) if self._gate else []
        tree = in_folders(real(folder.parent) for folder in self._config.stash[FOLDERS])
        absences = self._absences(tree)
        self._name_the_skipped(absences, report)
        orphans = [each for each in absences if each.fate in ORPHANED and not each.excused]
        orphans = orphans if orphans and self._is_full() else []
        if orphans and not self._gate:
            orphans = self._retire_unused(_certain(orphans, tree), report)
            new = [*self._unlocked(), *tree.load(self._locked)[0]]
            renames = renamed([each.placed for each in orphans], new)
            report.findings += [Finding(*self._wording.absent(each, renames)) for each in orphans]
        if self._gate or self._config.option.ratchet_report:
            self._name_other_failures(report)
        if any(path.lower().endswith(".json") for path in self._config.option.ratchet_report):
            self._add_evidence(report)
        if cache := getattr(self._config, "cache", None):
            fates = self._census.attendance.fates
            report.stale |= gate_cache.stale(cache, tree, fates, self._wording)
            regressed = [each for each in self._changed if each[1].status == "regressed"]
            proposals += gate_cache.regressions(regressed)
            gate_cache.keep(cache, [*proposals, *gate_cache.orphans(orphans, self._wording)])
        self._config.stash[PASSED] = not report.failed

    @property
    def _project(self) -> str:
        start = posixpath.commonpath(self._census.paths or [self._wording.cwd])
        # The root folder alone will not do: a new ini file in one of the paths would become it.
        wide = posixpath.commonpath([start, self._wording.root])
        top = top_of(Path(start))
        return max(wide, real(top), key=len) if top else wide

    def _judge(self, gate: "verdict.Gate", report: Report) -> list[review.Proposal]:
        from pytest_ratchet.baseline.gate.accept import accept

        option, attendance = self._config.option, self._census.attendance
        if option.ratchet_accept is not None:
            selected, only = self._selected, option.ratchet_lock
            accept(gate, attendance, option.ratchet_accept, selected=selected, only=only)
        outcome = gate.verdict(attendance, self._unlocked())
        report.base, report.commit = self._wording.ref, gate.repository.head()
        report.findings += [Finding(*problem) for problem in outcome.problems]
        listed = {each.path for each in outcome.waived}
        others = [each for each in report.waived if each.path not in listed]
        report.waived[:] = [*(Waived(*each) for each in outcome.waived), *others]
        report.moved |= outcome.moved
        return [*gate_cache.unwaived(outcome.unwaived, self._wording)]

    def _selected(self, path: str) -> bool:
        census = self._census
        fate = census.attendance.fates.get(path)
        if census.narrowed:
            return fate in ("passed", "skipped")
        return fate == "passed" or census.takes_in(path)

    def _absences(self, tree: Tree) -> list[Absence]:
        attendance = self._census.attendance
        # A run of one test does not pay for reading the baselines of all the others.
        if self._census.narrowed and "skipped" not in attendance.collectors.values():
            return []
        return attendance.absences(tree)[0]

    def _name_the_skipped(self, absences: Sequence[Absence], report: Report) -> None:
        """Tests in a file that was skipped as a whole have no result of their own."""
        say, fates = self._wording, self._census.attendance.fates
        report.results += [
            Result(
                say.name(placed.name),
                "skipped",
                tags=placed.baseline.tags,
                path=say.path(placed.name.test_file),
                file=say.path(placed.name.path),
                protected=True,
                detail="skipped during collection",
            )
            for placed, fate, _ in absences
            if fate == "skipped" and placed.name.path not in fates
        ]

    def _name_other_failures(self, report: Report) -> None:
        """A verdict or a report must not look green while a test that is not marked fails."""
        known = {result.id for result in report.results}
        report.results += [
            Result(id, "failed", path=id.partition("::")[0], detail="see pytest's own output")
            for id in self._census.failed
            if id.removesuffix(" (shared)") not in known
        ]

    def _retire_unused(self, orphans: list[Absence], report: Report) -> list[Absence]:
        """An accept gives up what no test shares any more. Returns the other *orphans*."""
        option, say = self._config.option, self._wording
        if option.ratchet_accept is None or option.ratchet_lock:
            return orphans
        from pytest_ratchet.baseline.gate.retire import retire

        unused = [each.placed for each in orphans if each.fate == "unused"]
        for placed, path, waiver in retire(unused, option.ratchet_accept):
            told = waiver.reason, tuple(waiver.changes), waiver.date, say.path(path.as_posix())
            report.waived.append(Waived(say.name(placed.name), *told))
        return [each for each in orphans if each.fate != "unused"]

    def _is_full(self) -> bool:
        census = self._census
        homes = self._config.rootpath.rglob(files.FOLDER) if census.paths else ()
        of_tests = (home for home in homes if any(files.baselines_in(home)))
        return not census.narrowed and all(census.takes_in(real(home)) for home in of_tests)

    def _unlocked(self) -> list[Placed]:
        """The tests that had no baseline when the session began."""
        new = [(path, result) for path, result in self._changed if not result.protected]
        return [place(path, r.proposed.encode()) for path, r in new if r.proposed]

    def _add_evidence(self, report: Report) -> None:
        from pytest_ratchet.baseline.gate.shards import Shard

        census = self._census
        try:
            shard = Shard.of(self._project, census.attendance, interrupted=census.interrupted)
        except RatchetError as error:  # the report is still of use, if not as a shard
            report.evidence = {"error": str(error)}
        else:
            report.commit, report.evidence = shard.commit, shard.model_dump()


def _certain(orphans: list[Absence], tree: Tree) -> list[Absence]:
    """*orphans*, less what a test may share whose folder the run never entered."""
    seen = set(map(Path, tree.baselines))
    kept = {each.placed.folder for each in orphans if each.fate == "unused"}
    unsure = {folder for folder in kept if folders.has_sharers(Path(folder), seen)}
    return [each for each in orphans if each.fate != "unused" or each.placed.folder not in unsure]


def _refuse_untyped_writing(config: pytest.Config) -> None:
    typed = {str(word).partition("=")[0] for word in config.invocation_params.args}
    for name in _WRITING:
        if getattr(config.option, f"ratchet_{name}", None) and f"--ratchet-{name}" not in typed:
            raise RatchetError(
                f"--ratchet-{name} comes from addopts or a plugin, so the gate would judge files "
                "that the run itself wrote. Take it out of the configuration."
            )
