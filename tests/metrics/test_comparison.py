import numpy as np
import pytest

import streammetrics as sm


def fed(y, p):
    suite = sm.Binary(predictions="score")
    suite.update_many(y, p)
    return suite


@pytest.mark.compiled
def test_equal_models_have_no_leader():
    rng, named = np.random.default_rng(0), 0
    for _ in range(100):
        y = rng.random(2000) < 0.3
        models = {name: fed(y, rng.normal(1.5 * y)) for name in "ab"}
        named += bool(sm.compare(models).leaders)
    assert named <= 5


def test_curves_that_cross_each_lead_on_their_own_side():
    rng = np.random.default_rng(0)
    y = rng.random(10_000) < 0.5
    # The curves cross where the false positive rate is Φ(−1), or 0.16.
    sharp, broad = fed(y, rng.normal(y, 1 + y)), sm.Rolling(sm.Binary(predictions="score"), 10_000)
    broad.update_many(y, rng.normal(y, 1 - y / 2))
    comparison = sm.compare({"sharp": sharp, "<broad>": broad})
    (start, before, first), (after, end, second) = comparison.leaders
    assert (first, second) == ("sharp", "<broad>")
    assert start < 0.01 < 0.1 < before < 0.16 < after < 0.22 < 0.9 < end
    assert comparison.values["<broad>"]["roc_auc"] == broad.snapshot()["roc_auc"].get()
    assert comparison.intervals["sharp"]["ks"] == sharp["ks"].interval()
    assert f"'sharp' has the top ROC curve at FPR {start:g} to {before:g}." in str(comparison)
    assert "<broad>" not in comparison._repr_html_()
