"""The outputs of `eval`, its exit status, and `merge`."""

import csv
import io
import os
import subprocess
import sys
from pathlib import Path

import pytest

import streammetrics as sm
from tests.evaluation.running import BINARY, evaluate, run, write

HEADER = "y,p,q,site,t\n"
LINES = [f"{i % 2},{i % 7 / 7},{i % 5 / 5},s{i % 3},2024-03-0{1 + i % 4}\n" for i in range(40)]
CSV = HEADER + "".join(LINES)


@pytest.fixture(autouse=True)
def _logs(_in_a_folder):
    write("log", CSV)
    write("a", HEADER + "".join(LINES[:15]))
    write("b", HEADER + "".join(LINES[15:]))


def test_json_is_the_suites_dict_with_null_for_what_is_undefined():
    figures = evaluate("y,p\n1,0.9\n", BINARY).figures
    assert list(figures) == list(sm.Binary().get())
    assert (figures["recall"], figures["roc_auc"]) == (1, None)


def test_the_table_has_the_figures_and_the_notes():
    write("log", CSV + ",0.5,0.5,s0,\n")
    ran = run(f"eval log {BINARY} --pred q --by site")
    assert (ran.status, ran.err) == (0, "")
    for part in ("roc_auc", "0.5000", "s2", "Left out 1 row with an empty 'y'."):
        assert part in ran.out


def test_csv_has_a_row_for_the_whole_each_group_and_each_window():
    ran = run(f"eval log {BINARY} --by site --time t --window 2d --format csv")
    rows = list(csv.DictReader(io.StringIO(ran.out)))
    assert [(row["group"], row["start"][:10], row["n"]) for row in rows] == [
        ("", "", "40"),
        ("s0", "", "14"),
        ("s1", "", "13"),
        ("s2", "", "13"),
        ("", "2024-02-29", "10"),
        ("", "2024-03-02", "20"),
        ("", "2024-03-04", "10"),
    ]


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1+2", "@SUM(A1)", "a;=1+1", "a\t=1"])
def test_text_in_csv_is_no_formula(name):
    write("log", f'y,p,site\n1,0.9,"{name}"\n')
    out = run(f"eval log {BINARY} --by site --format csv").out
    cell = list(csv.DictReader(io.StringIO(out)))[1]["group"]
    assert cell.replace("'", "") == name
    assert not any(part[0] in "=+-@" for part in cell.replace("\t", ";").split(";"))


def test_the_name_of_the_output_gives_its_format():
    write("log", CSV.replace("s1", "</script><b>"))
    for name in ("r.html", "r.json", "r.txt"):
        assert run(f"eval log {BINARY} --by site -o {name}") == (0, "", "")
    page = Path("r.html").read_text("utf-8")
    assert "\\u003c/script>\\u003cb>" in page
    assert "<script src" not in page
    assert (
        Path("r.json").read_text("utf-8") == run(f"eval log {BINARY} --by site --format json").out
    )
    assert "roc_auc" in Path("r.txt").read_text("utf-8")


@pytest.mark.parametrize(
    ("rules", "status", "said"),
    [
        ("--fail-if 'f1 < 0.8' --fail-if 'n < 2'", 0, ""),
        ("--fail-if 'f1 < 0.8' --fail-if 'n < 3'", 1, "failed: n < 3: n is 2\n"),
        ("--fail-if 'roc_auc < 0.8'", 1, "failed: roc_auc < 0.8: roc_auc is undefined\n"),
        ("--pred q --fail-if 'recall < 80%'", 1, "failed: recall < 0.8: recall of 'q' is 0.5\n"),
    ],
)
def test_fail_if_sets_the_status_after_the_report(rules, status, said):
    ran = evaluate("y,p,q\n1,0.9,0.9\n1,0.8,0.1\n", f"{BINARY} {rules}")
    assert (ran.status, ran.err, '"f1"' in ran.out) == (status, said, True)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--fail-if 'recal < 1'", "did you mean 'recall'?"),
        ("--format jsn", "did you mean 'json'?"),
        ("--output ./log", "would be overwritten"),
        ("--output x --save x", "would be overwritten"),
        ("--save no/x", "its folder does not exist"),
    ],
)
def test_wrong_outputs_are_refused_before_reading(flags, message):
    write("log", "")
    assert message in run(f"eval log {BINARY} {flags}").error


@pytest.mark.parametrize("link", [os.link, os.symlink])
@pytest.mark.parametrize("flag", ["--output", "--save"])
def test_an_input_is_not_overwritten_through_a_link(link, flag):
    link("log", "other")
    assert "would be overwritten" in run(f"eval log {BINARY} {flag} other").error
    assert Path("log").read_text("utf-8") == CSV


def test_nor_is_the_file_on_standard_input(monkeypatch):
    with Path("log").open() as file:
        monkeypatch.setattr(sys, "stdin", file)
        assert "would be overwritten" in run(f"eval - {BINARY} -o log").error


def test_an_unexpected_failure_is_not_taken_for_a_failed_rule(monkeypatch):
    monkeypatch.setattr("streammetrics_adapters.report.results.as_json", lambda *_: 1 / 0)
    ran = evaluate(CSV, f"{BINARY} --fail-if 'n < 1'")
    assert (ran.status, "ZeroDivisionError" in ran.err) == (2, True)


@pytest.mark.parametrize("more", ["", "--pred q", "--by site --time t --window 1d"])
def test_merged_states_give_the_report_of_all_rows(more):
    for name in "ab":
        assert run(f"eval {name} {BINARY} {more} --save {name}.state").status == 0
    assert run("merge a.state b.state --save both --fail-if 'n < 41'").status == 1

    def figures(line):
        rows = csv.reader(io.StringIO(run(f"{line} --format csv").out))
        return [float(c) if "." in c else c for row in rows for c in row[1:]]

    assert figures("merge both") == pytest.approx(figures(f"eval log {BINARY} {more}"))


def test_states_are_those_of_the_library():
    run(f"eval log {BINARY} --save state")
    assert sm.from_bytes(Path("state").read_bytes()).n == 40
    mae = sm.MAE()
    mae.update(1, 3)
    write("mae", mae.to_bytes())
    assert run("merge mae --format json").figures == {"n": 1, "mae": 2}


def test_what_cannot_be_merged_says_why():
    run(f"eval a {BINARY} --save one")
    run(f"eval b {BINARY} --threshold 0.3 --save other")
    run(f"eval b {BINARY} --pred q --save two")
    two = Path("two").read_bytes()
    write("cut", two[:-9])
    write("newer", two[:4] + b"\x63" + two[5:])
    for files, message in {
        "one other": "other: cannot merge two unlike Binary: threshold is 0.5 in one and 0.3",
        "one two": "two: it has the models ['p', 'q'], but one has one model",
        "one ./one": "would count twice",
        "log": "log: this is not a saved metric",
        "cut": "cut short or damaged",
        "newer": "format version 99",
        "absent": "absent: No such file",
    }.items():
        assert message in run(f"merge {files}").error


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_progress_bar_and_an_ascii_locale_no_traceback():
    write("log", CSV.replace("s1", "Zürich"))
    command = [Path(sys.executable).with_name("streammetrics"), "eval", "log", "--by", "site"]
    env = os.environ | {"TERM": "xterm", "PYTHONIOENCODING": "ascii"}
    screen, terminal = os.openpty()
    with os.fdopen(screen, "rb", 0) as shown, os.fdopen(terminal, "wb") as stderr:
        out = subprocess.check_output([*command, *BINARY.split()], stderr=stderr, env=env)
        assert b"Reading" in shown.read(4096)
    assert rb"Z\xfcrich" in out
