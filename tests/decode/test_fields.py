"""From messages to samples, in the shapes that devices send."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streammetrics_adapters.decode import BadValue, BinaryValues, ClassValues, Fields, Path, Values
from streammetrics_adapters.errors import InputError

TOPIC = "plant/press-7/out"


def read(*payloads, values=None, **paths):
    messages = [p if isinstance(p, bytes) else json.dumps(p).encode() for p in payloads]
    fields = Fields(values or BinaryValues(), **paths)
    return fields.read_messages([TOPIC] * len(messages), messages)


@pytest.mark.parametrize(
    ("payload", "path", "scores"),
    [
        ({"after": {"top_score": 0.9}}, "after.top_score", [0.9]),
        ({"inference-results": [{"Score": "0.9"}]}, "inference-results[0].Score", [0.9]),
        ({"a.b": {"c d": 0.9}}, "a.b.c d", [0.9]),
        ({"out": [0.1, 0.9]}, "out[-1]", [0.9]),
        ({"out": [0.1, 0.9]}, "out", [0.9]),
        ({"out": [0.9]}, "out", [0.9]),
        ({"out": [[0.9]]}, "out", [0.9]),
        ({"out": [[0.1, 0.9]]}, "out", [0.9]),
        ({"out": {"false": 0.1, "true": 0.9}}, "out", [0.9]),
        ({"out": {"label": "0", "score": 0.75}}, "out", [0.25]),
        ([{"p": 0.9}, {"p": 0.1}], "p", [0.9, 0.1]),
        ({"rows": [{"p": 0.9}, {"p": 0.1}]}, "rows[].p", [0.9, 0.1]),
        ({"p": [0.9, 0.1, 0.5]}, "p[]", [0.9, 0.1, 0.5]),
        ([7, 0.9], "1", [0.9]),
        (0.9, ".", [0.9]),
        (b" 90% ", ".", [0.9]),
        (b'\xef\xbb\xbf{"p": 0.9, "unread": NaN}', "p", [0.9]),
    ],
)
def test_where_a_score_may_be(payload, path, scores):
    samples = read(payload, pred=path, by="@topic.1")
    assert (samples.pred, samples.rejected) == (scores, [])
    assert samples.key == ["press-7"] * len(scores)


@pytest.mark.parametrize(
    "top",
    [
        [{"Label": "Cat", "Score": "0.75"}, {"Label": "Dog", "Score": "0.25"}],
        [{"tagName": "cat", "probability": 0.75}, {"tagName": "dog", "probability": 0.25}],
        [{"class": c, "confidence": p} for c, p in [("cat", 0.5), ("dog", 0.25), ("cat", 0.75)]],
        [["cat", 0.75], ["dog", 0.25]],
        {"CAT": 0.75, "dog": 0.25},
    ],
)
def test_lists_of_labels_with_scores(top):
    def prediction(values):
        return read({"top": top}, values=values, pred="top").pred[0]

    assert prediction(ClassValues()) == {"cat": 0.75, "dog": 0.25}
    assert prediction(BinaryValues(positive="dog")) == 0.25
    assert prediction(BinaryValues(positive="bird")) == 0
    assert prediction(BinaryValues(predictions="label", positive="dog")) == "cat"


def test_columns_of_one_message_pair_up():
    samples = read({"y": [1, 0], "p": [0.9, 0.2], "n": 7}, true="y[]", pred="p[]", id=["n", "y[]"])
    assert (samples.true, samples.pred) == ([1, 0], [0.9, 0.2])
    assert samples.id == ['["7","1"]', '["7","0"]']
    uneven = read({"y": [1], "p": [0.9, 0.2]}, true="y[]", pred="p[]")
    assert uneven.rejected[0].reason == "the message has arrays of different lengths"


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        (b"", "the message is empty"),
        ([], "the message is empty"),
        (b'{"y": 1', "the message is not valid JSON"),
        (b"\xff\xfe", "the message is not UTF-8 text"),
        (b" " * (2**20 + 1), "the message is over 1 MiB"),
        (b"[" * 65 + b"]" * 65, "the message is nested over 64 levels deep"),
        (b"[" * 500_000, "the message is nested over 64 levels deep"),
        ({"y": 1}, "'p' is missing"),
        ({"y": None, "p": 1}, "'y' is empty"),
        ({"y": {"a": 1}, "p": 1}, "'y' is not a single value"),
        ({"y": "x" * 1001, "p": 1}, "'y' is over 1000 characters long"),
        (b'{"y": 1, "p": NaN}', "'p' is empty"),
        (b"online", "the message is not JSON; to read bare text, name the field '.'"),
    ],
    ids=range(13),
)
@pytest.mark.parametrize("after", [1, 40])
def test_a_bad_message_costs_only_itself(payload, reason, after):
    good = {"y": 1, "p": 0.5}
    samples = read(good, payload, *[good] * after, true="y", pred="p")
    assert list(samples.position) == [0, *range(2, 2 + after)]
    assert samples.pred == [0.5] * (1 + after)
    assert [(r.position, r.reason) for r in samples.rejected] == [(1, reason)]


def test_a_source_may_pass_the_reason_in_the_place_of_a_record():
    samples = Fields(Values(), pred="p").read([{"p": 1}, BadValue("is not valid JSON")])
    assert [(r.position, str(r)) for r in samples.rejected] == [
        (1, "the message is not valid JSON")
    ]


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text("a1.,e-:T%²9", max_size=12),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["a", "label", "score"]), inner)
    ),
    max_leaves=6,
)


@pytest.mark.parametrize("task", [BinaryValues, ClassValues, Values])
@given(st.lists(st.builds(lambda value: {"a": value}, JSON) | JSON | st.binary(), max_size=4))
def test_no_message_raises_or_goes_unaccounted(task, payloads):
    for role in ("true", "pred", "weight", "time", "by", "id"):
        for path in ("a", "a[].a", "."):
            samples = read(*payloads, values=task(), **{role: path})
            told = {*samples.position, *(rejection.position for rejection in samples.rejected)}
            assert told == set(range(len(payloads)))


@pytest.mark.parametrize("text", ["@topic.device", "a[].b[]"])
def test_a_wrong_path_is_refused(text):
    with pytest.raises(InputError):
        Path(text)
