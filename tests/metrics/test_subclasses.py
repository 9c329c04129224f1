"""Users' own metrics work wherever ours do."""

import copy
import math
import pickle

import pytest

import streammetrics as sm
from streammetrics.metrics import formulas
from streammetrics.metrics.labels import _Rate


class GMean(_Rate):
    _rate = staticmethod(lambda t: math.sqrt(formulas.recall(t) * formulas.specificity(t)))


class Scaled(sm.MAE):
    def __init__(self, factor):
        super().__init__()
        self.factor = factor

    def get(self):
        return self.factor * super().get()

    def interval(self, level=0.95):
        return tuple(self.factor * end for end in super().interval(level))


class WithGini(sm.Binary):
    def get(self):
        values = super().get()
        return values | {"gini": 2 * values["roc_auc"] - 1}


Y, P = [1, 1, 1, 1, 0], [0.9, 0.2, 0.2, 0.2, 0.1]
WINDOWS = [
    lambda m: m,
    lambda m: sm.Rolling(m, 10),
    lambda m: sm.Sliding(m, "1h"),
    lambda m: sm.Fading(sm.Rolling(m, 10), 1e15),
]


@pytest.mark.parametrize("wrap", WINDOWS)
@pytest.mark.parametrize(
    ("make", "name", "value"),
    [
        (lambda: GMean(threshold=0.5), "GMean(threshold=0.5)", 0.5),
        (lambda: Scaled(100), "Scaled", 52),
    ],
)
def test_a_subclass_keeps_its_name_and_value_in_windows_and_pickles(wrap, make, name, value):
    metric = wrap(make())
    metric.update_many(Y, P)
    twins = pickle.loads(pickle.dumps(metric)), copy.deepcopy(metric), metric.snapshot()
    for each in (metric, *twins):
        assert name in repr(each)
        assert each.get() == pytest.approx(value)
        low, high = each.interval(0.5)
        assert low < value < high


def test_a_suite_may_add_a_key():
    groups = sm.GroupBy(WithGini())
    groups.update_many(Y, P, key="a")
    assert groups.get()["a"]["gini"] == groups["a"].get()["gini"] == 1


def test_a_new_metric_is_saved_as_itself_and_merges_with_its_own_kind_only():
    metric = GMean(threshold=0.5)
    metric.update_many(Y, P)
    assert sm.from_bytes(metric.to_bytes()).merge(metric).get() == 0.5
    with pytest.raises(sm.MergeError, match="GMean"):
        metric.merge(sm.F1(threshold=0.5))


def test_a_subclass_that_was_never_set_up_raises_an_error():
    class Unfinished(sm.MAE):
        def __init__(self):
            pass

    for call in (lambda m: m.update(1, 1), lambda m: m.get(), lambda m: m.n, lambda m: m.copy()):
        with pytest.raises((TypeError, AttributeError)):
            call(Unfinished())
