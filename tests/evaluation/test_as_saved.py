"""Files as people and spreadsheets save them: the clean file's figures, or the cause."""

import csv
import io
import re
from datetime import datetime, timedelta

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from streammetrics_adapters.sources.files import formats as sources
from tests.evaluation.running import BINARY, REGRESSION, evaluate

START = datetime(2024, 3, 12, 8)
ROWS = [
    [f"site {i % 2}", START + timedelta(hours=13 * i), i % 3 == 0, (i * 37 % 64) / 64]
    for i in range(30)
]
FLAGS = "--task binary --true is_fraud --pred score --by site --time at --window 7d"


def saved(header="site,at,is_fraud,score", at=str, truth=str, score=str, **dialect):
    file = io.StringIO()
    rows = ([site, at(t), truth(y), score(p)] for site, t, y, p in ROWS)
    csv.writer(file, **{"lineterminator": "\n"} | dialect).writerows([header.split(","), *rows])
    return file.getvalue()


def dated(layout):
    return saved(at=lambda t: t.strftime(layout))


CLEAN = saved()
LINES = CLEAN.splitlines(True)
ALIKE = {
    "semicolons": saved(delimiter=";"),
    "decimal commas": saved(delimiter=";", score=lambda p: str(p).replace(".", ",")),
    "quoted decimal commas": saved(score=lambda p: str(p).replace(".", ",")),
    "percentages": saved(score=lambda p: f"{p * 100} %"),
    "exponents": saved(score=lambda p: f"{p:.6E}"),
    "R's row names": LINES[0] + "".join(f'"{i}",{line}' for i, line in enumerate(LINES[1:])),
    "R's table": "".join(
        f'"{i}" {line}' if i else line
        for i, line in enumerate(saved(delimiter=" ").splitlines(True))
    ),
    "bars": saved(delimiter="|"),
    "all quoted": saved(quoting=csv.QUOTE_ALL),
    "BOM and CRLF": "\ufeff" + saved(lineterminator="\r\n"),
    "CR": saved(lineterminator="\r"),
    "no last line end": CLEAN.rstrip(),
    "title": 'March, "final"\n\n' + CLEAN,
    "padded title": "March;;;\n;;;\n" + saved(delimiter=";"),
    "sep line": "sep=;\n" + saved(delimiter=";"),
    "blank rows": "".join([*LINES[:9], "\n", ",,,\n", "  \n", *LINES[9:], ",,,\n\n"]),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "spaces after separators": saved(quoting=csv.QUOTE_ALL).replace(",", ", "),
    "joined files": "".join([*LINES[:9], "\ufeff", LINES[0], *LINES[9:]]),
    "other headers": saved(" Site,AT ,Is Fraud,SCORE"),
    "yes and no": saved(truth=lambda y: " Yes" if y else "NO "),
    "letters": saved(truth=lambda y: "FT"[y]),
    "floats for labels": saved(truth=float),
    "ISO with a zone": saved(at=lambda t: f"{t + timedelta(hours=2):%Y-%m-%dT%H:%M}+02:00"),
    "day first": dated("%d/%m/%Y %H:%M"),
    "month first": dated("%m/%d/%y %I:%M %p"),
    "dotted": dated("%d.%m.%Y %H:%M:%S"),
    "month names": dated("%a, %d %b %Y %H:%M:%S GMT"),
    "digits only": dated("%Y%m%d%H%M%S"),
    "milliseconds": saved(at=lambda t: (t - datetime(1970, 1, 1)) // timedelta(milliseconds=1)),
}


@pytest.mark.usefixtures("batches")
@pytest.mark.parametrize("kind", ALIKE)
def test_gives_the_figures_of_the_clean_file(kind):
    clean, ran = (evaluate(text, f"{FLAGS} --fail-if 'n < 30'") for text in (CLEAN, ALIKE[kind]))
    assert len(clean.figures["windows"]) == 3
    assert (rounded(ran.out), ran.err) == (rounded(clean.out), "")


def rounded(document):
    return re.sub(r"\d\.\d+(e-\d+)?", lambda number: f"{float(number[0]):.9f}", document)


@pytest.mark.parametrize(
    ("text", "cause", "flag", "mae"),
    [
        ('y,p\n"1,500","1,250"\n', "a decimal or a thousands comma", "--decimal .", 250),
        ("y;p\n1.500;1.250\n", "a decimal or a thousands point", "--decimal ,", 250),
        ("y;p\n1,500;1,250\n", "a decimal or a thousands comma", "--decimal ,", 0.25),
    ],
)
def test_a_number_with_two_readings_names_the_option(text, cause, flag, mae):
    error = evaluate(text, f"{REGRESSION} --skip-bad").error
    assert cause in error
    assert "--decimal" in error
    assert evaluate(text, f"{REGRESSION} {flag}").figures["mae"] == mae


@pytest.mark.parametrize(
    "text",
    [
        'y,p\n"1,500","1,250"\n0.5,0.5\n',
        "y;p\n1.500;1.250\n0,5;0,5\n",
        "y;p\n1\u00a0500;1\u00a0250\n−0,5;-0,5\n",
    ],
)
def test_the_rest_of_the_file_settles_the_decimal_mark(text):
    assert evaluate(text, REGRESSION).figures["mae"] == 125


@pytest.mark.parametrize(
    ("time", "form", "start"),
    [
        ("03/04/2024", "day-first", "2024-04-03T00:00:00Z"),
        ("03/04/2024", "month-first", "2024-03-04T00:00:00Z"),
        ("45352.5", "excel", "2024-03-01T00:00:00Z"),
    ],
)
def test_a_date_with_two_readings_names_the_option(time, form, start):
    text, flags = f"y,p,t\n1,1,{time}\n", f"{REGRESSION} --time t --window 1d --skip-bad"
    assert "--time-format" in evaluate(text, flags).error
    assert evaluate(text, f"{flags} --time-format {form}").figures["windows"][0]["start"] == start


def test_times_without_a_zone():
    flags = f"{REGRESSION} --time t --window 1h --timezone Europe/Berlin"
    windows = evaluate("y,p,t\n1,1,2024-01-01 12:00\n1,1,2024-07-01 12:00\n", flags)
    assert [w["start"][11:13] for w in windows.figures["windows"]] == ["11", "10"]


@pytest.mark.usefixtures("batches")
@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a,1,#DIV/0!", "'p' is not a number (got '#DIV/0!')"),
        (
            "a,1,3.7",
            "'p' is not a probability (got 3.7); for logits pass --predictions logit",
        ),
        ("a,1,fraud", "(got 'fraud'); for labels pass --predictions label"),
        ("a,maybe,0.5", "name the positive label with --positive"),
        ("a,0.5,0.5", "'y' is a fraction, not a label (got '0.5')"),
        ("a,1,0,5", "it has 4 fields and the header has 3"),
        ("a,1", "it has 2 fields and the header has 3"),
    ],
)
def test_a_bad_row_stops_the_run_with_its_line_unless_skipped(row, message):
    good = ['"two\nlines",1,0.5\n', "\n", *["a,0,0.25\n"] * 40]
    text = "".join(["note,y,p\n", *good, f"{row}\n", *good, "a,1,-1\n"])
    error = evaluate(text, BINARY).error
    assert error.startswith("log, line 45: ")
    assert message in error
    skipping = evaluate(text, f"{BINARY} --skip-bad")
    assert skipping.figures["n"] == 82
    assert skipping.err.startswith("Skipped 2 bad rows:\n  log, line 45: ")


