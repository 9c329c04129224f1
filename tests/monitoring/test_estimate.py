import math

import numpy as np
import pytest
from sklearn.isotonic import IsotonicRegression

import streammetrics as sm
from streammetrics.monitoring.estimate import HEADLINES, calibrate


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


# The true chance of a positive, and the model's score, of the one input.
MODELS = {
    "calibrated": (lambda x: sigmoid(2 * x), lambda x: sigmoid(2 * x)),
    "overconfident": (lambda x: sigmoid(1.5 * x), lambda x: sigmoid(5 * x + 1)),
    "timid, with a sharp boundary": (lambda x: np.where(x > 0, 0.97, 0.03), sigmoid),
    "few scores": (lambda x: sigmoid(2 * x), lambda x: sigmoid(x).round(1)),
}


@pytest.mark.parametrize("name", MODELS)
def test_it_follows_a_shift_of_the_inputs_to_a_hundredth(name):
    (chance, score), rng = MODELS[name], np.random.default_rng(0)
    labelled, truth = sm.Binary(), sm.Binary()
    for suite, x in (labelled, rng.normal(0, 1, 60_000)), (truth, rng.normal(0.5, 0.7, 60_000)):
        suite.update_many(rng.random(len(x)) < chance(x), score(x))
    estimate = sm.Estimate(labelled)
    estimate.update_many(score(x))
    estimated, actual, old = ([m.get()[k] for k in HEADLINES] for m in (estimate, truth, labelled))
    assert estimated == pytest.approx(actual, abs=0.01)
    assert old != pytest.approx(actual, abs=0.015)


def test_calibration_is_scikit_learns():
    rng = np.random.default_rng(0)
    scores, w, new = rng.random(500).round(2), rng.random(500), rng.uniform(-0.1, 1.1, 100)
    y = rng.random(500) < scores**2
    labelled = sm.Binary()
    labelled.update_many(y, scores, w)
    expected = IsotonicRegression(out_of_bounds="clip").fit(scores, y, w).predict(new)
    assert calibrate(new, *labelled.score_bins()) == pytest.approx(expected)


def test_it_is_undefined_until_both_classes_have_labels_and_then_learns_from_them():
    labelled = sm.Rolling(sm.Binary(threshold=0, predictions="score", positive="fraud"), size=10)
    estimate = sm.Estimate(labelled)
    assert estimate.get().keys() == labelled.get().keys()
    estimate.update(4.0)
    estimate.update({"fraud": -4.0}, 3)
    labelled.update("fine", -5)
    assert math.isnan(estimate.get()["accuracy"])
    labelled.update_many(["fine", "fine", "fraud"], [-4, 4, 4])
    assert (estimate.get()["n"], estimate.get()["accuracy"]) == (2, 3.5 / 4)
    assert repr(estimate).startswith("Estimated, not measured")


@pytest.mark.parametrize("window", [2, "1m"])
def test_a_window_forgets(window):
    labelled = sm.Binary()
    labelled.update_many([0, 1, 1, 1], [0.6, 0.6, 0.9, 0.9])
    estimate = sm.Estimate(labelled, window=window)
    estimate.update_many([0.6, 0.6], t=0)
    assert estimate.get()["precision"] == 0.5
    estimate.update_many([0.9, 0.9], t=500)
    assert estimate.get()["precision"] == 1


def test_a_bad_score_changes_nothing():
    estimate = sm.Estimate(sm.Binary())
    with pytest.raises(sm.InvalidSample, match="probability"):
        estimate.update_many([0.5, 3])
    assert estimate.n == 0


@pytest.mark.parametrize("labelled", [sm.Regression(), sm.F1(), sm.Binary(predictions="label"), 1])
def test_it_needs_scores(labelled):
    with pytest.raises(TypeError, match="Binary suite of scores"):
        sm.Estimate(labelled)
