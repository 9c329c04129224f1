import asyncio
import csv
import io
from collections import Counter, namedtuple
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streammetrics as sm
from streammetrics_adapters import aconsume, atrack, consume, track
from streammetrics_adapters.decode import Record

PAIRS = [(float(i % 5), i / 4) for i in range(40)]
MAE = sum(abs(y - p) for y, p in PAIRS) / 40
Row = namedtuple("Row", "y p")
FIELDS = {"true": "y", "pred": "p"}


@dataclass
class Result:
    y: float
    result: Row


async def arriving(items):
    for item in items:
        yield item


def by_track(items, metric, **options):
    assert list(map(id, track(items, metric, **options))) == list(map(id, items))
    return metric


def by_aconsume(items, metric, **options):
    return asyncio.run(aconsume(arriving(items), metric, **options))


def by_atrack(items, metric, **options):
    async def passed():
        return [id(item) async for item in atrack(arriving(items), metric, **options)]

    assert asyncio.run(passed()) == list(map(id, items))
    return metric


every_way = pytest.mark.parametrize("feed", [consume, by_track, by_aconsume, by_atrack])


@every_way
@pytest.mark.parametrize(
    ("items", "options"),
    [
        (PAIRS, {}),
        ([[y, p, 2] for y, p in PAIRS], {}),
        (list(np.array(PAIRS)), {}),
        ([Row(*pair) for pair in PAIRS], {}),
        ([Row(*pair) for pair in PAIRS], FIELDS),
        ([{"y": y, "p": p} for y, p in PAIRS], FIELDS),
        ([{"y": f" {y}", "a.p": str(p)} for y, p in PAIRS], {"true": "y", "pred": "a.p"}),
        ([{"y": y, "a": [{"p": p}]} for y, p in PAIRS], {"true": "y", "pred": "a[0].p"}),
        ([Result(y, Row(0, p)) for y, p in PAIRS], {"true": "y", "pred": "result.p"}),
        ([("id", p, y) for y, p in PAIRS], {"true": "-1", "pred": "1"}),
        ([[{"y": y, "p": p} for y, p in PAIRS]], FIELDS),
        ([Record(f"a/{y}", p) for y, p in PAIRS], {"true": "@topic.1", "pred": "."}),
    ],
    ids=range(12),
)
def test_shapes_of_items(feed, items, options):
    mae = sm.MAE()
    assert feed(items, mae, **options) is mae
    assert (mae.n, mae.get()) == (40, pytest.approx(MAE))


@every_way
def test_a_bad_item_raises_with_its_index_or_is_counted(feed):
    items = [{"y": 1, "p": 2}] * 3 + [{"y": 1, "p": "high"}, {"y": 1}, {"y": 1, "p": 2}]
    mae, skipped = sm.MAE(), Counter()
    with pytest.raises(sm.InvalidSample, match=r"index 3: 'p' is not a number \(got 'high'\)"):
        feed(items, mae, **FIELDS)
    assert mae.n == 3
    assert feed(items, sm.MAE(), **FIELDS, skipped=skipped).n == 4
    assert skipped == {"'p' is not a number": 1, "'p' is missing": 1}


def test_an_item_of_several_samples_counts_whole_or_not_at_all():
    brier = sm.Brier()
    with pytest.raises(sm.InvalidSample, match="index 0"):
        consume([[{"y": 1, "p": 0.5}, {"y": 1, "p": 7}]], brier, **FIELDS)
    assert brier.n == 0


@pytest.mark.parametrize("item", ["ab", {"y": 1, "p": 2}, {1, 2}, (1,), (1, 2, 1, 5), 3, None])
@pytest.mark.parametrize("metric", [sm.Accuracy(), sm.Sliding(sm.Accuracy(), "1h")], ids=range(2))
def test_what_is_no_pair_is_refused(item, metric):
    with pytest.raises(sm.InvalidSample, match="name their fields with true= and pred="):
        consume([item], metric)


def test_the_metric_is_current_before_the_next_item_is_asked_for():
    mae = sm.MAE()

    def source():
        for count, pair in enumerate(PAIRS):
            assert mae.n == count
            yield pair
        raise KeyError("the source's own")

    with pytest.raises(KeyError, match="the source's own"):
        consume(source(), mae, skipped=Counter())


