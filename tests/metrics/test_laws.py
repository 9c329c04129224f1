"""What every metric, suite, window and group obeys."""

import copy
import math
import pickle

import numpy as np
import pandas as pd
import pytest

import streammetrics as sm
from tests.catalogue import METRICS, MORE_SUITES, SUITES, Case, assert_same, each, flat, mappings

PLAIN = METRICS + SUITES + MORE_SUITES
WRAPPERS = [
    lambda m: sm.Sliding(m, period=100),
    lambda m: sm.Tumbling(m, period=100),
    lambda m: sm.Fading(m, half_life=7),
    lambda m: sm.Fading(m, half_life="9s"),
    lambda m: sm.GroupBy(m),
    lambda m: sm.GroupBy(sm.Sliding(m, period=100)),
    lambda m: sm.Tumbling(sm.GroupBy(sm.Fading(m, half_life="1m")), period=150),
]
ROLLING = [
    lambda m: sm.Rolling(m, size=50),
    lambda m: sm.GroupBy(sm.Rolling(m, size=20)),
    lambda m: sm.Rolling(sm.GroupBy(m), size=50),
    lambda m: sm.Sliding(sm.Rolling(m, size=50), period=100),
    lambda m: sm.Fading(sm.Rolling(m, size=50), half_life=7),
]


def wrapped(wrappers):
    return [
        Case(lambda w=w, c=c: w(c.make()), c.stream) for w in wrappers for c in SUITES + MORE_SUITES
    ]


MERGING = PLAIN + wrapped(WRAPPERS)
ALL = MERGING + wrapped(ROLLING)


def stamps(metric, rows):
    """The times and keys of these rows of a stream, if the metric takes them."""
    name, given = repr(metric), {}
    if "period" in name or "half_life='" in name:
        given["t"] = np.array(rows) * 0.7
    if "GroupBy" in name:
        given["key"] = np.array(rows) % 3
    return given


def one_by_one(metric, samples, rows):
    columns = stamps(metric, rows)
    for at, i in enumerate(rows):
        metric.update(*(c[i] for c in samples), **{k: c[at] for k, c in columns.items()})
    return metric


def assert_alike(got, expected):
    assert got.n == expected.n
    assert_same(got.get(), expected.get())
    assert_same(got.interval(), expected.interval(), rel=1e-6)


@each(ALL)
def test_a_batch_is_its_samples_one_by_one(case):
    y, p, w = samples = case.samples(330)
    expected = one_by_one(case.make(), samples, range(330))
    table = pd.DataFrame(p) if isinstance(p[0], dict) else np.array(p)
    for columns in (samples, (np.array(y), table, np.array(w))):
        metric = case.make()
        metric.update_many(*columns, **stamps(metric, range(330)))
        assert_alike(metric, expected)


@each(MERGING)
@pytest.mark.parametrize("cut", [0, 70, 190])
def test_a_merge_is_both_streams(case, cut):
    samples = case.samples(190)
    first = one_by_one(case.make(), samples, range(cut))
    second = one_by_one(case.make(), samples, range(cut, 190))
    before = second.to_bytes()
    assert_alike(first.merge(second), one_by_one(case.make(), samples, range(190)))
    assert second.to_bytes() == before


@each(ALL)
def test_a_copy_goes_on_as_the_original_does_and_apart_from_it(case):
    samples = case.samples(120)
    metric = one_by_one(case.make(), samples, range(90))
    twins = [sm.from_bytes(metric.to_bytes()), pickle.loads(pickle.dumps(metric))]
    twins += [copy.copy(metric), metric.copy()]
    one_by_one(metric, samples, range(90, 120))
    for twin in twins:
        assert repr(one_by_one(twin, samples, range(90, 120))) == repr(metric)
        assert_alike(twin, metric)


