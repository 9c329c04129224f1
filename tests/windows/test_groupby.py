import numpy as np
import pandas as pd
import pytest

import streammetrics as sm
from tests.catalogue import SUITES, assert_same, each


@each(SUITES)
def test_each_group_is_its_own_samples_and_the_snapshot_is_all(case):
    samples = case.samples(90)
    groups = sm.GroupBy(case.make())
    groups.update_many(*samples, key=["a", "b", "c"] * 30)
    for first, key in enumerate("abc"):
        expected = case.fed(*(column[first::3] for column in samples)).get()
        assert_same(groups[key].get(), expected)
        assert_same(groups.get()[key], expected)
    assert_same(groups.snapshot().get(), case.fed(*samples).get())


def test_keys_past_the_limit_share_a_visible_group():
    groups, more = (sm.GroupBy(sm.MAE(), max_groups=2) for _ in range(2))
    groups.update_many([0] * 5, [1, 2, 3, 5, 3], key=["a", "b", "c", "d", "a"])
    more.update_many([0, 0], [7, 4], key=["e", "b"])
    assert groups.merge(more).get() == {"a": 2, "b": 3, sm.OTHER: 5}
    assert (groups.n, len(groups), "c" in groups) == (7, 3, False)


def test_a_group_stays_current():
    groups = sm.GroupBy(sm.Sliding(sm.Binary(), period="1h"))
    groups.update(1, 0.9, key="plant-3")
    recall = groups["plant-3"]["recall"]
    groups.update(1, 0.1, key="plant-3")
    assert recall.get() == 0.5


def test_groups_nest_and_keys_may_have_parts():
    keys = [("north", 1), ("north", np.int64(2)), ("south", 1)]
    nested, parts = sm.GroupBy(sm.GroupBy(sm.MAE())), sm.Tumbling(sm.GroupBy(sm.MAE()), 60)
    for metric in (nested, parts):
        metric.update_many([0] * 3, [1, 2, 3], key=keys, t=0)
        table = sm.from_bytes(metric.to_bytes()).table()
        assert [(row["key"], row["value"]) for row in table] == list(
            zip(keys, [1, 2, 3], strict=True)
        )
    assert nested.get() == {"north": {1: 1, 2: 2}, "south": {1: 3}}
    assert parts["south", 1].get() == 3


@pytest.mark.parametrize(
    ("key", "message"),
    [(None, "needs key="), (1.5, "fraction"), (["a"], "not a label"), ("k" * 1001, "longer")],
    ids=range(4),
)
def test_a_bad_key_makes_no_group(key, message):
    groups = sm.GroupBy(sm.MAE())
    with pytest.raises(sm.InvalidSample, match=message):
        groups.update(1, 1, key=key)
    with pytest.raises(sm.InvalidSample):
        groups.update(None, 1, key="a")
    assert groups.keys() == []


@each(SUITES)
@pytest.mark.parametrize("nest", [lambda m: m, lambda m: sm.Rolling(m, 40)])
def test_a_large_batch_keeps_the_order_within_each_group_and_the_overflow(case, nest):
    y, p, w = case.samples(5000)
    keys = np.random.default_rng(0).choice(5, 5000, p=[0.6, 0.1, 0.1, 0.1, 0.1])
    batched, single = (sm.GroupBy(nest(case.make()), max_groups=3) for _ in range(2))
    columns = pd.DataFrame(p) if isinstance(p[0], dict) else np.array(p)
    batched.update_many(np.array(y), columns, np.array(w), key=keys)
    for *sample, key in zip(y, p, w, keys, strict=True):
        single.update(*sample, key=key)
    assert batched.keys() == single.keys()
    assert_same(batched.get(), single.get())


@pytest.mark.parametrize("size", [1, 400])
@pytest.mark.parametrize("advance", [False, True])
@pytest.mark.parametrize(
    "window",
    [sm.Sliding(sm.MAE(), "1h"), sm.Tumbling(sm.MAE(), "1h", keep=2), sm.Fading(sm.MAE(), "10m")],
)
def test_a_group_whose_window_is_empty_gives_way(window, advance, size):
    devices = sm.GroupBy(window, max_groups=3)
    for day in range(3):
        keys = [f"{day}-{device}" for device in range(3)] * size
        devices.update_many(np.zeros(3 * size), np.full(3 * size, day), t=day * 86400, key=keys)
        assert devices.get() == pytest.approx(dict.fromkeys(keys, day))
        if advance:
            devices.advance(day * 86400 + 80_000)


def test_a_live_group_keeps_its_place_and_one_that_returns_starts_afresh():
    devices = sm.GroupBy(sm.Sliding(sm.MAE(), 60), max_groups=2)
    devices.update_many([0] * 4, [1, 2, 9, 2], t=[0, 0, -100, 50], key=["a", "b", "a", "b"])
    assert devices["a"].get() == 1
    devices.update_many([0, 0], [3, 4], t=100, key=["c", "d"])
    assert devices.get() == {"b": 2, "c": 3, sm.OTHER: 4}
    devices.update(0, 5, t=120, key="a")
    assert (devices["a"].get(), "b" in devices) == (5, False)
    assert sm.from_bytes(devices.to_bytes()).late == devices.late == 1


def test_a_group_that_has_faded_away_gives_way():
    devices = sm.Fading(sm.GroupBy(sm.MAE(), max_groups=2), half_life=2)
    keys = ["gone"] + ["steady"] * 130 + ["new"]
    devices.update_many([0] * 132, [1] * 132, key=keys)
    assert list(devices.get()) == ["steady", "new"]
