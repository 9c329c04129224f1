import math
import pickle

import numpy as np
import pytest
from sklearn.isotonic import IsotonicRegression

import streammetrics as sm
from streammetrics.monitoring.estimate import HEADLINES
from streammetrics.monitoring.expectation import calibrate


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
    known, _, positive, negative = labelled.score_bins()
    assert calibrate(new, known, positive, negative) == pytest.approx(expected)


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


def shifted(rng, chance, score, labels, predictions):
    """An estimate after a shift of the input, and what its labels would show."""
    labelled, truth = sm.Binary(), sm.Binary()
    for suite, x in (
        (labelled, rng.normal(0, 1, labels)),
        (truth, rng.normal(0.5, 0.7, predictions)),
    ):
        suite.update_many(rng.random(len(x)) < chance(x), score(x))
    estimate = sm.Estimate(labelled)
    estimate.update_many(score(x))
    return estimate, truth


@pytest.mark.compiled
def test_its_interval_holds_the_error_of_calibrating_on_twenty_positives():
    rng, keys, covered = np.random.default_rng(0), ["recall", "average_precision"], []
    for _ in range(60):
        model = lambda x: sigmoid(2 * x - 6.3), lambda x: sigmoid(2 * x - 3)
        estimate, truth = shifted(rng, *model, 2000, 20_000)
        ends = estimate.interval()
        covered.append([ends[key][0] <= truth[key].get() <= ends[key][1] for key in keys])
    assert np.mean(covered, axis=0).min() >= 0.88
    plenty = shifted(rng, *model, 200_000, 200_000)[0]
    assert np.ptp(plenty["recall"].interval()) < np.ptp(ends["recall"]) / 4


@pytest.mark.parametrize(("labels", "state"), [(30, "suspect"), (5000, "firing")])
def test_a_rule_fires_only_once_the_labels_are_enough_to_tell(labels, state):
    estimate, _ = shifted(np.random.default_rng(1), *MODELS["calibrated"], labels, 5000)
    assert sm.Alert(estimate, "estimated_recall < 0.5").check() == "ok"
    assert sm.Alert(estimate, "estimated_accuracy < 0.85").check() == state
    with pytest.raises(ValueError, match="never above 1"):
        sm.Alert(estimate, "estimated_recall < 70")


def softmax(z):
    odds = np.exp(z - z.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


@pytest.mark.compiled
@pytest.mark.parametrize("confidence", [0.5, 1, 2])
def test_many_classes_follow_a_shift_of_the_inputs_to_a_hundredth(confidence):
    rng = np.random.default_rng(0)
    weights, labelled, truth = rng.normal(size=(4, 6)), sm.Multiclass(), sm.Multiclass()
    for suite, centre, spread in (labelled, 0, 1), (truth, [0.3, 0, -0.3, 0], 0.7):
        z = rng.normal(centre, spread, (40_000, 4)) @ weights
        suite.update_many((z + rng.gumbel(size=z.shape)).argmax(axis=1), softmax(confidence * z))
    estimate = sm.Estimate(labelled)
    estimate.update_many(softmax(confidence * z))
    for key in ("accuracy", "macro_f1"):
        assert abs(estimate[key].get() - truth[key].get()) < 0.01
        assert abs(labelled[key].get() - truth[key].get()) > 0.04


def test_many_classes_come_in_every_form_that_the_suite_takes():
    rng, names = np.random.default_rng(0), ["ash", "elm", "oak"]
    logits = 2 * rng.normal(size=(400, 3))
    labelled = sm.Multiclass(classes=names, predictions="logit")
    labelled.update_many(np.array(names)[(logits + rng.gumbel(size=(400, 3))).argmax(1)], logits)
    array, mappings, single = (sm.Estimate(labelled, window=300) for _ in range(3))
    assert math.isnan(array.get()["accuracy"])
    array.update_many(logits)
    mappings.update_many([dict(zip(names, row, strict=True)) for row in logits.tolist()])
    for row in logits:
        single.update(row)
    assert mappings.get() == pytest.approx(array.get())
    assert single.get() == pytest.approx(array.get())
    with pytest.raises(sm.InvalidSample, match=r"index 1.*no probabilities"):
        single.update_many([{"ash": 1.0, "elm": 0.0}, "oak"])


@pytest.mark.parametrize("window", [None, 500, "1h"])
def test_it_is_stored_with_what_it_learned_from(window):
    rng = np.random.default_rng(0)
    labelled = shifted(rng, *MODELS["overconfident"], 1000, 10)[0].labelled
    estimate = sm.Estimate(labelled, window=window)
    estimate.update_many(rng.random(800))
    for twin in (sm.from_bytes(estimate.to_bytes()), pickle.loads(pickle.dumps(estimate))):
        assert twin.get() == pytest.approx(estimate.get())
        assert repr(twin) == repr(estimate)


def test_a_merge_has_both_sets_of_predictions():
    labelled = shifted(np.random.default_rng(0), *MODELS["calibrated"], 1000, 10)[0].labelled
    low, high, both = (sm.Estimate(labelled) for _ in range(3))
    for estimate, scores in (low, [0.2, 0.4]), (high, [0.9]), (both, [0.2, 0.4, 0.9]):
        estimate.update_many(scores)
    assert low.merge(high).get() == pytest.approx(both.get())


def test_a_bad_score_changes_nothing():
    estimate = sm.Estimate(sm.Binary())
    with pytest.raises(sm.InvalidSample, match="probability"):
        estimate.update_many([0.5, 3])
    assert estimate.n == 0


@pytest.mark.parametrize("labelled", [sm.Regression(), sm.F1(), sm.Binary(predictions="label"), 1])
def test_it_needs_scores(labelled):
    with pytest.raises(TypeError, match="Binary suite of scores"):
        sm.Estimate(labelled)