def test_weights_times_and_groups():
    rows = [
        {"y": 0, "p": i, "w": i, "at": datetime(2024, 1, 1 + i // 2, tzinfo=UTC), "line": i % 2}
        for i in range(6)
    ]
    daily = sm.GroupBy(sm.Tumbling(sm.MAE(), period="1d"))
    assert consume(rows, daily, **FIELDS, time="at", by="line").get() == {0: 4, 1: 5}
    assert consume(rows, sm.MAE(), **FIELDS, weight="w").get() == 55 / 15


def test_labels_from_text():
    rows = list(csv.DictReader(io.StringIO("y,p\nCat,cat \nDog,CAT\ndog,dog\n")))
    assert list(consume(rows, sm.Multiclass(), **FIELDS).per_class()) == ["Cat", "Dog"]
    assert consume(rows, sm.Precision(positive="cat"), **FIELDS).get() == 0.5
    rows = [{"y": y, "p": "0.9"} for y in ("1", "true", 1.0, True, "0")]
    assert consume(rows, sm.Binary(), **FIELDS).get()["precision"] == 0.8


VALUES = st.sampled_from(
    [
        *(0, 1, -1, 2, True, 0.25, 1.0, None, float("nan"), np.float32(0.5)),
        *("1", "0.5", "true", "cat", " Cat", "", "nan", "inf"),
        *([0.25, 0.75], {"cat": 0.5}, {"1": 0.75}, {1: 0.75}),
    ]
)


@pytest.mark.parametrize(
    "pattern",
    [sm.MAE(), sm.Binary(), sm.F1(), sm.ROCAUC(positive="cat"), sm.F1(positive=2)],
    ids=repr,
)
@given(rows=st.lists(st.fixed_dictionaries({"y": VALUES, "p": VALUES}), max_size=8))
def test_a_record_is_read_the_same_whatever_came_before(pattern, rows):
    together, apart = consume(rows, pattern.empty(), **FIELDS, skipped=Counter()), pattern.empty()
    for row in rows:
        consume([row], apart, **FIELDS, skipped=Counter())
    assert (together.n, together.get()) == (apart.n, pytest.approx(apart.get(), nan_ok=True))


def test_reasons_are_bounded():
    skipped = Counter()
    consume(((1, 2.0 + i) for i in range(500)), sm.Brier(), skipped=skipped)
    assert (len(skipped), skipped.total()) == (101, 500)


def test_a_misspelt_field_suggests_the_nearest():
    with pytest.raises(sm.InvalidSample, match=r"'scor' is missing .*; did you mean 'score'"):
        consume([{"y": 1, "score": 1}], sm.MAE(), true="y", pred="scor")


@pytest.mark.parametrize(
    ("items", "metric", "options", "message"),
    [
        ([], sm.MAE, {}, "expected a metric"),
        ([], sm.MAE(), {"true": "y"}, "both true= and pred="),
        ([], sm.MAE(), FIELDS | {"by": "site"}, "GroupBy"),
        ([], sm.GroupBy(sm.MAE()), FIELDS, "by="),
        ([], sm.MAE(), FIELDS | {"time": "t"}, "time= is unused"),
        ([], sm.MAE(), {"skipped": True}, "Counter"),
        (pd.DataFrame({"y": [1], "p": [1]}), sm.MAE(), FIELDS, "update_many"),
    ],
)
def test_wrong_options_are_not_blamed_on_the_data(items, metric, options, message):
    with pytest.raises(TypeError, match=message):
        consume(items, metric, **options)


@pytest.mark.parametrize("write", [float, str, lambda p: [1 - p, p]])
def test_two_models_are_compared_on_the_records_that_have_both(write):
    rows = [{"y": "1", "old": write(0.25), "new": write(0.75)}] * 3 + [{"y": 1, "old": 0.5}]
    skipped = Counter()
    pair = consume(rows, sm.Paired(sm.Binary()), true="y", pred=["old", "new"], skipped=skipped)
    assert (pair.n, pair.get()["accuracy"], skipped.total()) == (3, 1, 1)
    with pytest.raises(TypeError, match="two for Paired"):
        consume(rows, sm.Binary(), true="y", pred=["old", "new"])
