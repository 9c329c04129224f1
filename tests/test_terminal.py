import json
import os
import re
import sys
from contextlib import redirect_stdout
from datetime import datetime

import numpy as np
import pytest

import streammetrics as sm
from streammetrics_adapters.monitor.status import Notice
from streammetrics_adapters.report import html_report
from streammetrics_adapters.terminal import display, print_report
from tests.brokers import wait_for
from tests.monitor.fed import MARKUP, SHOWN, Fed, column, scored
from tests.report.browsers import Altered


def lines(output):
    """Without the terminal's colours, and with single spaces."""
    return [" ".join(line.split()) for line in re.sub(r"\x1b\[[\d;]*m", "", output).splitlines()]


@pytest.fixture
def terminal(monkeypatch):
    """Make standard output a terminal of some size."""

    def resize(columns, rows=50):
        monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
        for name, value in {"COLUMNS": columns, "LINES": rows, "TERM": "xterm"}.items():
            monkeypatch.setenv(name, str(value))

    return resize


def sites(count):
    records = scored(10 * count)
    metric = sm.GroupBy(sm.Binary())
    keys = [f"site-{i % count}" for i in range(len(records))]
    metric.update_many(column(records, "y"), column(records, "p"), key=keys)
    return metric


def test_a_report_sets_accuracy_beside_the_commonest_class(capsys):
    suite = sm.Binary()
    suite.update_many([0, 0, 0, 1], [0.1, 0.2, 0.6, 0.4])
    print_report({"a": suite, "b": suite.empty()}, notes=["2 rows had no label"])
    shown = lines(capsys.readouterr().out)
    assert shown[1] == "samples 4 0"
    assert re.fullmatch(r"accuracy 0\.5000 0\.\d+ to 0\.\d+ –", shown[2])
    assert shown[3] == "always the commonest class 0.7500 –"
    assert shown[-4:] == ["0 2 1", "1 1 0", "", "2 rows had no label"]


def test_a_report_keeps_text_as_text(capsys):
    metric = sm.GroupBy(sm.Multiclass())
    metric.update(MARKUP, "cat", key=MARKUP)
    print_report({MARKUP: metric}, notes=[MARKUP])
    output = capsys.readouterr().out
    assert "\x1b" not in output
    assert output.count(SHOWN) == 6


def test_a_pipe_gets_every_row(capsys):
    print_report({"model": sites(40)})
    assert capsys.readouterr().out.count("site-") == 40


def test_a_narrow_terminal_loses_columns_and_never_digits(capsys, terminal):
    terminal(44)
    print_report({"model": sites(40)})
    shown = lines(capsys.readouterr().out)
    rows = [line for line in shown if line.startswith("site-")]
    assert len(rows) == 30
    assert all(re.fullmatch(r"site-\d+ 10( \d\.\d{4}| –)+", row) for row in rows)
    assert "(10 more" in " ".join(shown)


@pytest.mark.parametrize(
    "metric",
    [
        sm.MAE(),
        sm.ConfusionMatrix(),
        sm.KS(),
        sm.ROCAUC(average="macro"),
        sm.CalibrationError(),
        sm.Regression(),
        sm.Binary(predictions="logit"),
        sm.Binary(predictions="label"),
        sm.Fading(sm.Binary(predictions="score"), half_life=10),
        sm.Sliding(sm.Multiclass(), period="1h"),
        sm.Tumbling(sm.ConfusionMatrix(), period="1h"),
    ],
    ids=repr,
)
def test_any_metric_can_be_reported_empty_or_not(metric, capsys):
    predictions = [{0: 0.5, 1: 0.5}] * 2 if metric.settings.get("average") else [1, 1]
    for n in (0, 2):
        metric.update_many([0, 1][:n], predictions[:n])
        print_report({"model": metric})
        assert f"samples {n}" in lines(capsys.readouterr().out)
        assert f'"notes":["{n} samples"]' in html_report({"model": metric})


