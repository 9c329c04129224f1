import asyncio
import doctest
import time
from collections import Counter

import numpy as np
import pytest
from sklearn import metrics

import streammetrics as sm
from streammetrics_adapters.join import Join, records

FIELDS = {"id": "id", "true": "y", "pred": "p"}


def test_the_docstring():
    assert doctest.testmod(records) == (0, 4)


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
    groups = join.consume([{"id": 1, "y": 2}, {"id": 1, "y": 9}])
    keys = [1, 2] if len(by) == 1 else [(1, "a"), (2, "a")]
    assert [groups[key].get()["accuracy"] for key in keys] == [0, 1]
    assert list(join.conflicts) == [("1", 2, 9)]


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
    join = Join(sm.Brier(), **FIELDS)
    with pytest.raises(sm.InvalidSample, match="index 2"):
        join.consume(items)
    assert (join.metric.n, join.counts.pending) == (1, 0)
    skipped = Counter()
    assert Join(sm.Brier(), skipped=skipped, **FIELDS).consume(items).n == 2
    assert skipped.total() == 1


def test_asynchronous_records():
    async def stream():
        yield {"order": 1, "y": 5}
        yield {"id": 1, "p": 2}

    assert asyncio.run(Join(sm.MAE(), label_id="order", **FIELDS).aconsume(stream())).get() == 3
