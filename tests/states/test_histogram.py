import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

import streammetrics as sm
from benchmarks.shapes import rare_positives, shapes
from streammetrics.metrics import areas
from tests.catalogue import assert_same

SIZE = 150_000 if sm.COMPILED else 9000


@pytest.mark.parametrize("shape", list(shapes(SIZE)), ids=lambda shape: shape[0])
def test_the_auc_is_within_its_bound_alone_and_merged(shape):
    _, moving, y, p = shape
    whole, merged = sm.ROCAUC(), sm.ROCAUC()
    whole.update_many(y, p)
    for rows in np.array_split(np.arange(SIZE), 3):
        part = sm.ROCAUC()
        part.update_many(y[rows], p[rows])
        merged.merge(sm.from_bytes(part.to_bytes()))
    exact = sk.roc_auc_score(y, p)
    for auc in (whole, merged):
        assert abs(auc.get() - exact) <= min(auc.error_bound() + 1e-12, 5e-4 if moving else 5e-5)
        assert auc.error_bound() <= 2e-3
        assert sm.from_bytes(auc.to_bytes()).get() == auc.get()
        low, high, positive, negative = auc.score_bins()
        assert (high[:-1] < low[1:]).all()
        assert (positive.sum(), negative.sum()) == pytest.approx((y.sum(), (~y).sum()))


def assert_within_bounds(suite, y, p, w=None):
    values = suite.get()
    auc = sk.roc_auc_score(y, p, sample_weight=w)
    assert abs(values["roc_auc"] - auc) <= suite.error_bound() + 1e-12
    precision = sk.average_precision_score(y, p, sample_weight=w)
    bound = suite._of_scores(areas.average_precision_bound)
    assert abs(values["average_precision"] - precision) <= bound + 1e-12
    return bound


def test_single_samples_fold_as_well_as_a_batch():
    _, _, y, p = next(shapes(SIZE))
    batched, single = sm.Binary(), sm.Binary()
    batched.update_many(y, p)
    for sample in zip(y.tolist(), p.tolist(), strict=True):
        single.update(*sample)
    assert assert_within_bounds(single, y, p) < 1e-3
    assert single.error_bound() < 1.5 * batched.error_bound() < 5e-4


@pytest.mark.parametrize("seed", range(len(list(shapes(9)))))
def test_the_bounds_hold_however_hard_the_parts_were_shrunk(seed):
    rng = np.random.default_rng(seed)
    _, _, y, p = list(shapes(1500, seed))[seed]
    y[:3], w = True, rng.choice([0, 1, 2, 0.3, 50], 1500) if seed % 2 else np.ones(1500)
    merged = sm.Binary(predictions="score")
    for rows in np.array_split(np.arange(1500), 5):
        part = merged.empty()
        part.update_many(y[rows], p[rows], w[rows])
        part._state.shrink(bins := int(rng.choice([12, 40, 300])))
        assert part._state.bin_count() <= bins
        merged.merge(sm.from_bytes(part.to_bytes()))
    assert_within_bounds(merged, y, p, w)
    low, high, positive, negative = merged.score_bins()
    assert (high[:-1] < low[1:]).all()
    assert (positive.sum(), negative.sum()) == pytest.approx((w[y].sum(), w[~y].sum()))


@pytest.mark.compiled
@pytest.mark.parametrize("count", [30, 100, 1000])
def test_the_top_of_the_curve_survives_any_split(count):
    n = 400_000
    y, p = rare_positives(n, count)
    rows, t = np.arange(n), np.linspace(0, 3500, n)
    order = np.argsort(-p)
    tp = y[order].cumsum()
    fp = np.arange(1, n + 1) - tp
    f1 = 2 * tp / (tp + fp + count)
    hour = sm.Sliding(sm.Binary(), "1h")
    for metric, stamps in [
        (sm.Binary(), {}),
        (sm.GroupBy(sm.Binary()), {"key": rows % 20}),
        (sm.GroupBy(sm.Binary()), {"key": y}),
        (hour.empty(), {"t": t}),
        (sm.GroupBy(hour), {"t": t, "key": rows % 3}),
    ]:
        metric.update_many(y, p, **stamps)
        suite = metric.snapshot()
        bound = suite._of_scores(areas.average_precision_bound)
        assert abs(suite["average_precision"].get() - (tp / (tp + fp))[y[order]].mean()) < 2e-4
        assert 0 < bound < 0.005
        assert suite.pr_curve()[2][:50].tolist() == p[order][:50].tolist()
        for rate in (1e-5, 1e-4, 1e-3):
            recall = tp[fp / (n - count) <= rate][-1] / count
            assert suite.recall_at(rate) == pytest.approx(recall, abs=0.005)
        chosen = (p >= suite.best_threshold("f1")).sum() - 1
        assert f1[chosen] == pytest.approx(f1.max(), abs=0.005)


