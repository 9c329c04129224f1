import math
import time
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

import streammetrics as sm
from tests.catalogue import METRICS, SUITES, assert_same, each, flat


def of_rows(case, samples, rows):
    return case.fed(*([column[i] for i in rows] for column in samples))


@each(METRICS + SUITES)
@pytest.mark.parametrize("size", [1, 30])
def test_rolling_is_the_last_samples_whenever_it_is_read(case, size):
    samples = case.samples(130)
    window = sm.Rolling(case.make(), size)
    for i, sample in enumerate(zip(*samples, strict=True)):
        window.update(*sample)
        if 25 < i < 45 or i in (3, 60, 61, 62, 63, 129):
            expected = of_rows(case, samples, range(max(i + 1 - size, 0), i + 1))
            assert_same(window.get(), expected.get())
            assert window.n == expected.n
    assert_same(window.interval(), expected.interval(), rel=1e-6)


@pytest.mark.compiled
def test_a_rolling_auc_is_exact_at_any_size():
    rng = np.random.default_rng(0)
    y, p = rng.random(50_000) < 0.5, rng.random(50_000)
    window = sm.Rolling(sm.ROCAUC(), 20_000)
    for rows in np.array_split(np.arange(50_000), 37):
        window.update_many(y[rows], p[rows])
        window.get()
    y, ranks = y[-20_000:], p[-20_000:].argsort().argsort()
    assert_same(window.get(), (ranks[y].mean() - (y.sum() - 1) / 2) / (~y).sum())


@each(SUITES)
@pytest.mark.parametrize(
    "nest",
    [lambda m: sm.Rolling(m, 61), lambda m: sm.Sliding(m, 60), lambda m: sm.Tumbling(m, 139)],
)
def test_an_outlier_leaves_no_trace(case, nest):
    samples = case.samples(200)
    window = nest(case.make())
    outlier = {
        sm.Regression: (-3e100, 1e12),
        sm.Binary: (1, samples[1][-1]),
        sm.Multiclass: ("ghost", "ghost"),
    }
    window.update(*outlier[case.make], 1e30, t=0)
    for t, sample in enumerate(zip(*samples, strict=True)):
        window.update(*sample, t=t)
        window[window.members[0]].get()
    assert_same(window.get(), of_rows(case, samples, range(139, 200)).get())


