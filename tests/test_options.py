import pytest

import streammetrics as sm
from streammetrics_adapters.errors import InputError, as_flags
from streammetrics_adapters.options import Options, build

LEAST = {"task": "binary", "true": "y", "pred": "p"}


def test_a_table_may_spell_keys_and_values_loosely():
    options = build(
        Options,
        {"Task": " Binary", "true": "y", "max-groups": "5", "window": 100, "by": "site, line"},
    )
    assert (options.task, options.max_groups, options.by) == ("binary", 5, ["site", "line"])
    metric = options.grouped(options.windowed(options.suite()))
    assert repr(metric) == repr(sm.GroupBy(sm.Rolling(sm.Binary(), size=100), max_groups=5))


@pytest.mark.parametrize(("written", "label"), [(True, 1), ("1.0", 1), (" Fraud", "fraud"), (0, 0)])
def test_the_positive_label_is_read_like_the_data(written, label):
    assert build(Options, LEAST | {"positive": written}).suite().settings["positive"] == label


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"treshold": 1}, "unknown key 'treshold'; did you mean 'threshold'?"),
        ({"Task": "binary"}, "task is given twice"),
        ({"task": "binery"}, "did you mean 'binary'?"),
        ({"threshold": "high"}, "threshold cannot be 'high'"),
        ({"threshold": 2}, "threshold 2.0 is not a probability"),
        ({"window": "soon"}, "--window 'soon' is not a length of time"),
        ({"window": 0}, "--window must be a whole number from 1"),
        ({"timezone": "Mars/Olympus"}, "unknown time zone"),
        ({"positive": "0.5"}, "--positive '0.5' is a fraction"),
        ({"default_label": "ok"}, "--default-label 'ok' is neither positive"),
        ({"task": "regression", "positive": 1}, "goes with --task binary"),
        ({"task": "regression", "predictions": "score"}, "goes with --task binary"),
        ({"id": "a", "label_id": "a,b"}, "as many fields as --id"),
        ({"by": "site,"}, "--by has an empty name"),
    ],
)
def test_mistakes_name_the_key(table, message):
    with pytest.raises(InputError) as caught:
        build(Options, LEAST | table)
    assert message in str(caught.value)


def test_missing_keys_are_named_together():
    with pytest.raises(InputError, match="missing --task, --true"):
        build(Options, {}, prefix="--")


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("pass predictions='score'", "pass --predictions score"),
        ("more than max_classes=2 allows", "more than --max-classes 2 allows"),
        ("name it with positive=", "name it with --positive"),
        ("logs/threshold=0.5/a.csv, line 2", "logs/threshold=0.5/a.csv, line 2"),
    ],
)
def test_messages_name_flags(message, expected):
    assert as_flags(message) == expected
