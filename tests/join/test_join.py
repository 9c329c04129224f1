import asyncio
import doctest
import random
import time
from collections import Counter

import numpy as np
import pytest
from sklearn import metrics

import streammetrics as sm
from streammetrics_adapters.join import Join, scored, spill
from streammetrics_adapters.join import join as module
from streammetrics_adapters.monitor import Monitor
from tests.brokers import wait_for

FIELDS = {"id": "id", "true": "y", "pred": "p"}


def test_the_docstring():
    assert doctest.testmod(module) == (0, 4)


@pytest.mark.parametrize("form", [list, iter])
def test_shuffled_halves_give_scikit_learns_value(form):
    rng = np.random.default_rng(0)
    p, w = rng.random((2, 700))
    y = (rng.random(700) < p).astype(int)
    halves = [{"id": i, "p": p[i], "w": w[i]} for i in range(700)]
    halves += [{"id": str(i), "y": y[i]} for i in range(700)]
    rng.shuffle(halves)
    auc = Join(sm.ROCAUC(), weight="w", **FIELDS).consume(form(halves))
    assert auc.get() == pytest.approx(metrics.roc_auc_score(y, p, sample_weight=w))


def test_the_metric_is_current_before_the_next_record_is_asked_for():
    mae = sm.MAE()

    def slow():
        yield from [{"id": 1, "p": 1}, {"id": 1, "y": 3}]
        yield {"id": 2, "p": 0, "y": mae.get()}

    assert Join(mae, **FIELDS).consume(slow()).n == 2


@pytest.mark.parametrize("by", [["m"], ["m", "site"]])
def test_one_label_scores_each_model_and_numbers_stay_numbers(by):
    join = Join(sm.GroupBy(sm.Multiclass()), by=by, **FIELDS)
    join.consume([{"id": 1, "m": m, "site": "a", "p": {m: 0.75, 9: 0.25}} for m in (1, 2)])
    groups = join.consume([{"id": 1, "y": 9}, {"id": 1, "y": 2}])
    keys = [1, 2] if len(by) == 1 else [(1, "a"), (2, "a")]
    assert [groups[key].get()["accuracy"] for key in keys] == [0, 1]
    assert list(join.conflicts) == [("1", 9, 2)]


def test_a_pair_has_the_time_of_its_prediction():
    join = Join(sm.Tumbling(sm.MAE(), "1d"), time="t", **FIELDS)
    days = join.consume([{"id": 1, "p": 1, "t": "2024-05-01T12:00Z"}, {"id": 1, "y": 1}])
    assert [str(row["start"].date()) for row in days.table()] == ["2024-05-01"]


def test_a_prediction_gets_the_default_label_after_the_wait(monkeypatch):
    join = Join(sm.Accuracy(), wait="60d", default_label="ok", **FIELDS)
    assert join.consume([{"id": 1, "p": "ok"}, {"id": 2, "y": "ok"}]).n == 0
    later = time.time() + 61 * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    join.expire()
    assert (join.metric.get(), join.counts.defaulted, join.counts.expired) == (1, 1, 1)


@pytest.mark.parametrize("bad", [{"id": 2, "p": 1.5}, {"id": 2}, {"p": 0.5}, {"id": 2, "y": 7}, 3])
def test_a_bad_record_raises_or_is_counted(bad):
    items = [{"id": 1, "p": 0.5}, {"id": 1, "y": 1}, bad, {"id": 2, "p": 0.5, "y": 1}]
    join = Join(sm.Binary(), **FIELDS)
    with pytest.raises(sm.InvalidSample, match="index 2"):
        join.consume(items)
    assert (join.metric.n, join.counts.pending) == (1, 0)
    skipped = Counter()
    assert Join(sm.Binary(), skipped=skipped, **FIELDS).consume(items).n == 2
    assert skipped.total() == 1


def test_asynchronous_records():
    async def stream():
        yield {"order": 1, "y": 5}
        yield {"id": 1, "p": 2}

    assert asyncio.run(Join(sm.MAE(), label_id="order", **FIELDS).aconsume(stream())).get() == 3


@pytest.fixture
def small(monkeypatch):
    """Limits so low that a few hundred records reach the file and every level of the tree."""
    monkeypatch.setattr(spill, "IN_MEMORY", 20)
    monkeypatch.setattr(spill, "_CHUNK", 16)
    monkeypatch.setattr(scored, "BLOCK", 4)
    monkeypatch.setattr(scored, "_MAX_NODES", 12)


@pytest.fixture
def clock(monkeypatch):
    now = [time.time()]
    monkeypatch.setattr(time, "time", lambda: now[0])
    return now


def halves_with_repeats(count, seed=0):
    """Shuffled halves, of which some are repeated with another value and some never come."""
    rng = random.Random(seed)
    halves = []
    for id in range(count):
        for _ in range(rng.choice([0, 1, 1, 1, 2, 3])):
            halves.append({"id": id, "p": rng.randint(1, 99) / 100, "g": rng.choice("ab")})
        halves += [{"id": id, "y": rng.randint(0, 1)} for _ in range(rng.choice([0, 1, 1, 1, 3]))]
    rng.shuffle(halves)
    return halves


def first_and_latest(halves):
    labels = {half["id"]: half["y"] for half in halves if "y" in half}
    scores = {(half["id"], half["g"]): half["p"] for half in reversed(halves) if "p" in half}
    return zip(*((labels[id], p) for (id, _), p in scores.items() if id in labels), strict=True)