@each(SUITES)
def test_sliding_takes_times_in_any_order(case):
    samples, times = case.samples(300), np.random.default_rng(0).uniform(0, 200, 300)
    window = sm.Sliding(case.make(), period="2m")
    window.update_many(*samples, t=times)
    start = (times.max() // 2 - 60) * 2
    assert_same(window.get(), of_rows(case, samples, np.flatnonzero(times >= start)).get())
    assert window.late == (times < (np.maximum.accumulate(times) // 2 - 60) * 2).sum() > 0


@pytest.mark.parametrize("make", [sm.Regression, sm.Multiclass])
def test_long_runs_in_one_pane_go_in_whole(make):
    rng = np.random.default_rng(0)
    y, t = rng.integers(0, 3, 7000), np.repeat([500.0, 0, 501, 520], [2100, 2100, 100, 2700])
    p = rng.dirichlet(np.ones(3), 7000) if make is sm.Multiclass else rng.random(7000)
    window, expected = sm.Sliding(sm.GroupBy(make()), 60), make()
    window.update_many(y, p, t=t, key=y)
    expected.update_many(y[(t > 0) & (y == 1)], p[(t > 0) & (y == 1)])
    assert_same(window.get()[1], expected.get())
    assert window.late == 2100


def test_every_kind_of_time_means_the_same():
    moment = datetime(2020, 1, 1, 12, 30, tzinfo=UTC)
    hours = sm.Tumbling(sm.MAE(), timedelta(hours=1))
    for t in (moment, moment.timestamp(), np.datetime64("2020-01-01T12:30"), pd.Timestamp(moment)):
        hours.update(0, 1, t=t)
        hours.update_many(np.zeros(400), np.ones(400), t=pd.Series([t] * 400))
    start = moment.replace(minute=0)
    assert hours.table() == [
        {"start": start, "end": start + timedelta(hours=1), "n": 1604, "value": 1}
    ]


@pytest.mark.parametrize(
    ("t", "message"),
    [
        (time.time() + 7200, "max_skew=300"),
        (time.time() * 1000, "not milliseconds"),
        (math.nan, "not a finite number"),
        (pd.NaT, "neither seconds"),
        ("2020-01-01", "neither seconds"),
        (-1e300, "from 1970"),
    ],
    ids=range(6),
)
def test_a_bad_time_cannot_empty_a_window(t, message):
    window = sm.Sliding(sm.MAE(), "1m")
    window.update(0, 1, t=5)
    with pytest.raises(sm.InvalidSample, match=message):
        window.update(0, 9, t=t)
    with pytest.raises(sm.InvalidSample, match=f"index 399.*{message}"):
        window.update_many(np.ones(400), np.ones(400), t=[5] * 399 + [t])
    assert window.get() == 1


def test_a_window_fed_by_the_clock_empties_and_one_given_times_does_not():
    clocked, stamped = (sm.GroupBy(sm.Sliding(sm.Binary(), 0.05)) for _ in range(2))
    clocked.update(1, 0.9, key="a")
    stamped.update(1, 0.9, key="a", t=time.time())
    time.sleep(0.06)
    assert (clocked["a"]["f1"].n, clocked.n, stamped.n) == (0, 0, 1)
    stamped.advance(time.time())
    assert stamped.n == 0


def test_tumbling_closes_windows_and_late_samples_fill_them_in():
    minutes = sm.Tumbling(sm.MAE(), "1m", keep=3)
    minutes.update_many([0] * 6, [1, 2, 3, 4, 6, 9], t=[0, 60, 179, 240, 119.9, 59])
    assert [(w.start, w.end, w.metric.get()) for w in minutes] == [(60, 120, 4), (120, 180, 3)]
    assert (minutes.get(), minutes.late) == (4, 1)
    assert pd.DataFrame(minutes.table())["n"].tolist() == [2, 1, 1]


@each(METRICS + SUITES)
@pytest.mark.parametrize("half_life", [5, "10s"])
def test_fading_is_weights_that_halve(case, half_life):
    y, p, w = case.samples(150)
    faded = sm.Fading(case.make(), half_life)
    faded.update_many(y, p, w, **{"t": 2.0 * np.arange(150)} if half_life == "10s" else {})
    expected = case.fed(y, p, w * 0.5 ** (np.arange(150)[::-1] / 5))
    assert_same(faded.get(), expected.get())
    assert flat(faded.snapshot().get()) == pytest.approx(flat(expected.get()))


def test_what_has_faded_away_is_forgotten():
    classes, errors = sm.Fading(sm.Multiclass(), 2), sm.Fading(sm.Regression(), 2)
    classes.update_many(["ghost"] + ["a", "b"] * 100, ["a"] + [{"a": 1}, {"b": 1}] * 100)
    errors.update_many([-5] + [1] * 200, [1] * 201)
    assert (classes["macro_f1"].get(), classes["macro_roc_auc"].get()) == (1, 1)
    assert classes.confusion().labels == ["a", "b"]
    assert errors["msle"].get() == 0


def test_what_a_wrapper_would_ignore_is_refused():
    with pytest.raises(TypeError, match="counts samples"):
        sm.Fading(sm.MAE(), 3600).update(1, 1, t=5)
    with pytest.raises(TypeError, match="GroupBy"):
        sm.Rolling(sm.MAE(), 5).update(1, 1, key="a")
    used = sm.MAE()
    used.update(1, 2)
    with pytest.raises(ValueError, match=r"metric\.empty\(\)"):
        sm.Rolling(used, 5)


@pytest.mark.parametrize(
    "nest", [lambda m: sm.Sliding(m, 60), lambda m: sm.Tumbling(m, 1, keep=60)]
)
def test_time_windows_hold_panes_not_samples(nest):
    window = nest(sm.MAE())
    window.update_many(np.zeros(20_000), np.ones(20_000), t=np.linspace(0, 600, 20_000))
    assert len(window.to_bytes()) < 61 * 90


@pytest.mark.parametrize("nest", [lambda m: m, lambda m: sm.Fading(m, "2s")])
def test_each_save_has_all_that_changed_since_the_last(nest):
    rng = np.random.default_rng(0)
    window = nest(sm.Sliding(sm.MAE(), 60))
    for step in range(300):
        window.update(0, rng.random(), t=step // 3 - rng.choice([0, 0, 5, 70]))
        if step % 50 == 0:
            window.merge(window)
        assert_same(sm.from_bytes(window.to_bytes()).get(), window.get())


@pytest.mark.parametrize("half_life", [20, "20s"])
@pytest.mark.parametrize("w", [1, 1e-9, 1e9])
def test_a_class_leaves_the_averages_once_it_has_faded(half_life, w):
    suite, ticks = sm.Fading(sm.Multiclass(max_classes=3), half_life), iter(range(10_000))

    def feed(labels, predictions):
        for y, p in zip(labels, predictions, strict=True):
            suite.update(y, p, w, **{"t": next(ticks)} if half_life == "20s" else {})

    feed(["old"], [{"a": 0.9, "old": 0.1}])
    feed(["a", "b"] * 100, [{"a": 1}, {"b": 1}] * 100)
    assert suite["macro_f1"].get() < 0.7
    feed(["a", "b"] * 50, [{"a": 1}, {"b": 1}] * 50)
    assert min(suite["macro_f1"].get(), suite["macro_average_precision"].get()) > 0.999
    assert suite.confusion().labels == ["a", "b"]
    feed(["new"], ["new"])


def test_fading_leaves_the_classes_of_quiet_groups_and_closed_windows():
    f1 = sm.F1(average="macro")
    groups, hours = sm.Fading(sm.GroupBy(f1), 2), sm.Fading(sm.Tumbling(f1, 10), "1s")
    groups.update_many(["a"] * 35, ["a"] * 35, key=["quiet"] + ["busy"] * 34)
    assert groups.get() == {"quiet": 1, "busy": 1}
    hours.update_many(["old"] + ["a"] * 30, ["old"] + ["a"] * 30, t=np.arange(31))
    assert hours._state.labels() == {"old", "a"}


@pytest.mark.parametrize("size", [7, 300])
def test_a_rolling_histogram_with_ties_and_weights_is_its_last_samples(size):
    rng = np.random.default_rng(0)
    y, p = rng.random(1500) < 0.4, rng.normal(size=1500).round(1)
    w, window, stop = rng.choice([0, 1, 0.1, 1e9], 1500), sm.Rolling(sm.ROCAUC(), size), 0
    while stop < 1500:
        start, stop = stop, min(stop + rng.choice([1, 1, 1, 5, 40]), 1500)
        window.update_many(y[start:stop], p[start:stop], w[start:stop])
        expected, rows = sm.ROCAUC(), slice(max(stop - size, 0), stop)
        expected.update_many(y[rows], p[rows], w[rows])
        assert_same(window.get(), expected.get())
    assert np.allclose(window.score_bins(), expected.score_bins())
