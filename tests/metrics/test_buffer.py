"""A metric that is seldom read takes its usual samples by a shorter way, with the same result."""

import math

import numpy as np
import pytest

import streammetrics as sm

ODD = [math.nan, math.inf, -1.0, -2.0, 1e200, 1e290, 1.5, 0.5, 0.0, 1, 0, 7, True, False, "a", None]


def streams(kind):
    rng = np.random.default_rng(0)
    flags, scores = (rng.random((2, 6000)) < 0.4).tolist(), rng.random((2, 6000)).tolist()
    return {"numbers": scores, "flags": flags, "scores": (flags[0], scores[0])}[kind]


def refusals(metric, samples, read):
    codes = []
    for i, sample in enumerate(samples):
        try:
            metric.update(*sample)
        except sm.InvalidSample as error:
            codes.append((i, error.code))
        if read and i % 1000 == 0:
            metric.get()
    return codes


@pytest.mark.parametrize(
    ("make", "kind"),
    [
        (sm.MAE, "numbers"),
        (sm.MSLE, "numbers"),
        (sm.R2, "numbers"),
        (sm.Accuracy, "flags"),
        (lambda: sm.Accuracy(ignore=0), "flags"),
        (sm.F1, "flags"),
        (lambda: sm.F1(positive=False), "flags"),
        (lambda: sm.F1(threshold=0.5), "scores"),
        (sm.LogLoss, "scores"),
        (sm.ROCAUC, "scores"),
        (lambda: sm.LogLoss(predictions="logit"), "scores"),
        (lambda: sm.Brier(ignore=0), "scores"),
        (sm.CalibrationError, "scores"),
    ],
)
def test_values_and_refusals_do_not_depend_on_how_often_a_metric_is_read(make, kind):
    samples = list(zip(*streams(kind), strict=True))
    y, p = samples[0]
    samples[4500:4500] = [(y, p, 3.0), (y, p, -1.0)]
    for extra in ([], [pair for odd in ODD for pair in ((odd, p), (y, odd))]):
        seldom, often = make(), make()
        stream = samples + extra
        assert refusals(seldom, stream, read=False) == refusals(often, stream, read=True)
        assert seldom.n == often.n
        bound = 1e-4 if make is sm.ROCAUC else 1e-10  # its bins depend on when they are folded
        assert seldom.get() == pytest.approx(often.get(), rel=bound)
