"""The pytest plugin's entry point.

Every project that has the package installed loads this module, so it imports next to nothing until
it meets an option, a marker or a baseline.
"""

from __future__ import annotations

import sys
from collections.abc import Generator
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_ratchet.plugin import gate_guard, hooks, options

if TYPE_CHECKING:
    from pytest_ratchet.harness import Harness
    from pytest_ratchet.plugin.fixture import Ratchet
    from pytest_ratchet.plugin.runner import Runner

FOLDERS = pytest.StashKey[set[Path]]()
"""The ``__ratchet__`` folders that collection met. With xdist, the controller has them all."""

_RUNNER: pytest.StashKey[Runner] = pytest.StashKey()
_NAMING_MARKED = pytest.StashKey[bool]()


@pytest.fixture
def ratchet(request: pytest.FixtureRequest) -> Ratchet:
    """Lock traces, values and metrics; inject faults; fuzz tools; crash-test an agent."""
    from pytest_ratchet.plugin.fixture import Ratchet

    return Ratchet(request.node)


@pytest.fixture
def harness() -> Harness:
    """A new harness with no tools, on a throwaway store."""
    from pytest_ratchet.harness import Harness
    from pytest_ratchet.trace import capture

    return Harness(store=None if capture.current else ":memory:")


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    """Offer the ``pytest_ratchet_*`` hooks."""
    pluginmanager.add_hookspecs(hooks)


def pytest_addoption(parser: pytest.Parser) -> None:
    """Offer the options."""
    options.add_options(parser)


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Have the rest of this package imported from its bytecode.

    pytest would parse every module of a plugin's package to rewrite asserts, of which there are
    none, and do so in every run where it cannot keep a cache.
    """
    finder: Any = _PlainImports()
    sys.meta_path.insert(0, finder)
    early_config.add_cleanup(
        lambda: sys.meta_path.remove(finder) if finder in sys.meta_path else None
    )


# As a plugin of its own, the guard could be blocked with `-p no:` while the option stayed.
pytest_cmdline_main = gate_guard.pytest_cmdline_main


@pytest.hookimpl(tryfirst=True, specname="pytest_cmdline_main")
def pytest_cmdline_main_again(config: pytest.Config) -> int | None:
    """Start again if pytest has taken an option's value for a path."""
    if not options.any_given(config) or hasattr(config, "workerinput"):
        return None
    from pytest_ratchet.plugin.rootdir import corrected_args

    if (args := corrected_args(config)) is None:
        return None
    config.stash[gate_guard.PASSED] = True  # the new session has a guard of its own
    return pytest.main(args, config.invocation_params.plugins)


def pytest_configure(config: pytest.Config) -> None:
    """Offer the marker, and start at once if an option asks for something."""
    config.addinivalue_line("markers", options.MARKER)
    config.stash[FOLDERS] = set()
    # syrupy imports this when a test asks for a snapshot. It is amber, and knows traces too.
    if getattr(config.option, "default_extension", "") is None:
        config.option.default_extension = f"{__name__}.snapshots.TraceExtension"
    if options.any_given(config):
        _runner(config)


def pytest_ignore_collect(collection_path: Path, config: pytest.Config) -> bool | None:
    """Notice baselines, and spare pytest the walk through them."""
    if collection_path.name != "__ratchet__":
        return None
    config.stash[FOLDERS].add(collection_path)
    _runner(config)
    return True


@pytest.hookimpl(wrapper=True)
def pytest_generate_tests(metafunc: pytest.Metafunc) -> Generator[None, Any, Any]:
    """Note whether the ids about to be made are those of a marked test."""
    metafunc.config.stash[_NAMING_MARKED] = _any_marked([metafunc.definition])
    return (yield)


def pytest_make_parametrize_id(config: pytest.Config, val: object, argname: str) -> str | None:
    """Keep a secret out of a marked test's id, which is committed with its baseline."""
    if not (isinstance(val, str | bytes) and config.stash.get(_NAMING_MARKED, False)):
        return None
    from pytest_ratchet.trace.secrets import is_secret_parameter

    text = val if isinstance(val, str) else val.decode("latin-1")
    return argname if is_secret_parameter(argname, text) else None


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(
    config: pytest.Config, items: list[pytest.Item]
) -> Generator[None, Any, Any]:
    """Start if a test is marked, whether by its author or by another plugin, and select by tag."""
    if marked := _any_marked(items):
        _runner(config).marks.offer_tags(items)
    result = yield
    if marked or _RUNNER in config.stash or _any_marked(items):
        _runner(config).marks.select_by_tag(items)
    return result


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes(config: pytest.Config) -> None:
    """An xdist controller collects nothing, so it learns from its workers whether to start."""
    config.pluginmanager.register(_Controller(config))


class _PlainImports:
    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, path) if name.startswith("pytest_ratchet.") else None


class _Controller:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Generator[None, Any, Any]:
        if hasattr(report, "ratchet"):
            _runner(self._config).receive(report)
        return (yield)

    def pytest_testnodedown(self, node: Any) -> None:
        if (folders := getattr(node, "workeroutput", {}).get("ratchet_folders")) is not None:
            self._config.stash[FOLDERS].update(map(Path, folders))
            _runner(self._config)
            # If it has only just been registered, this call of the hook leaves it out.
            census: Any = self._config.pluginmanager.get_plugin("ratchet-census")
            census.pytest_testnodedown(node)


def _any_marked(items: list[pytest.Item]) -> bool:
    return any(item.get_closest_marker("ratchet") for item in items)


def _runner(config: pytest.Config) -> Runner:
    if _RUNNER not in config.stash:
        from pytest_ratchet.plugin.start import start

        config.stash[_RUNNER] = start(config)
    return config.stash[_RUNNER]
