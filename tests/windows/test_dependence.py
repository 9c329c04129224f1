import copy

import numpy as np
import pytest
from scipy.stats import norm

import streammetrics as sm
from tests.catalogue import assert_same
from tests.runs import errors, hits, rankings

SIZE = 1200
WINDOWS = [lambda m: sm.Rolling(m, SIZE), lambda m: sm.Sliding(m, SIZE)]


def fed(metric, columns, **stamps):
    if "period" in repr(metric):
        stamps["t"] = np.arange(len(columns[0]))
    metric.update_many(*columns, **stamps)
    return metric


@pytest.mark.compiled
@pytest.mark.parametrize("rho", [0.5, 0.95])
@pytest.mark.parametrize("wrap", WINDOWS, ids=["Rolling", "Sliding"])
@pytest.mark.parametrize(
    ("make", "stream", "truth"),
    [
        (sm.Recall, hits, 0.9),
        (sm.MAE, errors, np.sqrt(2 / np.pi)),
        (sm.ROCAUC, rankings, norm.cdf(np.sqrt(2))),
    ],
)
def test_intervals_cover_when_errors_come_in_runs(make, stream, truth, wrap, rho):
    rng = np.random.default_rng(0)
    ends = [fed(wrap(make()), stream(rng, SIZE, rho)).interval() for _ in range(250)]
    assert np.mean([low <= truth <= high for low, high in ends]) >= 0.88


@pytest.mark.compiled
def test_independent_samples_mostly_keep_the_plain_interval():
    rng, same = np.random.default_rng(0), 0
    for _ in range(200):
        columns = errors(rng, SIZE, 0)
        window, plain = fed(sm.Rolling(sm.MAE(), SIZE), columns), fed(sm.MAE(), columns)
        same += window.interval() == pytest.approx(plain.interval())
    assert same >= 182


@pytest.mark.parametrize("wrap", WINDOWS, ids=["Rolling", "Sliding"])
def test_a_snapshot_and_its_copies_keep_the_allowance_as_the_window_moves_on(wrap):
    rng = np.random.default_rng(0)
    columns = rankings(rng, SIZE, 0.95)
    window = fed(wrap(sm.Binary()), columns)
    expected, snapshot = window.interval(), window.snapshot()
    assert window["f1"].interval() == expected["f1"]
    assert np.ptp(expected["f1"]) > 2 * np.ptp(fed(sm.Binary(), columns)["f1"].interval())
    fed(window, rankings(rng, SIZE, 0))
    for twin in (snapshot.copy(), copy.copy(snapshot), snapshot.snapshot(), snapshot):
        assert_same(twin.interval(), expected, rel=1e-6)
    snapshot.reset()
    for cleared in (snapshot, twin.empty()):
        assert_same(fed(cleared, columns).interval(), fed(sm.Binary(), columns).interval())


@pytest.mark.parametrize(
    "nest",
    [lambda m: sm.GroupBy(sm.Sliding(m, 2 * SIZE)), lambda m: sm.Sliding(sm.GroupBy(m), 2 * SIZE)],
)
def test_each_group_has_its_own_allowance(nest):
    rng = np.random.default_rng(0)
    calm, wavering = errors(rng, SIZE, 0), errors(rng, SIZE, 0.95)
    columns = [np.column_stack(pair).ravel() for pair in zip(calm, wavering, strict=True)]
    groups = fed(nest(sm.Bias()), columns, key=["calm", "wavering"] * SIZE)
    assert groups.interval()["calm"] == pytest.approx(fed(sm.Bias(), calm).interval())
    assert np.ptp(groups.interval()["wavering"]) > 3 * np.ptp(groups.interval()["calm"])
    assert np.ptp(groups.snapshot().interval()) > 2 * np.ptp(fed(sm.Bias(), columns).interval())


def test_each_output_has_its_own_allowance():
    rng = np.random.default_rng(0)
    calm, wavering = errors(rng, SIZE, 0), errors(rng, SIZE, 0.95)
    columns = [np.column_stack(pair) for pair in zip(calm, wavering, strict=True)]
    window = fed(sm.Sliding(sm.PerOutput(sm.Bias()), SIZE), columns)
    for metric in (window, window.snapshot(), copy.copy(window.snapshot())):
        assert np.ptp(metric.interval()[1]) > 3 * np.ptp(metric.interval()[0])
