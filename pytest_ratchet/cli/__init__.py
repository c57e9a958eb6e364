"""The ``ratchet`` command.

Each subcommand is the module of its name, imported only when it is asked for. The module has an
``EXAMPLE``, ``add_arguments(parser)``, and ``run(args)``, which returns the exit code.
"""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from pytest_ratchet.errors import RatchetError

COMMANDS = {
    "init": "write a CI workflow that runs the gate",
    "gate": "give one verdict on the reports of many shards",
    "review": "walk the last run's changes, and accept or leave each",
    "retire": "give a protected test up, with a reason",
    "move": "carry baselines across a rename",
    "log": "show when each of a test's locks came and went",
    "diff": "give the verdict on two trace files",
    "pin": "turn a run or a trace file into a marked test",
    "runs": "list the runs in a store",
    "show": "show one run, step by step",
    "verify": "check every hash chain in a store",
    "resolve": "settle a write that is in doubt",
    "errors": "list error fingerprints, or mark one fixed",
    "archive": "archive or prune old runs and idle memory",
    "constraints": "list, explain, export, import, replay, pin or drop constraints",
    "health": "measure how well the constraints are working",
    "publish": "send committed step hashes and events to Kafka",
}
EXIT_CODES = """\
exit codes:
  0    done, and nothing is wrong
  1    a check failed: a regression, a broken chain, an unhealthy store
  2    the command could not be carried out; the message says why
  130  interrupted"""


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit code."""
    words = list(sys.argv[1:] if argv is None else argv) or ["--help"]
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe or console may not have every character
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        args = _parser(words[0]).parse_args(words)
        code: int = args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:  # as under `| head`; the flush at exit must not fail as well
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 2
    except (RatchetError, OSError) as error:
        _complain(error)
        return 2
    except KeyboardInterrupt:
        return 130
    except Exception:  # a fault of ours, and Python's own exit code would read as a failed check
        sys.excepthook(*sys.exc_info())
        return 2
    return code


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="ratchet",
        description="Work with baselines, waivers, runs and constraints.",
        epilog=f"`ratchet COMMAND --help` gives an example.\n\n{EXIT_CODES}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    version = _version() if chosen == "--version" else ""  # which is slow to look up
    parser.add_argument("--version", action="version", version=version)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(
            name, help=summary, description=summary, formatter_class=parser.formatter_class
        )
        if name == chosen:
            module = import_module(f"{__name__}.{name}")
            command.epilog = f"example:\n  {module.EXAMPLE}\n\n{EXIT_CODES}"
            command.set_defaults(run=module.run)
            module.add_arguments(command)
    return parser


def _complain(error: Exception) -> None:
    """A message can quote an argument or a file, and so hold a secret or an escape sequence."""
    from pytest_ratchet.trace.secrets import Redactor
    from pytest_ratchet.trace.text import printable

    lines = Redactor().text(f"ratchet: {error}").split("\n")
    print(*map(printable, lines), sep="\n", file=sys.stderr)


def _version() -> str:
    from importlib.metadata import version

    return version("pytest-agent-ratchet")
