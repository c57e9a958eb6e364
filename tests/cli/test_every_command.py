"""What holds for every subcommand."""

import argparse
import io
import json
import re
import shlex
import subprocess
import sys
from contextlib import closing, redirect_stdout
from pathlib import Path

import pytest

from pytest_ratchet import Harness, tool
from pytest_ratchet.cli import COMMANDS, _parser, main

FILES = {
    "binary": bytes(range(256)),
    "empty": b"",
    "list": b"[1]",
    "deep": b"[" * 100_000,
    "log.json": b'[{"role": "user", "content": "x"}, {"role": "assistant", "content": "y"}]',
}
MISTAKES = [*FILES, "", ".", "no/such", "binary/x", "-1", "9" * 400, "nan", "(", "\udcff", "r1"]


def subcommands(parser):
    actions = (a for a in parser._actions if isinstance(a, argparse._SubParsersAction))
    return next((action.choices for action in actions), {})


def leaves(parser, words):
    """Each parser that takes no further command, with the words that lead to it."""
    below = subcommands(parser).items()
    return [leaf for name, p in below for leaf in leaves(p, [*words, name])] or [(words, parser)]


def exit_code(words):
    try:
        return main(words)
    except SystemExit as exit:
        return exit.code


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, with a store that holds the run ``r1``."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("RATCHET_STORE", raising=False)

    @tool
    def echo(text: str) -> str:
        return text

    with closing(Harness([echo])) as harness, harness.run("r1", task="café") as run:
        run.call("echo", {"text": "é"})
        run.call("unknown", "{")
    Path("log.json").write_bytes(FILES["log.json"])


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_the_exit_codes_and_an_example_that_parses(name, capsys):
    assert exit_code([name, "--help"]) == 0
    example, codes = capsys.readouterr().out.partition("example:\n")[2].split("exit codes:")
    assert codes.split()[0] == "0"
    arguments = re.search(f"ratchet {name}([^>\n]*)", example)[1]
    _parser(name).parse_args([name, *shlex.split(arguments, comments=True)])


# publish would connect to any address, so its mistakes are tried beside the mock cluster.
@pytest.mark.parametrize("name", [name for name in COMMANDS if name != "publish"])
def test_no_mistake_in_an_argument_gives_a_traceback(name, folder, capsys):
    for words, parser in leaves(subcommands(_parser(name))[name], [name]):
        places = [a for a in parser._actions if not a.option_strings]
        options = [a for a in parser._actions if a.option_strings and a.nargs != 0]
        given = ["log.json" if name == "diff" else "r1" for _ in places]
        words += [f"{a.option_strings[0]}=why" for a in options if a.required]
        for wrong in MISTAKES:
            lines = [[*given[:at], wrong, *given[at + 1 :]] for at in range(len(places))]
            lines += [[*given, f"{a.option_strings[-1]}={wrong}"] for a in options]
            for line in lines:
                if wrong in FILES:
                    Path(wrong).write_bytes(FILES[wrong])
                with redirect_stdout(io.TextIOWrapper(io.BytesIO(), encoding="ascii")):
                    code = exit_code([*words, *line])
                said = capsys.readouterr().err
                assert code in (0, 1, 2) and "Traceback" not in said, (words, line, said)
                assert said or code != 2, (words, line)


@pytest.mark.parametrize(
    "line",
    [
        *("runs", "show r1", "verify", "resolve r1", "errors", "archive", "health"),
        *("constraints list", "diff log.json log.json"),
    ],
)
def test_json_is_all_that_is_printed(line, folder, capsys):
    assert main([*line.split(), "--json"]) in (0, 1)
    assert isinstance(json.loads(capsys.readouterr().out), dict | list)


def test_a_message_hides_secrets_and_escape_sequences(folder, capsys):
    key = "sk-" + "A1b2" * 8
    assert main(["diff", f"\x1b[2J {key}", "log.json"]) == 2
    said = capsys.readouterr().err
    assert "cannot read" in said and key not in said and "\x1b" not in said


def test_a_fault_of_ours_does_not_pass_for_a_failed_check(monkeypatch, capsys):
    monkeypatch.setattr("pytest_ratchet.cli.verify.run", lambda args: 1 / 0)
    assert main(["verify"]) == 2
    assert "Traceback" in capsys.readouterr().err


def test_the_bare_command_lists_the_others_and_imports_none_of_them():
    command = [sys.executable, "-X", "importtime", "-m", "pytest_ratchet"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(name in done.stdout for name in COMMANDS)
    assert not any(name in done.stderr for name in ("pydantic", "pytest_ratchet.trace"))