def test_a_pipe_gets_a_json_line_for_each_change_and_the_final_figures(tmp_path):
    path = tmp_path / "lines"
    with path.open("w") as file, redirect_stdout(file), Fed(name="a") as a, Fed(name="b") as b:
        with display([a, b]):
            wait_for(lambda: path.read_text().count("\n") == 2)
            a.send(scored(10))
        shown = [json.loads(line) for line in path.read_text().splitlines()]
    assert [(s["name"], s["total"]["n"]) for s in shown] == [("a", 0), ("b", 0), ("a", 10)]
    assert shown[0]["window"]["f1"] is None


def test_a_closed_pipe_does_not_stop_the_monitor():
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as pipe, redirect_stdout(pipe), Fed() as monitor:
        with display([monitor]):
            monitor.send(scored(10))
        assert monitor.view().total.n == 10


@pytest.mark.parametrize(("rows", "has_groups"), [(50, True), (14, False)])
def test_a_terminal_gets_a_live_table_that_fits_it(capsys, terminal, rows, has_groups):
    terminal(160, rows)
    with Fed(by="site", alert="f1 < 0.8 per group") as monitor:
        monitor.send([*scored(500), *scored(500, MARKUP, noise=30), MARKUP.encode()])
        with display([monitor], "http://127.0.0.1:8787/"):
            pass
    output = capsys.readouterr().out
    shown = "\n".join(lines(output))
    assert "\x1b[2J" not in output
    assert "http://127.0.0.1:8787/" in shown
    assert "default firing 1,000 samples in the last 1h" in shown
    assert f"for {SHOWN}" in shown
    assert (f"{SHOWN} firing 500" in shown) == has_groups


def test_the_best_coverage_is_the_nearest_to_what_the_band_promises(capsys):
    models = {name: sm.Quantiles([0.1, 0.9]) for name in ("narrow", "right", "wide")}
    for suite, reach in zip(models.values(), [2, 4, 9], strict=True):
        suite.update_many(np.arange(10) - 4.5, [[-reach, reach]] * 10)
    print_report(models)
    shown = lines(capsys.readouterr().out)
    assert re.search(r"^coverage 0\.4000 [^b]* 0\.8000 best .* 1\.0000 0", "\n".join(shown), re.M)
    assert shown[-2:] == ["0.1 0.3000 0.1000 best 0.0000", "0.9 0.7000 0.9000 best 1.0000"]


def test_a_multilabel_report_lists_the_worst_label_first(capsys):
    suite = sm.Multilabel()
    suite.update_many([{"sea", "sky"}, {"sky"}], [{"sky"}, {"sky"}])
    print_report({"model": suite})
    *_, heading, first, second = lines(capsys.readouterr().out)
    assert [line.split()[0] for line in (heading, first, second)] == ["Label", "sea", "sky"]
    assert '"title":"Labels"' in html_report({"model": suite})


def test_windows_are_dated_in_their_own_time_zone(capsys):
    daily = sm.Tumbling(sm.MAE(), period="1d", timezone="Europe/Berlin")
    daily.update(1, 2, t=1_780_300_000)
    print_report({"model": daily})
    *_, heading, row = lines(capsys.readouterr().out)
    assert heading.startswith("From (Europe/Berlin)")
    assert row.startswith("2026-06-01 1 ")


def test_the_live_table_shows_the_windows_end_a_fault_and_a_rebuild(capsys, terminal):
    terminal(160)
    end, fault = 1_780_300_000, Notice("No id has paired.", 1e9, fault=True)
    with Fed() as monitor:
        altered = Altered(monitor.send(scored(50)), as_of=end, notices=(fault,), rebuilding=0.25)
        with display([altered]):
            pass
    shown = "\n".join(lines(capsys.readouterr().out))
    assert f"default failing 50 samples in the 1h up to {datetime.fromtimestamp(end)}" in shown
    assert "failing No id has paired." in shown
    assert "25% done" in shown
    assert "records kept 50" in shown
