"""Putting the plugin's parts to work, once a session turns out to need them."""

import pytest

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.plugin.cassettes import Cassettes
from pytest_ratchet.plugin.gate import Gate
from pytest_ratchet.plugin.ledger import Ledger
from pytest_ratchet.plugin.runner import Runner


def start(config: pytest.Config) -> Runner:
    """Register them all. Only the process that the user started keeps a ledger."""
    try:
        ledger = None
        if not hasattr(config, "workerinput"):
            _check_accept(config)
            ledger = Ledger(config)
        runner = Runner(config, ledger)
        parts = {
            "ledger": ledger,
            "runner": runner,
            "wide": runner.wide,
            "gate": Gate(config),
            "cassettes": Cassettes(config),
        }
    except RatchetError as error:
        raise pytest.UsageError(str(error)) from None
    for name, part in parts.items():
        if part is not None:
            config.pluginmanager.register(part, f"ratchet-{name}")
    return runner


def _check_accept(config: pytest.Config) -> None:
    if config.option.ratchet_accept is None:
        if config.option.ratchet_lock:
            raise RatchetError("--ratchet-lock limits --ratchet-accept, which was not given")
        return
    from pytest_ratchet.baseline.waivers import check_reason

    check_reason(config.option.ratchet_accept)
    if not any(str(arg).startswith("--ratchet-accept") for arg in config.invocation_params.args):
        raise RatchetError(
            "--ratchet-accept counts only on the command line: "
            "in addopts or PYTEST_ADDOPTS it would accept every regression to come"
        )
