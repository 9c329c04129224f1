"""Predictions in the forms that models and data tools write, and those that must be refused."""

import math
import uuid
from collections import Counter
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streammetrics as sm
from streammetrics_adapters import consume
from streammetrics_adapters.decode import BadValue, BinaryValues, ClassValues, Fields, Values
from streammetrics_adapters.decode.arrow import python_values, read_column
from streammetrics_adapters.decode.scoring import feed, read_field
from streammetrics_adapters.tasks import values_for


@pytest.mark.parametrize(
    "text",
    [
        "[0.75, 0.25]",
        "[0.75 0.25]",
        "[[7.5e-01\n  2.5e-01]]",
        "(0.75, 0.25)",
        "[0.75,\xa00.25]\0",
        "{0.75,0.25}",
        "[np.float64(0.75), np.float64(0.25)]",
        "array([0.75, 0.25], dtype=float32)",
        "tensor([0.7500, 0.2500], device='cuda:0')",
        "{0: 0.75, np.int64(1): np.float32(0.25)}",
        "[('0', 0.75), ('1', 0.25)]",
    ],
)
def test_a_list_in_a_cell(text):
    assert ClassValues().prediction(text) == {"0": 0.75, "1": 0.25}


@pytest.mark.parametrize("text", ["[unk]", "(0, 10]", "[0, 10)", "[18-25]", "(none)", "{x}", "(1)"])
def test_a_class_may_have_brackets_in_its_name(text):
    assert ClassValues().truth(text) == ClassValues().prediction(text) == text


@pytest.mark.parametrize("text", ["[0.1 0.2 ... 0.3]", '{"a": 0.5, "b', "[0.5 nan]", "[]"])
def test_a_broken_list_is_no_class(text):
    with pytest.raises(BadValue):
        ClassValues().prediction(text)


def test_a_sparse_vector_is_not_expanded():
    sparse = {"type": 0, "size": 10**9, "indices": [7], "values": [1.0]}
    assert ClassValues().prediction(sparse) == {"7": 1.0}
    assert BinaryValues().prediction(sparse | {"size": 2, "indices": [0]}) == 0


@pytest.mark.parametrize("metric", [sm.Brier, sm.LogLoss])
def test_the_top_one_of_two_classes_gives_the_other_its_rest(metric):
    records = [{"y": 1, "p": {"label": "0", "score": 0.75}}]
    expected = consume([(1, 0.25)], metric()).get()
    assert consume(records, metric(), true="y", pred="p").get() == expected


def test_two_logits_give_their_difference():
    assert BinaryValues(predictions="logit").prediction([1.0, 3.5]) == 2.5


def rejected(values, *records, true="y", pred="p"):
    samples = Fields(values, true=true, pred=pred).read(records)
    return [rejection.position for rejection in samples.rejected if "classes=" in str(rejection)]


@pytest.mark.parametrize(
    ("values", "truths"),
    [
        (ClassValues(), [1, 2]),
        (ClassValues(), ["a", "b"]),
        (ClassValues(classes=["a", "b"]), ["c"]),
        (BinaryValues(positive=1), [1, 2]),
        (BinaryValues(positive=2), [1, 2]),
        (BinaryValues(positive=-1), [-1, 1]),
        (BinaryValues(positive="a"), ["a", "b"]),
    ],
)
def test_a_plain_list_needs_its_classes_unless_they_count_from_0(values, truths):
    records = [{"y": y, "p": [0.25, 0.75]} for y in truths]
    assert rejected(values, *records) == list(range(len(truths)))


@pytest.mark.parametrize(
    ("positive", "truths"), [(None, [-1, 1]), (0, [0, 1]), ("on", ["on", "off"]), (None, ["no"])]
)
def test_a_pair_suits_any_spelling_of_false_and_true(positive, truths):
    records = [{"y": y, "p": [0.25, 0.75]} for y in truths]
    samples = Fields(BinaryValues(positive=positive), true="y", pred="p").read(records)
    assert samples.pred == [0.25 if positive == 0 else 0.75] * len(truths)


def test_an_ignored_truth_needs_no_place():
    records = [{"y": y, "p": [0.25, 0.75]} for y in (-100, 1, -100)]
    assert consume(records, sm.Multiclass(ignore=-100), true="y", pred="p").n == 1


def test_one_stray_truth_costs_only_itself():
    assert rejected(ClassValues(), *({"y": y, "p": [0.5, 0.5]} for y in (0, 2, 1, 9))) == [1, 3]


def test_labels_that_come_apart_must_suit_the_usual_prediction():
    values = ClassValues()
    Fields(values, pred="p").read([{"p": [0.5, 0.5]}])
    assert rejected(values, {"y": "a"}, {"y": 0}, pred=None) == [0]
    Fields(values, pred="p").read([{"p": "a"}, {"p": "b"}])
    assert rejected(values, {"y": "a"}, pred=None) == []


def test_parallel_arrays_of_different_lengths_are_refused():
    samples = Fields(BinaryValues(), true="y[]", pred="p").read([{"y": [1, 0, 1], "p": [0.9, 0.1]}])
    assert [r.reason for r in samples.rejected] == ["the message has arrays of different lengths"]


