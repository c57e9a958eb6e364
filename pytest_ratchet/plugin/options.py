"""The command-line options and ini keys."""

from typing import Literal

import pytest

MARKER = (
    "ratchet(match='exact', ignore=(), tags=(), slack=None, trials=1, pending=False, "
    "cassette=False, may_skip=None, real_store=False): "
    "lock this test's behaviour in a baseline, and fail when it regresses."
)


def add_options(parser: pytest.Parser) -> None:
    """Declare them all."""
    add = parser.getgroup("ratchet", "locking the behaviour of agents").addoption
    add(
        "--ratchet-update",
        action="store_true",
        help="Lock what is new and tighten what improved. A regression still fails.",
    )
    add(
        "--ratchet-accept",
        metavar="REASON",
        help="Lock the selected tests as they now behave, and write a waiver for each loss.",
    )
    add(
        "--ratchet-lock",
        action="append",
        default=[],
        metavar="LOCK",
        help="Limit --ratchet-accept to this lock, or kind of lock. May be repeated.",
    )
    add(
        "--ratchet-record",
        action="store_true",
        help="Call the model in tests with cassette=True, and record its answers.",
    )
    add(
        "--ratchet-once",
        action="store_true",
        help="Lock or record without the second run that finds volatile results.",
    )
    add(
        "--ratchet-base",
        metavar="REF",
        help="Fail unless all that was locked at the merge base with REF holds, or is waived.",
    )
    add(
        "--ratchet-report",
        action="append",
        default=[],
        metavar="FILE",
        help="Write a report: .md, .json or .html. May be repeated.",
    )
    add(
        "--ratchet-tag",
        action="append",
        default=[],
        metavar="TAG",
        help="Run only the marked tests that have this tag. May be repeated.",
    )
    parser.addini("ratchet_match", "The marker's default match: exact or effects.", default=None)
    parser.addini("ratchet_ignore", "Masks for every marked test.", type="linelist")
    parser.addini("ratchet_slack", "The marker's default slack.", type="float", default=None)
    parser.addini("ratchet_trials", "The marker's default trials.", type="int", default=None)


def any_given(config: pytest.Config) -> bool:
    """Whether any of the options was used."""
    options = vars(config.option).items()
    return any(value or value == "" for name, value in options if name.startswith("ratchet_"))


def action_of(config: pytest.Config) -> Literal["check", "update", "accept"]:
    """What this session may do to baselines."""
    if config.option.ratchet_accept is not None:
        return "accept"
    return "update" if config.option.ratchet_update else "check"