@pytest.mark.parametrize("decimals", [2, 15])
def test_reading_after_every_sample_gives_what_a_fresh_read_does(decimals):
    rng = np.random.default_rng(0)
    _, _, y, p = next(shapes(1000))
    p, w = p.round(decimals), rng.choice([0, 1, 0.7], 1000)
    suite = sm.Binary()
    suite.update_many(y[:700], p[:700])
    suite._state.shrink(30)
    for i in range(700, 1000):
        suite.update(y[i], p[i], w[i])
        values = suite.get()
        if i % 20 == 0:
            assert_same(values, suite.copy().get())


@pytest.mark.compiled
def test_saving_does_not_move_a_value_that_was_just_read():
    _, _, y, p = next(shapes(7000))
    auc = sm.ROCAUC()
    for sample in zip(y.tolist(), p.tolist(), strict=True):
        auc.update(*sample)
        value = auc.get()
    assert sm.from_bytes(auc.to_bytes()).get() == value == auc.get()
    assert value == pytest.approx(sk.roc_auc_score(y, p), abs=2e-5)


def test_a_shrunk_suite_stores_in_three_kilobytes():
    _, _, y, p = next(shapes(3600))
    suite = sm.Binary()
    suite.update_many(y, p)
    suite._state.shrink(400)
    assert len(suite.to_bytes()) < 3000
    assert assert_within_bounds(sm.from_bytes(suite.to_bytes()), y, p) < 0.005
    assert suite["roc_auc"].get() == pytest.approx(sk.roc_auc_score(y, p), abs=2e-4)


def test_small_batches_of_many_classes_may_reuse_their_arrays():
    rng = np.random.default_rng(0)
    y, p = rng.integers(5, size=1200), rng.dirichlet(np.ones(5), 1200)
    auc, truths, scores = sm.ROCAUC(average="macro"), np.zeros(400, int), np.zeros((400, 5))
    for rows in np.split(np.arange(1200), 3):
        truths[:], scores[:] = y[rows], p[rows]
        auc.update_many(truths, scores)
    scores[:] = 0
    expected = sk.roc_auc_score(y, p, multi_class="ovr")
    assert auc.copy().get() == auc.get() == pytest.approx(expected)


def test_scores_that_differ_only_in_their_last_bits_are_sorted():
    rng = np.random.default_rng(0)
    p = np.append(1 - rng.permutation(600) * 2.0**-53, [0, -1e300])
    auc = sm.ROCAUC()
    auc.update_many(y := rng.random(602) < 0.5, p)
    assert auc.get() == pytest.approx(sk.roc_auc_score(y, p))


def test_the_other_curves_stay_close_once_folded():
    _, _, y, p = next(shapes(SIZE))
    suite = sm.Binary()
    suite.update_many(y, p)
    fpr, tpr, _ = sk.roc_curve(y, p)
    assert suite.error_bound() > 0
    assert suite["average_precision"].get() == pytest.approx(
        sk.average_precision_score(y, p), abs=2e-4
    )
    assert suite["ks"].get() == pytest.approx((tpr - fpr).max(), abs=2e-3)
    assert suite.confusion_at(0.3).tp == pytest.approx((y & (p >= 0.3)).sum(), abs=SIZE * 3e-4)
    assert suite.confusion_at(0.5).tp == (y & (p >= 0.5)).sum()


@given(st.lists(st.tuples(st.booleans(), st.floats(allow_nan=False, allow_infinity=False))))
def test_any_finite_scores_are_kept_exactly(samples):
    samples += [(True, 0.0), (False, -0.0)]
    auc = sm.ROCAUC()
    auc.update_many(*zip(*samples, strict=True))
    pairs = [(a > b) + (a == b) / 2 for y, a in samples if y for z, b in samples if not z]
    assert auc.get() == pytest.approx(np.mean(pairs))
    assert auc.error_bound() == 0
    assert auc.score_bins()[0].tolist() == sorted({score for _, score in samples})


@pytest.mark.compiled
def test_the_state_stays_within_512_kib():
    _, _, y, p = next(shapes(200_000))
    batches = list(zip(np.array_split(y, 500), np.array_split(p, 500), strict=True))
    tracemalloc.start()
    auc, most = sm.ROCAUC(), 0
    for batch in batches:
        auc.update_many(*batch)
        auc.get()
        most = max(most, tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert 128 * 1024 < most <= 512 * 1024


@pytest.mark.compiled
def test_sorted_scores_that_pass_through_zero_stay_close():
    rng = np.random.default_rng(0)
    y = rng.random(1_000_000) < 0.3
    p = rng.normal(1.2 * y, 1)
    auc = sm.ROCAUC()
    auc.update_many(y[np.argsort(-p)], np.sort(p)[::-1])
    assert auc.get() == pytest.approx(sk.roc_auc_score(y, p), abs=2e-6)
