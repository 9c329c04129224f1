import pytest

import streammetrics as sm
from streammetrics_adapters.breakdown import Breakdown, readings


@pytest.mark.parametrize(
    "metric",
    [
        sm.Tumbling(sm.GroupBy(sm.MAE()), period=10),
        sm.GroupBy(sm.Tumbling(sm.MAE(), period=10)),
    ],
)
def test_groups_and_windows_come_apart_however_they_nest(metric):
    metric.update_many([0] * 4, [1, 2, 3, 6], t=[1, 2, 11, 12], key=["a", "b", "a", "b"])
    Breakdown(metric)  # the first reading may pack the samples that windows hold loose
    before, parts = metric.to_bytes(), Breakdown(metric)
    assert parts.whole.get() == 3
    assert {key: group.get() for key, group in parts.groups.items()} == {"a": 2, "b": 4}
    assert {span: w.get() for span, w in parts.windows.items()} == {(0, 10): 1.5, (10, 20): 4.5}
    assert metric.to_bytes() == before


def test_a_window_over_groups_keeps_only_what_counts_now():
    metric = sm.Rolling(sm.GroupBy(sm.GroupBy(sm.MAE())), size=2)
    metric.update_many([0] * 3, [9, 1, 3], key=[("gone", 1), ("a", 1), ("a", 2)])
    assert {k: g.get() for k, g in Breakdown(metric).groups.items()} == {("a", 1): 1, ("a", 2): 3}


def test_a_single_metric_goes_by_the_key_that_a_suite_gives_it():
    for suite in (sm.Regression(), sm.Binary(), sm.Multiclass()):
        for key, member in suite._members.items():
            if type(member.metric).__name__ in sm.__all__:  # others exist only inside a suite
                assert list(readings(member.metric)) == [key]


def test_outputs_are_groups():
    metric = sm.PerOutput(sm.MAE())
    metric.update({"heat": 20, "power": 5}, {"heat": 22, "power": 4})
    parts = Breakdown(metric)
    assert {name: part.get() for name, part in parts.groups.items()} == {"heat": 2, "power": 1}
    assert parts.whole.get() == 1.5
