"""What ``attach`` was told, and the tools that follow from it."""

import warnings
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import NamedTuple, TypedDict

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.harness import Harness, Run, current_run
from pytest_ratchet.harness.admission import admit
from pytest_ratchet.harness.arguments.problems import listed
from pytest_ratchet.harness.groups import AnyTool, Snapshot
from pytest_ratchet.harness.tickets import checked_scopes
from pytest_ratchet.harness.tools.model import names_of
from pytest_ratchet.harness.tools.options import Options
from pytest_ratchet.integrations.attached.offers import Offer, build

_MOST_KEPT = 256
_READ: Options = {"effect": "read"}


class Settings(TypedDict, total=False):
    """The keywords of every ``attach``."""

    reads: Iterable[str]
    """The names of the tools that have no side effect."""
    options: Mapping[str, Options]
    """For a tool's name, any options of ``@tool``."""
    scopes: Iterable[str]
    """The ticket of each run that the agent opens by itself."""
    task: str | None
    """The task of each run that the agent opens by itself."""


class Offered(NamedTuple):
    """The harness's tools for some of a framework's."""

    snapshot: Snapshot
    by_offer: dict[Offer, AnyTool]


class Attachment:
    """One agent's harness and settings. It outlives the agent's runs, so tools are built once."""

    def __init__(
        self,
        harness: Harness | None,
        *,
        reads: Iterable[str] = (),
        options: Mapping[str, Options] | None = None,
        scopes: Iterable[str] = (),
        task: str | None = None,
    ) -> None:
        if not isinstance(harness, Harness | None):
            raise RatchetError(f"attach() takes a Harness after the agent, not {harness!r}.")
        self.harness = harness or Harness()
        self._joins_any = harness is None
        self.scopes, self.task = checked_scopes(scopes), task
        self._options = dict(options or {})
        for name, given in self._options.items():
            self._check(name, given)
        for name in names_of(reads):
            given = self._options[name] = _READ | self._options.get(name, {})
            if given["effect"] != "read":
                raise RatchetError(f"{name} is in reads, and its options make it a write.")
        self._seen: set[str] = set()
        self.unseen = set(self._options)
        """The names in the settings that no tool has had so far."""
        self._offered: dict[tuple[tuple[Offer, ...], Snapshot], Offered] = {}

    def tools(self, offers: tuple[Offer, ...], declared: Snapshot) -> Offered:
        """The tools for some offers, given those of the run's harness."""
        if (offered := self._offered.get((offers, declared))) is None:
            if len(self._offered) >= _MOST_KEPT:
                self._offered.clear()
            offered = self._offered[offers, declared] = self._admit(offers, declared.tools)
        return offered

    def run_to_join(self) -> Run | None:
        """The open run that the running code is in, if the agent belongs in it."""
        run = current_run()
        return (
            run
            if run and run.is_open and (self._joins_any or run.harness is self.harness)
            else None
        )

    def check_names(self, names: Iterable[str], *, complete: bool) -> None:
        """Note the agent's tools. If it has no others, a setting that names none is an error."""
        if self.unseen:
            self._seen.update(names)
            self.unseen = self.unseen - self._seen
            if complete and self.unseen:
                raise RatchetError(self._about_unseen())

    def warn_of_names(self) -> None:
        """Tell, once, of settings that have matched no tool, where tools come and go."""
        if self.unseen:
            words, self.unseen = self._about_unseen(), set()
            warnings.warn(words, stacklevel=2)

    def _about_unseen(self) -> str:
        name = min(self.unseen)
        if near := get_close_matches(name, self._seen, 1):
            advice = f"Is it {near[0]}?"
        else:
            advice = f"There are: {listed(sorted(self._seen)) or 'none'}."
        return f"attach() names {listed(sorted(self.unseen))}, and no tool is called so. {advice}"

    def _check(self, name: str, given: Options) -> None:
        if not isinstance(given, Mapping):
            raise RatchetError(f'The options of {name} are a dict, such as {{"timeout": 5}}.')
        if unknown := given.keys() - Options.__optional_keys__:
            known = ", ".join(sorted(Options.__optional_keys__))
            raise RatchetError(f"Tool {name}: {min(unknown)} is not an option. There are: {known}.")
        fallback = build(Offer(name), None, given).fallback
        if isinstance(fallback, str) and fallback not in self.harness.tools:
            raise RatchetError(
                f"Tool {name}: its fallback is a function or one of the harness's own tools, "
                f"and {fallback} is neither."
            )

    def _admit(self, offers: tuple[Offer, ...], declared: Mapping[str, AnyTool]) -> Offered:
        options = self._options
        by_offer = {o: build(o, declared.get(o.name), options.get(o.name, {})) for o in offers}
        tools = {offer.name: tool for offer, tool in by_offer.items()}
        self.check_names(tools, complete=False)
        # The rest have nothing to be admitted on but their schema, which has been checked.
        given = [t for n, t in tools.items() if n in declared or options.get(n, _READ) != _READ]
        return Offered(Snapshot(tools, admit(given) if given else {}), by_offer)
