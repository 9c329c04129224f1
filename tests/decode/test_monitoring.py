"""What a monitor needs of the mapping: several models, features, screening and limits."""

import json
import math
import tracemalloc

import pytest

from streammetrics_adapters.decode import screen
from streammetrics_adapters.decode.limits import MAX_SAMPLES
from streammetrics_adapters.options import Options


def mapping(task="binary", half=None, true="y", pred=("p",), **more):
    options = Options(task=task, true=true, pred=list(pred), **more)
    return options.fields(options.values(), half), options.suite()


def read(fields, *messages):
    return fields.read_messages([], [json.dumps(message).encode() for message in messages])


def test_a_record_needs_only_one_of_several_predictions():
    fields, _ = mapping(pred=["a", "b"])
    rows = [{"a": 0.1, "b": 0.2}, {"b": 0.3}, {"a": 0.4, "b": None}, {}, {"a": 0.5, "b": "x y"}]
    samples = read(fields, *({"y": 1, **row} for row in rows))
    assert (samples.pred, samples.others) == ([0.1, None, 0.4], {"b": [0.2, 0.3, None]})
    assert [(r.position, r.field, r.code, r.empty) for r in samples.rejected] == [
        (3, "b", "missing", True),
        (4, "b", "invalid", False),
    ]


@pytest.mark.parametrize("true", ["y", "y[]"])
def test_an_optional_truth_may_be_missing_but_not_bad(true):
    fields, suite = mapping(half="optional", true=true, pred=["p[]"])
    rows = [{"y": [1]}, {}, {"y": None}, {"y": ["unknown"]}, {"y": [0.5]}, {"y": [7]}]
    samples = screen(read(fields, *({"p": [[0.5, 0.5]], **row} for row in rows)), suite, fields)
    assert samples.true == [1, None, None, None]
    assert [rejection.position for rejection in samples.rejected] == [4, 5]


def test_no_feature_costs_a_record():
    fields, _ = mapping(model="m", feature=["f"])
    written = [1, "2.5", "red", "007", True, None, "NA", [1], math.inf, 10**400]
    rows = [{"y": 1, "p": 1, "m": 2, "f": value} for value in written]
    samples = read(fields, *rows, {"y": 1, "p": 1}, {"y": 1, "f": 3})
    assert samples.features == {"f": [1.0, 2.5, "red", "007", "true", *[None] * 6]}
    assert samples.model == ["2"] * 10 + ["(none)"]


def test_a_feature_may_be_of_each_element_or_of_the_message():
    fields, _ = mapping(true="r[].y", pred=["r[].p"], feature=["r[].f", "g", "h[]"])
    samples = read(fields, {"g": 7, "r": [{"y": 1, "p": 1, "f": 2}, {"y": 1, "p": 1}]})
    assert samples.features == {"r[].f": [2.0, None], "g": [7.0, 7.0], "h[]": [None, None]}


def test_screening_names_the_field_and_keeps_the_value_apart():
    fields, suite = mapping(pred=["p", "q"], weight="w", feature=["w"])
    good = {"y": 1, "p": 0.5, "q": 0.5, "w": 2}
    rows = [good | change for change in ({"y": 7}, {}, {"p": 3.5}, {"q": -1.0}, {"w": -2})]
    samples = screen(read(fields, *rows), suite, fields)
    assert (samples.position, samples.features) == ([1], {"w": [2.0]})
    assert [(r.position, r.code, r.field, r.value) for r in samples.rejected] == [
        (0, "unknown_label", "y", "7"),
        (2, "not_a_probability", "p", "3.5"),
        (3, "not_a_probability", "q", "-1.0"),
        (4, "out_of_range", "w", "-2.0"),
    ]
    assert samples.rejected[1].reason.startswith("'p' is not a probability; ")
    assert fields.rejection(suite.update_valid([1], [3.5])[0], 2) == samples.rejected[1]


@pytest.mark.parametrize(
    "zero", ["0001-01-01T00:00:00Z", "0001-01-01T00:00:00", "0001-01-01", -62135596800000]
)
def test_the_zero_time_is_no_time(zero):
    fields, _ = mapping(time="t")
    samples = read(fields, *({"y": 1, "p": 1, "t": t} for t in (zero, "1970-01-01T00:01:00Z")))
    assert math.isnan(samples.time[0])
    assert (samples.time[1], samples.rejected) == (60, [])


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        (
            {"true": "r[].y", "by": ["r[].g"]},
            {"r": [{"y": 0, "g": g} for g in range(10_000)], "p": [0.0005] * 2000},
        ),
        ({}, [0] * 300_000),
        ({}, {"y": 0, "p": [0] * 300_000}),
        ({"true": "y[]", "pred": ["p[]"]}, [{"y": [1] * 1000, "p": [1] * 1000}] * 21),
    ],
    ids=["groups times classes", "a long array", "a long vector", "many short arrays"],
)
def test_a_message_that_expands_too_far_is_refused_whole(paths, message):
    fields, _ = mapping("multiclass", **paths)
    tracemalloc.start()
    samples = read(fields, message)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (len(samples), [r.code for r in samples.rejected]) == (0, ["too_large"])
    assert peak < 30e6


def test_a_message_at_the_limit_is_read():
    fields, _ = mapping()
    assert len(read(fields, [{"y": 1, "p": 1}] * MAX_SAMPLES)) == MAX_SAMPLES


def test_a_stray_vector_is_refused_but_a_wider_model_is_accepted():
    fields, _ = mapping("multiclass")

    def taken(width):
        return len(read(fields, {"y": 0, "p": [1 / width] * width}))

    assert [taken(width) for width in (2000, 3, 2000, 1000, 4)] == [0, 1, 0, 0, 1]
    assert [taken(500) for _ in range(11)] == [0] * 9 + [1, 1]


def test_a_missing_field_shows_the_message_and_the_likely_field():
    fields, _ = mapping(true="label", pred=["score"])
    message = {"a": 1, "b": 2, "c": 3, "d": 4, "score": 1, "lable": 1}
    nested = {"label": 1, "result": {"Score": 0.5}}
    first, second = read(fields, message, nested).rejected
    assert str(first) == f"'label' is missing (got {json.dumps(message)}); did you mean 'lable'?"
    assert second.hint == "did you mean 'result.Score'?"