@pytest.mark.usefixtures("batches")
@pytest.mark.parametrize("later", ["b,0,0.5\n", '"b",0,0.5\n'])
def test_a_stray_quote_cannot_swallow_rows(later):
    text = 'note,y,p\na,1,0.5\n"a,1,0.5\n' + later * 40
    assert re.match("log, line 3: a .*quote", evaluate(text, f"{BINARY} --skip-bad").error)


@pytest.mark.parametrize("blank", ["", " ", "NA", "n/a", "NaN", "null", "\\N"])
def test_rows_with_no_truth_or_no_prediction_are_counted(blank):
    ran = evaluate(f"y,p\n1,0.5\n{blank},0.5\n{blank},0.1\n0,{blank}\n", BINARY)
    assert ran.figures["n"] == 1
    assert ran.err == "Left out 2 rows with an empty 'y'.\nLeft out 1 row with an empty 'p'.\n"


@pytest.mark.usefixtures("batches")
@pytest.mark.parametrize("foot", ["Total,7,7", "Grand total:,7,7", ",60,80"])
def test_a_row_of_totals_is_no_sample(foot):
    text, flags = "site,y,p\n" + "north,1.5,2\n" * 40 + foot, f"{REGRESSION} --by site"
    assert re.match("log, line 42: .*(totals|the sum of)", evaluate(text, flags).error)
    assert evaluate(text, f"{flags} --skip-bad").figures["n"] == 40


def test_a_class_may_be_called_average():
    flags = "--task multiclass --true y --pred p"
    assert evaluate("y,p\ngood,good\naverage,good\n", flags).figures["n"] == 2


@pytest.mark.parametrize(
    ("header", "message"),
    [("y,pp", "no column 'p'; did you mean 'pp'?"), ("y,p,p", "2 columns are named 'p'")],
)
def test_a_wrong_column(header, message):
    assert message in evaluate(f"{header}\n", BINARY).error


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    notes=st.lists(st.text('a1,;"\n \t', max_size=8), min_size=1, max_size=20),
    separator=st.sampled_from(",;\t"),
    block=st.integers(12, 80),
)
def test_text_in_another_column_changes_nothing(monkeypatch, notes, separator, block):
    monkeypatch.setattr(sources, "BLOCK", block)
    file = io.StringIO()
    rows = ([i, note, 2 * i] for i, note in enumerate(notes))
    csv.writer(file, delimiter=separator).writerows([["y", "note", "p"], *rows])
    figures = evaluate(file.getvalue(), REGRESSION).figures
    assert (figures["n"], figures["mae"]) == (len(notes), pytest.approx((len(notes) - 1) / 2))


@pytest.mark.parametrize("late", ["2", "10", "x", " 1", "", "/"])
def test_a_column_of_zeros_and_ones_may_hold_something_else_much_later(batches, late):
    labels = ["0", "1"] * 200 + [late] + ["1", "0"] * 200
    rows = "".join(f"{label},1\n" for label in labels)
    figures = evaluate(f"y,p\n{rows}", "--task multiclass --true y --pred p").figures
    n, right = 800 + bool(late), 400 + (late == " 1")
    assert (figures["n"], figures["accuracy"]) == (n, pytest.approx(right / n))


def test_an_apostrophe_that_guards_against_formulas_is_not_part_of_a_label(batches):
    rows = "'+,0.9\n'-,0.2\n+,0.3\n" * 30
    figures = evaluate(f"y,p\n{rows}", "--task binary --true y --pred p --positive +").figures
    assert (figures["n"], figures["precision"], figures["recall"]) == (90, 1, 0.5)