@each(ALL)
def test_a_refused_sample_changes_nothing(case):
    y, p, w = samples = case.samples(310)
    metric = one_by_one(case.make(), samples, range(30))
    before, given = metric.to_bytes(), stamps(metric, range(310))
    last = {name: column[-1] for name, column in given.items()}
    for bad in (math.nan, math.inf, None, [[1, 2], [3, 4]], 1j, b"1"):
        for sample in ((bad, p[0], 1), (y[0], bad, 1), (y[0], p[0], bad), (y[0], p[0], -1)):
            with pytest.raises(sm.InvalidSample):
                metric.update(*sample, **last)
    for shape in (list, np.array):
        with pytest.raises(sm.InvalidSample, match=r"index 308: weight -1.0 is negative"):
            metric.update_many(shape(y), p, shape([*w[:308], -1.0, math.nan]), **given)
    assert metric.to_bytes() == before


@each(ALL)
def test_update_valid_takes_the_rest(case):
    y, p, w = samples = case.samples(40)
    metric = case.make()
    refused = metric.update_valid([None, *y[1:-1], math.nan], p, w, **stamps(metric, range(40)))
    assert [error.index for error in refused] == [0, 39]
    assert_alike(metric, one_by_one(case.make(), samples, range(1, 39)))


@each(PLAIN)
def test_weight_two_is_the_sample_twice_and_weight_zero_is_none(case):
    y, p, _ = case.samples(90)
    weights = [i % 3 for i in range(90)]
    repeated = [[column[i] for i in range(90) for _ in range(weights[i])] for column in (y, p)]
    got, expected = flat(case.fed(y, p, weights).get()), flat(case.fed(*repeated, [1] * 90).get())
    assert_same({k: v for k, v in got.items() if v}, {k: v for k, v in expected.items() if v})


@each(ALL)
def test_before_the_first_sample_nothing_is_defined(case):
    metric = sm.from_bytes(case.make().to_bytes())
    metric.update_many([], [])
    assert metric.n == 0
    values = flat(metric.get()) | flat(metric.interval())
    counts = "Confusion" in repr(metric)
    assert all(math.isnan(v) or (v == 0 and (counts or k == ("n",))) for k, v in values.items())
    assert str(metric)


@each(PLAIN)
def test_a_metric_merges_with_itself(case):
    samples = case.samples(50)
    metric = case.fed(*samples)
    assert_alike(metric.merge(metric), case.fed(*(column * 2 for column in samples)))


@pytest.mark.parametrize(
    ("ours", "theirs", "message"),
    [
        (sm.MSE(), sm.RMSE(), r"MSE\(\) with RMSE\(\)"),
        (sm.Binary(), sm.Binary(threshold=0.3), "threshold is 0.5 in one and 0.3 in the other"),
        (sm.FBeta(1), sm.FBeta(2), "beta is 1 in one and 2"),
        (sm.Sliding(sm.F1(), "1m"), sm.Sliding(sm.F1(positive=2), 60), "positive is None"),
        (sm.Rolling(sm.MAE(), 5), sm.Rolling(sm.MAE(), 5), "no common order"),
        (sm.MAE(), 0.5, "with a float"),
        (sm.MAE(), None, "with a NoneType"),
    ],
)
def test_a_refused_merge_names_what_differs(ours, theirs, message):
    with pytest.raises(sm.MergeError, match=message):
        ours.merge(theirs)


@each(ALL)
def test_after_a_reset_a_metric_is_as_new(case):
    samples = case.samples(60)
    metric = one_by_one(case.make(), samples, range(30, 60))
    metric.get()
    metric.reset()
    assert metric.n == 0
    assert_alike(
        one_by_one(metric, samples, range(30)), one_by_one(case.make(), samples, range(30))
    )


@pytest.mark.compiled
@each([case for case in PLAIN if case.make()._reader.columnar and case.stream is not mappings])
@pytest.mark.parametrize("read", [lambda m: m, lambda m: m.empty().merge(m)])
def test_a_long_run_of_updates_is_all_there_however_it_is_read(case, read):
    """After a few thousand unread updates, samples wait to be added in batches."""
    y, p, w = case.samples(40)
    samples = list(zip(y, p, [1.0] * 40, strict=True)) * 135 + list(zip(y, p, w, strict=True))
    expected = case.make()
    expected.update_many(*zip(*samples, strict=True))
    metric = case.make()
    for sample in samples:
        metric.update(*sample)
    assert_alike(read(metric), expected)
