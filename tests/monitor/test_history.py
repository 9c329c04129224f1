import time
from datetime import UTC, datetime
from itertools import pairwise

import numpy as np
import pytest

import streammetrics as sm
from tests.monitor.streams import DAY, HIT, HOUR, JOINED, labels

YESTERDAY = (int(time.time()) // DAY - 1) * DAY


@pytest.mark.parametrize("pause", [0, 601])
def test_late_labels_fill_in_the_past(monitor, clocks, pause):
    fed = monitor(time="t", by="g", **JOINED)
    times = {1: YESTERDAY, 2: YESTERDAY + 5, 3: YESTERDAY + HOUR}
    fed.send([{"id": i, "s": 0.9, "t": t, "g": i % 2} for i, t in times.items()], "p/a")
    assert (fed.history(), fed.extent()) == ([], None)
    fed.send(labels([1, 3]), "l")
    assert [period.values["accuracy"] for period in fed.history()] == [1, 1]
    assert fed.view().labelling.median_delay > 22 * HOUR
    clocks.sleep(pause)
    fed.send([], "l").send(labels([2], 0), "l")

    def periods(*group, **options):
        return [(p.start, p.values["accuracy"]) for p in fed.history(*group, **options)]

    assert periods() == periods(keys=["accuracy"]) == [(YESTERDAY, 0.5), (YESTERDAY + HOUR, 1)]
    assert periods("0") == [(YESTERDAY, 0)]
    assert periods(since=YESTERDAY + HOUR) == [(YESTERDAY + HOUR, 1)]
    assert periods(until=YESTERDAY + HOUR) == [(YESTERDAY, 0.5)]
    assert periods(step=DAY) == [(YESTERDAY, pytest.approx(2 / 3))]
    assert fed.extent() == (YESTERDAY, YESTERDAY + 2 * HOUR)


def test_days_weeks_and_months_are_those_of_the_time_zone(monitor, clocks):
    clocks.wall = datetime(2026, 6, 1, tzinfo=UTC).timestamp()
    options = {"time": "t", "timezone": "Europe/London"}
    moments = ["03-28T23:30", "03-29T00:30", "03-29T23:30", "03-30T00:30", "04-01T00:30"]
    fed = monitor(time="t").send([HIT | {"t": "2026-03-28T23:30Z"}], "p/a")
    clocks.sleep(601)
    fed.send([], "p/a").close()
    fed = monitor(**options).send([HIT | {"t": f"2026-{t}"} for t in moments[1:]], "p/a")
    for _ in ("unfiled", "filed"):
        days = [((p.end - p.start) / HOUR, p.values["n"]) for p in fed.history(step="1d")]
        assert days == [(24, 1), (23, 2), (24, 1), (24, 1)]
        assert [p.values["n"] for p in fed.history(step="1w")] == [3, 2]
        assert [p.values["n"] for p in fed.history(step="1mo")] == [4, 1]
        clocks.sleep(601)
        fed.settle()


def test_history_grows_coarser_with_age_and_loses_nothing(monitor, clocks):
    rng, whole = np.random.default_rng(0), sm.Regression()
    fed = monitor(task="regression", time="t")
    for gap in np.geomspace(30 * DAY, 0.3, 40).tolist():
        clocks.sleep(gap)
        (true, pred), times = rng.random((2, 6)).tolist(), clocks.wall - gap * rng.exponential(3, 6)
        fed.send(
            [{"y": y, "s": s, "t": t} for y, s, t in zip(true, pred, times.tolist(), strict=True)],
            "p/a",
        )
        whole.update_many(true, pred)
    periods = fed.history(keys=["mae"])
    assert all(a.end <= b.start for a, b in pairwise(periods))
    widths = [period.end - period.start for period in periods]
    assert (widths[0], widths[-1]) == (DAY, 1)
    assert widths == sorted(widths, reverse=True)

    for _ in range(2):
        clocks.sleep(4 * 365 * DAY)
        fed.settle()
    assert fed.view().storage.records == 0
    rows = fed.state.archive.history.rows("")
    assert len({row.start for row in rows}) == len(rows)
    assert {round((row.end - row.start) / (30 * DAY)) for row in rows} == {1}
    (kept,) = fed.history(step="1200mo")
    assert [kept.values[key] for key in ("n", "mae", "r2")] == pytest.approx(
        [whole.get()[key] for key in ("n", "mae", "r2")]
    )
