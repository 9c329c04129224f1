import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

import streammetrics as sm
from benchmarks.shapes import shapes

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


def test_a_batch_folds_just_as_its_samples_would():
    _, _, y, p = next(shapes(SIZE))
    batched, single = sm.ROCAUC(), sm.ROCAUC()
    batched.update_many(y, p)
    for sample in zip(y.tolist(), p.tolist(), strict=True):
        single.update(*sample)
    assert batched.to_bytes() == single.to_bytes()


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
    assert 400 * 1024 < most <= 512 * 1024


@pytest.mark.compiled
def test_sorted_scores_that_pass_through_zero_stay_close():
    rng = np.random.default_rng(0)
    y = rng.random(1_000_000) < 0.3
    p = rng.normal(1.2 * y, 1)
    auc = sm.ROCAUC()
    auc.update_many(y[np.argsort(-p)], np.sort(p)[::-1])
    assert auc.get() == pytest.approx(sk.roc_auc_score(y, p), abs=2e-6)
