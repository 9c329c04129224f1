"""Batches are summed in chunks and lanes, and often checked only by their sums."""

import numpy as np
import pytest

import streammetrics as sm

KINDS = [sm.MAE, sm.MSE, sm.Bias, sm.MSLE, sm.MAPE, sm.SMAPE, sm.WAPE, sm.R2, sm.Pearson]


def numbers(n):
    rng = np.random.default_rng(n)
    y = rng.gamma(2, 3, n)
    return y, np.abs(y + rng.normal(0, 2, n)), rng.random(n)


def one_by_one(kind, y, p, w):
    metric = kind()
    for sample in zip(y.tolist(), p.tolist(), np.broadcast_to(w, len(y)).tolist(), strict=True):
        metric.update(*sample)
        metric.get()  # or the updates would be added as batches too
    return metric


def assert_same(metric, expected):
    assert metric.n == expected.n
    assert metric.get() == pytest.approx(expected.get(), rel=1e-10)
    assert metric.interval() == pytest.approx(expected.interval(), rel=1e-8, nan_ok=True)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n", [11, 100, 303, 1030])
def test_any_length_layout_and_type_gives_what_single_updates_do(kind, n):
    y, p, w = numbers(n)
    y[::7] = 0
    for columns in [
        (y, p, 1.0),
        (y, p, w),
        (y, p, 2.5),
        (y[::-1], np.repeat(p, 2)[::2], w[::-1]),
        (y.astype("i2"), p.astype("f4"), 1.0),
        (y.astype(">f8"), p[::-1], 1.0),
    ]:
        metric = kind()
        metric.update_many(*columns)
        assert_same(metric, one_by_one(kind, *columns))


@pytest.mark.parametrize("kind", [sm.MAPE, sm.R2])
def test_a_batch_of_many_chunks_with_undefined_terms_in_some(kind):
    y, p, _ = numbers(34_001)
    y[[8192, 9000, 33_000]] = 0
    metric = kind()
    metric.update_many(y.astype("f4"), p)
    assert_same(metric, one_by_one(kind, y.astype("f4"), p, 1.0))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, 1e290])
def test_a_bad_value_anywhere_is_named_and_nothing_is_added(kind, bad):
    metric = kind()
    metric.update_many(*numbers(20)[:2])
    before = metric.to_bytes()
    for index in (0, 1, 138, 142):
        for sides in ([0], [1], [0, 1]):
            columns = np.array(numbers(143)[:2])
            columns[sides, index] = bad
            with pytest.raises(sm.InvalidSample) as refusal:
                metric.update_many(*columns)
            assert refusal.value.index == index
            assert metric.to_bytes() == before


@pytest.mark.parametrize("index", [0, 21, 142])
def test_minus_one_is_refused_where_its_logarithm_is_needed(index):
    y, p, _ = numbers(143)
    y[index] = p[index] = -1
    metric = sm.MSLE()
    assert [error.index for error in metric.update_valid(y, p)] == [index]
    assert metric.n == 142


def test_values_whose_squares_overflow_are_taken_where_they_are_only_summed():
    metric = sm.MAE()
    metric.update_many(np.full(400, 1e200), np.full(400, 3e200))
    assert metric.get() == pytest.approx(2e200)


def test_a_constant_just_out_of_range_is_refused():
    for kind in (sm.MSE, sm.R2):
        with pytest.raises(sm.InvalidSample, match="beyond"):
            kind().update_many(np.full(140, 1.1e140), np.full(140, 1.1e140))