@pytest.mark.parametrize("form", [list, iter])
def test_the_first_prediction_and_the_latest_label_count_as_in_a_monitor(form, small, tmp_path):
    halves = halves_with_repeats(300)
    join = Join(sm.GroupBy(sm.Binary()), by="g", **FIELDS)
    ours = join.consume(form(halves)).snapshot().get()
    y, p = first_and_latest(halves)
    assert (ours["n"], ours["brier"]) == (len(y), pytest.approx(metrics.brier_score_loss(y, p)))
    with Monitor(task="binary", by="g", state=tmp_path, **FIELDS) as monitor:
        for half in halves:
            (monitor.add_labels if "y" in half else monitor.add_predictions)(half)
        monitor.flush()
        status = monitor.status()
    assert status["total"]["n"] == ours["n"]
    assert {key: status["total"][key] for key in ours} == pytest.approx(ours)
    assert status["messages"]["pending"] == join.counts.pending


@pytest.mark.parametrize(
    "make",
    [
        lambda: sm.Rolling(sm.MAE(), size=150),
        lambda: sm.Fading(sm.MAE(), half_life=100),
        lambda: sm.Sliding(sm.MAE(), period="1h"),
    ],
)
def test_a_correction_keeps_the_order_of_a_window_and_what_it_held_before(make, small):
    metric, expected = make(), make()
    for each in (metric, expected):
        each.update(0, 1000)
    join = Join(metric, **FIELDS)
    join.consume({"id": i, "p": i, "y": 0} for i in range(300))
    for i in range(0, 300, 7):
        join.consume([{"id": i, "y": -5}])
    expected.update_many([-5 * (i % 7 == 0) for i in range(300)], list(range(300)))
    assert (metric.n, metric.get()) == (expected.n, pytest.approx(expected.get()))


def test_a_window_still_follows_the_clock_after_a_correction():
    """Replayed pairs carry their times, which must not pin the end of the window."""
    window = Join(sm.Sliding(sm.MAE(), period=0.5), **FIELDS).consume(
        [{"id": 1, "p": 1, "y": 1}, {"id": 1, "y": 2}]
    )
    wait_for(lambda: window.n == 0, 10)


def test_a_correction_replays_few_of_the_pairs(small, monkeypatch):
    join = Join(sm.MAE(), **FIELDS)
    join.consume([*({"id": i, "p": 1, "y": 1} for i in range(2048)), {"id": 0, "y": 2}])
    replayed, replay = [], scored.replay
    monkeypatch.setattr(
        scored, "replay", lambda m, y, *a, **k: (replayed.extend(y), replay(m, y, *a, **k))
    )
    monkeypatch.setattr(scored, "_MAX_NODES", 64)
    join.consume([{"id": 1000, "y": 2}])
    replayed.clear()
    assert join.consume([{"id": 1001, "y": 2}]).get() == 3 / 2048
    assert len(replayed) == scored.BLOCK


def test_a_correction_counts_before_the_next_record_is_asked_for():
    mae, seen = sm.MAE(), []

    def slow():
        for y in (1, 2, 3):
            yield {"id": 1, "p": 0, "y": y}
            seen.append(mae.get())

    Join(mae, **FIELDS).consume(slow())
    assert seen == [1, 2, 3]


@pytest.mark.parametrize("default", [None, 0])
def test_a_late_label_counts_while_its_prediction_is_remembered(default, small, clock):
    join = Join(sm.MAE(), wait="1d", default_label=default, **FIELDS)
    join.consume([{"id": i, "p": 1} for i in range(100)])
    clock[0] += 1.5 * 86400
    mae = join.consume([{"id": 7, "y": 1}])
    counts = join.counts
    assert (counts.labelled, counts.expired + counts.defaulted, counts.pending) == (1, 99, 0)
    before = (1, 0) if default is None else (100, 0.99)
    assert (mae.n, mae.get()) == pytest.approx(before)
    clock[0] += 5 * 86400
    join.consume([{"id": 8, "y": 1}, {"id": "new", "p": 0, "y": 9}, {"id": "new", "y": 0}])
    assert join.counts.pending == 1
    assert (mae.n, mae.get() * mae.n) == pytest.approx((before[0] + 1, before[0] * before[1]))


@pytest.mark.parametrize("seed", range(4))
def test_a_forecast_takes_the_nearest_actual_in_any_order(seed):
    def at(second):
        return 1_700_000_000 + second

    halves = [{"m": m, "t": at(t), "p": 0} for m in "ab" for t in (0, 3600, 7200)]
    actuals = {-50: 100, 4: 1, 3590: 2, 3610: 200, 7290: 300}
    halves += [{"m": "a", "t": at(t), "y": y} for t, y in actuals.items()]
    random.Random(seed).shuffle(halves)
    join = Join(sm.MAE(), id=["m", "t"], true="y", pred="p", match_within="1m")
    assert (join.consume(halves).n, join.metric.get()) == (2, 1.5)


def test_halves_in_any_shape_are_read_as_consume_reads_them():
    join = Join(sm.Binary(), id="r[].id", true="r[].y", pred="r[].p")
    join.consume([{"r": [{"id": 1, "p": [0.2, 0.8]}, {"id": 2, "p": "0,25"}]}])
    assert join.consume([{"r": [{"id": "1", "y": "yes"}, {"id": 2.0, "y": [0]}]}]).get()["f1"] == 1


def test_labels_must_suit_a_plain_list_of_scores():
    with pytest.raises(sm.InvalidSample, match="classes="):
        Join(sm.Multiclass(), **FIELDS).consume([{"id": 1, "p": [0.2, 0.8]}, {"id": 1, "y": 2}])


def test_only_so_many_groups_predict_one_id():
    skipped = Counter()
    join = Join(sm.GroupBy(sm.MAE()), by="g", skipped=skipped, **FIELDS)
    groups = join.consume([*({"id": 1, "p": 0, "g": g} for g in range(2001)), {"id": 1, "y": 1}])
    assert (len(groups), skipped.total()) == (2000, 1)