def test_groups_may_share_a_vector_of_their_own_number():
    fields = Fields(BinaryValues(), true="y", pred="p", by="g[]")
    assert fields.read([{"y": 1, "p": [0.25, 0.75], "g": ["a", "b"]}]).pred == [0.75, 0.75]


@pytest.mark.parametrize("payload", [b'{"y":1,"p":0.5}\0\0', b'"{\\"y\\":1,\\"p\\":0.5}"'])
def test_a_message_with_a_nul_or_encoded_twice(payload):
    samples = Fields(BinaryValues(), true="y", pred="p").read_messages([], [payload])
    assert (samples.true, samples.pred) == ([1], [0.5])


def test_a_uuid_is_one_id_in_every_arrow_type():
    ids = [uuid.UUID(int=3**80), None, uuid.UUID(int=5**50)]
    stored = pa.array([id and id.bytes for id in ids], pa.binary(16))
    for raw in (
        stored,
        stored.cast(pa.binary()),
        pa.ExtensionArray.from_storage(pa.uuid(), stored),
    ):
        column = read_column(Values(), "id", raw[1:])
        assert (column.empty.tolist(), column.values[1]) == ([True, False], str(ids[2]))


def test_local_times_in_a_column_read_as_each_does_alone():
    values = Values(zone=ZoneInfo("Europe/Berlin"))
    repeated, skipped = datetime(2024, 10, 27, 2, 30), datetime(2024, 3, 31, 2, 30)
    for time in (repeated, skipped, datetime(2050, 7, 1)):
        column = read_column(values, "time", pa.array([time, None, datetime(1, 1, 1)]))
        assert (column.values[0], *column.empty[1:]) == (values.time(time), True, True)


SCORE = st.sampled_from([0.0, 0.25, 0.75, 1.0])
ODD_SCORE = SCORE | st.sampled_from([None, math.nan, 3.5])
CLASS = st.sampled_from(["0", "1", "a"])
PREDICTIONS = [
    (pa.float32(), ODD_SCORE),
    (pa.int64(), st.sampled_from([0, 1, 2, None])),
    (pa.bool_(), st.sampled_from([True, False, None])),
    (pa.string(), st.sampled_from(["0.5", "1", "a", "1_0", "[1]", "[0.25, 0.75]", "unknown", ""])),
    *((pa.list_(pa.float64()), st.lists(ODD_SCORE, min_size=n, max_size=n)) for n in (1, 2, 3)),
    (pa.list_(pa.float32(), 2), st.lists(SCORE, min_size=2, max_size=2)),
    (pa.large_list(pa.int8()), st.none() | st.lists(st.integers(0, 1), max_size=2)),
    (pa.map_(pa.string(), pa.float64()), st.dictionaries(CLASS, ODD_SCORE, max_size=2)),
    (pa.map_(pa.string(), pa.float64()), st.fixed_dictionaries({"a": SCORE, "1": SCORE})),
    (None, st.fixed_dictionaries({"0": ODD_SCORE, "1": ODD_SCORE})),
    (None, st.fixed_dictionaries({"label": CLASS, "score": SCORE})),
]
METRICS = [
    sm.MAE(),
    sm.Binary(),
    sm.Binary(positive="a"),
    sm.Binary(positive=2),
    sm.Binary(predictions="label"),
    sm.Multiclass(),
]


@pytest.mark.parametrize(("kind", "prediction"), PREDICTIONS, ids=lambda x: str(x)[:30])
@settings(max_examples=15)
@given(data=st.data())
def test_columns_and_loops_agree_with_reading_each_record(kind, prediction, data):
    truth = data.draw(st.sampled_from([st.integers(0, 2), CLASS]))
    rows = data.draw(st.lists(st.tuples(truth, prediction), min_size=2, max_size=5))
    true, pred = zip(*rows, strict=True)
    raw = {"true": pa.array(true)[1:], "pred": pa.array(pred, kind)[1:]}
    records = list(zip(*map(python_values, raw.values()), strict=True))
    for pattern in METRICS:
        alone, looped, columnar = (pattern.empty() for _ in range(3))
        fields = Fields(values_for(alone), true="0", pred="1", bounded=False)
        for samples in (fields.read([record]) for record in records):
            alone.update_valid(samples.true, samples.pred)
        consume(records, looped, true="0", pred="1", skipped=Counter())
        values = values_for(columnar)
        read = {role: read_field(values, role, {role: column}) for role, column in raw.items()}
        feed(columnar, read, ~(read["true"].empty | read["pred"].empty))
        for other in (looped, columnar):
            assert other.n == alone.n
            assert other.get() == pytest.approx(alone.get(), nan_ok=True)


def test_a_loop_does_not_take_a_character_for_an_element():
    records = [{"y": 1, "p": ["5", "6"]}, {"y": 1, "p": "78"}, {"y": 1, "p": "[3, 4]"}]
    mae = consume(records, sm.MAE(), true="y", pred="p[0]", skipped=Counter())
    assert (mae.n, mae.get()) == (2, np.mean([4, 2]))
