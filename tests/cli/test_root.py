import shlex
import subprocess
import sys

import pytest
import typer

import streammetrics as sm
from streammetrics_adapters.cli import COMMANDS, application, parse
from streammetrics_adapters.cli.eval import command
from tests.evaluation.running import BINARY, run


def test_the_version_says_whether_the_engine_is_compiled():
    kind = "compiled" if sm.COMPILED else "pure Python"
    assert run("--version") == (0, f"streammetrics {sm.__version__} ({kind})\n", "")


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_is_listed_and_has_help(name):
    assert name in run("--help").out
    ran = run(f"{name} --help")
    assert (ran.status, f"streammetrics {name}" in ran.out) == (0, True)


@pytest.mark.parametrize(
    ("commands", "unwanted"),
    [([""], {"numpy"}), (list(COMMANDS), {"pyarrow", "scipy", "plotly", "pandas"})],
    ids=["root", "commands"],
)
def test_help_loads_nothing_heavy(commands, unwanted):
    code = (
        "import sys; from streammetrics_adapters.cli import application;"
        f"list(map(application, {commands})); print(*sys.modules)"
    )
    assert not unwanted & set(
        subprocess.check_output([sys.executable, "-c", code], text=True).split()
    )


def test_a_mistake_is_one_line_that_cannot_drive_the_terminal():
    assert run(f"eval 'no\x1b[2J' {BINARY}").error == "no\\x1b[2J: No such file or directory"


@pytest.mark.parametrize(
    "line",
    [
        f"a {BINARY}",
        f"{BINARY} a --pred q b --threshold -0.5 --max-groups=7 - --skip-bad",
        "a --task x --task y -o r.html --labels l --labels m --fail-if 'f1 < 1' --encoding cp1252",
    ],
)
def test_the_quick_parser_reads_what_typer_reads(line):
    def plain(value):
        return list(map(str, value)) if isinstance(value, list | tuple) else str(value)

    theirs = typer.main.get_command(application("eval")).commands["eval"]
    expected = theirs.make_context("eval", shlex.split(line)).params
    found = parse(command, shlex.split(line))
    assert found.keys() == expected.keys()
    assert {k: plain(v) for k, v in found.items() if v} == {
        k: plain(v) for k, v in expected.items() if v
    }


@pytest.mark.parametrize(
    "line", ["-h", "a --tas binary", "a --threshold high", "a --pred", "-- -a"]
)
def test_the_quick_parser_leaves_help_and_mistakes_to_typer(line):
    assert parse(command, line.split()) is None
