import csv
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime
from itertools import pairwise

import numpy as np
import pyarrow.parquet as pq
import pytest

import streammetrics as sm
from streammetrics_adapters.cli import main
from streammetrics_adapters.decode import Samples
from streammetrics_adapters.monitor.history import DAY, HOUR, OVERALL, History, merged
from tests.monitor.offline import JOINED

YESTERDAY = (int(time.time()) // DAY - 1) * DAY


def test_late_labels_fill_in_the_past_and_show_in_the_window(offline):
    monitor = offline(time="t", by="g", **JOINED)
    times = {1: YESTERDAY, 2: YESTERDAY + 5, 3: YESTERDAY + HOUR}
    monitor.send("p/a", [{"id": i, "s": 0.9, "t": t, "g": i % 2} for i, t in times.items()])
    assert (monitor.history(), monitor.extent()) == ([], None)
    monitor.send("l", [{"id": 1, "y": 1}, {"id": 3, "y": 1}])
    assert [period.values["accuracy"] for period in monitor.history()] == [1, 1]
    assert monitor.view().labelling.median_delay > 23 * HOUR
    monitor.keeper.save()
    assert monitor.send("l", [{"id": 2, "y": 0}]).window.n == 3

    def periods(*group, **options):
        return [(p.start, p.values["accuracy"]) for p in monitor.history(*group, **options)]

    assert periods() == [(YESTERDAY, 0.5), (YESTERDAY + HOUR, 1)]
    assert periods("0") == [(YESTERDAY, 0)]
    assert periods(since=YESTERDAY + HOUR) == [(YESTERDAY + HOUR, 1)]
    assert periods(step=DAY) == [(YESTERDAY, pytest.approx(2 / 3))]
    assert monitor.extent() == (YESTERDAY, YESTERDAY + 2 * HOUR)


def test_a_wrong_device_clock_cannot_put_history_in_the_future(offline):
    monitor = offline(time="t")
    view = monitor.send("p/a", [{"y": 1, "s": 1, "t": t} for t in ("2999-01-01", "1970-01-02")])
    assert view.window.n == len(monitor.history()) == 2
    assert monitor.extent()[1] <= view.time + 1


def test_history_grows_coarser_with_age_and_loses_nothing():
    rng, whole, now = np.random.default_rng(0), sm.Regression(), 1.6e9
    with closing(sqlite3.connect(":memory:")) as db:
        history = History(db, sm.Regression())
        for gap in np.geomspace(30 * DAY, 0.3, 400):
            now += gap
            true, pred = rng.random((2, 3)).tolist()
            times = (now - gap * rng.exponential(3, 3)).tolist()
            history.add(now, Samples(range(3), [], true, pred, time=times), None, 0)
            whole.update_many(true, pred)
            history.flush(now)
            while history.tidy(now):
                pass
        spans = history.spans(OVERALL)
        assert all(a.end <= b.start for a, b in pairwise(spans))
        widths = [span.end - span.start for span in spans]
        assert (widths[0], widths[-1]) == (DAY, 1)
        assert widths == sorted(widths, reverse=True)

        while history.tidy(now + 4 * 365 * DAY):
            pass
        assert history.pieces(spans[-1]) is None
        spans = history.spans(OVERALL)
        assert {(span.end - span.start, len(span.rows)) for span in spans} == {(30 * DAY, 1)}
        kept = merged(piece for span in spans for piece in history.pieces(span))
        assert kept.get() == pytest.approx(whole.get())


@pytest.fixture
def export(offline, tmp_path, capsys):
    """Run `streammetrics history` on a running monitor, and give its status and what it printed."""
    monitor = offline(time="t", by="g")
    sent = [(1, "=1+1", 0), (0, "b", 1), (1, "b", HOUR)]
    monitor.send("p/a", [{"y": y, "s": 1, "g": g, "t": YESTERDAY + t} for y, g, t in sent])
    monitor.keeper.save()

    def run(*arguments):
        with pytest.raises(SystemExit) as end:
            main(["history", "--state", str(tmp_path), *map(str, arguments)])
        return end.value.code, *capsys.readouterr()

    return run


def test_export_as_csv(export):
    status, printed, _ = export()
    rows = [(r["group"], r["n"], r["accuracy"]) for r in csv.DictReader(printed.splitlines())]
    assert status == 0
    assert rows[:3] == [("", "2", "0.5"), ("", "1", "1.0"), ("'=1+1", "1", "1.0")]
    (row,) = csv.DictReader(export("--group", "b", "--step", "1d")[1].splitlines())
    assert (row["n"], datetime.fromisoformat(row["start"]).timestamp()) == ("2", YESTERDAY)


def test_export_as_parquet(export, tmp_path):
    assert export("--output", path := tmp_path / "h.parquet", "--since", YESTERDAY + HOUR)[0] == 0
    start = datetime.fromtimestamp(YESTERDAY + HOUR, UTC)
    assert pq.read_table(path, columns=["group", "start", "n", "roc_auc"]).to_pylist() == [
        {"group": group, "start": start, "n": 1, "roc_auc": None} for group in (None, "b")
    ]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["defualt"], "did you mean 'default'?"),
        (["--group", "B"], "did you mean 'b'?"),
        (["--output", "h.xlsx"], "must end in .csv or .parquet"),
        (["--since", "soon"], "is not a time"),
        (["--since", "2999-01-01"], "no such history"),
        (["--step", "daily"], "is not a length of time"),
    ],
)
def test_export_refusals(export, arguments, words):
    status, _, error = export(*arguments)
    assert (status, words in error) == (2, True)
