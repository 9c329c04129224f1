"""The limits are lowered here, so that small streams meet them."""

import gc
import tracemalloc
import weakref

import numpy as np
import pytest
from sklearn import metrics as sk

import streammetrics as sm
from benchmarks.streams import classes, scores
from streammetrics.windows import budget, groups
from tests.catalogue import SUITES, assert_same, each


def held(build):
    """What `build` returns, and the bytes that it holds."""
    tracemalloc.start()
    try:
        return build(), tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


@pytest.mark.compiled
def test_a_busy_sliding_window_stays_within_four_megabytes():
    y, p = scores(600_000)
    t = np.linspace(0, 3600, len(y))

    def build():
        window = sm.Sliding(sm.Binary(), "1h")
        for rows in np.split(np.arange(len(y)), 100):
            window.update_many(y[rows], p[rows], t=t[rows])
        window.get()
        return window

    window, size = held(build)
    assert size < 4e6
    assert window["roc_auc"].get() == pytest.approx(sk.roc_auc_score(y, p), abs=2e-5)


@pytest.mark.compiled
def test_a_pane_of_one_sample_costs_far_less_than_a_suite():
    y, p = scores(12_000)
    rows = np.arange(len(y))

    def build():
        devices = sm.GroupBy(sm.Sliding(sm.Binary(), "1h"))
        devices.update_many(y, p, t=rows * 0.3, key=rows % 200)
        return devices

    assert held(build)[1] < 12_000 * 350


@each(SUITES)
@pytest.mark.parametrize(
    "nest",
    [
        lambda m: sm.GroupBy(sm.Sliding(m, 60)),
        lambda m: sm.GroupBy(sm.Tumbling(m, 9)),
        lambda m: sm.Sliding(sm.GroupBy(m), 60),
    ],
)
def test_packing_loses_nothing_and_packed_panes_take_late_samples(case, nest):
    rng = np.random.default_rng(0)
    samples, t = case.samples(400), rng.integers(5, size=400) * 10 + np.arange(400) // 100 * 10
    packed, plain, cache = nest(case.make()), nest(case.make()), budget.ReadCache()
    for i, sample in enumerate(zip(*samples, strict=True)):
        for metric in (packed, plain):
            metric.update(*sample, t=t[i], key=i % 2)
        if i % 90 == 89:
            packed._state.compact(cache)
    for twin in (packed.copy(), sm.from_bytes(packed.to_bytes()), packed):
        assert (twin.n, twin.late) == (plain.n, plain.late)
        assert_same(twin.get(), plain.get())


@pytest.mark.compiled
@pytest.mark.parametrize("nest", [lambda m: m, lambda m: sm.Sliding(m, "1h")])
def test_large_groups_fold_to_fit_and_small_ones_stay_exact(monkeypatch, nest):
    monkeypatch.setattr(groups, "MAX_BYTES", 8e5)
    monkeypatch.setattr(budget, "COMPACT_AT", 2e5)
    monkeypatch.setattr(budget, "CACHE_BYTES", 2e5)
    y, p = scores(150_000)
    rows = np.arange(len(y))
    keys, t = np.where(rows % 1000, rows % 11, 99), rows * 0.02

    def build():
        metric = sm.GroupBy(nest(sm.Binary()))
        for part in np.split(rows, 60):
            metric.update_many(y[part], p[part], t=t[part], key=keys[part])
        metric.get()
        return metric

    metric, size = held(build)
    assert size < 1.6e6  # the scores alone would take 4.8 MB
    assert metric[99].error_bound() == 0
    large = metric[7]
    exact = sk.roc_auc_score(y[keys == 7], p[keys == 7])
    assert abs(large["roc_auc"].get() - exact) < min(large.error_bound(), 1e-3)
    cache = weakref.ref(metric._state.budget.cache)
    del metric, large
    gc.collect()
    assert cache() is None


def test_a_huge_confusion_matrix_pools_its_rarest_mistakes():
    y, p = classes(20_000, 200)
    suite = sm.Multiclass()
    suite.update_many(y, p)
    before, exact = suite.get(), suite.confusion()
    suite._state.shrink(100)
    pooled = suite.confusion()
    assert np.count_nonzero(pooled.matrix) <= 4096 < np.count_nonzero(exact.matrix)
    assert pooled.labels == [*exact.labels, sm.OTHER]
    assert pooled.matrix.sum(axis=1)[:-1].tolist() == exact.matrix.sum(axis=1).tolist()
    assert pooled.matrix.trace() == exact.matrix.trace()
    assert_same(suite.get(), before)
