import math

import msgspec
import numpy as np
import pytest
from sklearn.metrics import precision_score, recall_score

import streammetrics as sm
from streammetrics_adapters.coverage import Correction


def inspected(chance, n=60_000, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.random(n) < 0.1
    scores = 1 / (1 + np.exp(-rng.normal(2.1 * y - 2)))
    return y, scores, rng.random(n) < chance(scores)


def corrected(y, scores, labelled):
    correction, suite = Correction.estimate(scores, labelled, 0.5), sm.Binary()
    suite.update_many(y[labelled], scores[labelled], correction.weights(scores[labelled]))
    return correction, correction.blank(suite)


def flagged(rest):
    return lambda scores: np.where(scores >= 0.5, 0.95, rest)


@pytest.mark.parametrize(
    "chance",
    [
        flagged(0.1),
        lambda scores: np.where(scores >= 0.8, 1, 0.1),
        lambda scores: np.where(scores >= 0.3, 1, 0.05),
        lambda scores: np.where(abs(scores - 0.5) < 0.1, 0.9, 0.1),
        lambda scores: scores,
    ],
    ids=["flagged", "the highest", "a lower bar", "the unsure", "in proportion"],
)
def test_the_weighted_pairs_give_the_figures_of_all_predictions(chance):
    y, scores, labelled = inspected(chance)
    correction, suite = corrected(y, scores, labelled)
    assert not correction.undefined
    right = y == (scores >= 0.5)
    misled = [right[labelled & among].mean() - right[among].mean() for among in (y, y | ~y)]
    assert max(map(abs, misled)) > 0.05  # the plain recall or accuracy
    assert suite["accuracy"].get() == pytest.approx(right.mean(), abs=0.01)
    assert suite["recall"].get() == pytest.approx(recall_score(y, scores >= 0.5), abs=0.04)
    assert suite["precision"].get() == pytest.approx(precision_score(y, scores >= 0.5), abs=0.04)
    assert correction.weights(scores[labelled]).sum() == pytest.approx(len(y))


@pytest.mark.parametrize("share", [0.002, 0.3, 0.99])
def test_a_fair_sample_is_left_alone_however_often_it_is_looked_at(share):
    _, scores, labelled = inspected(lambda scores: share, 20_000)
    for n in range(0, 20_000, 100):
        assert Correction.estimate(scores[:n], labelled[:n], 0.5) is None


@pytest.mark.parametrize(
    ("chance", "known"),
    [
        (flagged(0), {"precision"}),
        (lambda scores: scores >= 0.3, {"precision"}),
        (lambda scores: scores >= 0.8, set()),
        (lambda scores: 0.5 * (abs(scores - 0.3) > 0.05), {"precision"}),
        (lambda scores: 0.5 * (scores < 0.8), {"npv"}),
    ],
)
def test_what_depends_on_a_band_without_labels_is_undefined(chance, known):
    correction, suite = corrected(*inspected(chance))
    assert isinstance(suite, sm.Binary)
    assert correction.undefined == set(suite.members) - known
    for twin in (suite, suite.snapshot()):
        for key in suite.members:
            figures = twin.get()[key], *twin.interval()[key], twin[key].get(), *twin[key].interval()
            assert set(map(math.isnan, figures)) == {key not in known}


def test_predicted_classes_are_bands_and_rare_ones_share_theirs():
    rng = np.random.default_rng(1)
    classes = np.array(["ok"] * 9000 + ["dent"] * 500 + list(map(str, range(50))), object)
    labelled = rng.random(len(classes)) < np.where(classes == "dent", 1, 0.1)
    correction = Correction.estimate(None, labelled, classes=classes)
    assert not correction.undefined
    assert correction.weights(None, ["dent", "ok", "new"]) == pytest.approx([1, 10, 10], rel=0.1)
    assert Correction.estimate(None, rng.random(len(classes)) < 0.1, classes=classes) is None


@pytest.mark.parametrize("scale", [1, 30])
def test_the_confidence_in_a_class_is_its_score(scale):
    rng = np.random.default_rng(2)
    classes, confidence = rng.integers(5, size=20_000), rng.uniform(0.3, 1, 20_000)
    labelled = rng.random(20_000) < np.where(confidence < 0.5, 1, 0.1)
    correction = Correction.estimate(confidence * scale, labelled, classes=classes)
    assert correction.weights([0.4 * scale, 0.9 * scale], [1, 2]) == pytest.approx(
        [1, 10], rel=0.15
    )


def test_a_correction_differs_when_the_practice_changes_and_not_with_more_of_the_same():
    _, scores, labelled = inspected(flagged(0.05))
    first = Correction.estimate(scores[:40_000], labelled[:40_000], 0.5)
    assert not first.differs(Correction.estimate(scores, labelled, 0.5))
    assert first.differs(None)
    for rest in (0.07, 0):
        assert first.differs(Correction.estimate(*inspected(flagged(rest))[1:], 0.5))
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(first), type=Correction) == first
