import json
import random

import pytest

from streammetrics_adapters.errors import InputError
from streammetrics_adapters.inspection import Survey, suggest
from streammetrics_adapters.monitor.settings import Settings
from streammetrics_adapters.options import build

ANIMALS = ("cat", "dog", "owl")


def survey_of(make, n=60):
    """`make(i, p)` gives the messages, by topic, of the i-th sample, whose score is p."""
    survey, rng = Survey(), random.Random(0)
    for i in range(n):
        for topic, body in make(i, round(rng.uniform(0.01, 0.99), 3)).items():
            survey.add(topic, body if isinstance(body, bytes) else json.dumps(body).encode())
    return survey


def hour(i):
    return f"2024-03-01T{i // 3:02}:00:00Z"


CASES = {
    "a pair in one message": (
        lambda i, p: {"ml/out": {"label": i % 2, "score": p, "ts": 1_700_000_000_000 + i}},
        "--topic ml/out --task binary --true label --pred score --time ts",
    ),
    "nested fields, numbers as text, the device in the topic": (
        lambda i, p: {f"plant/d{i % 3}/ml": {"r": {"ground-truth": "0", "fail-prob": str(p)}}},
        "--topic plant/+/ml --task binary --true r.ground-truth --pred r.fail-prob --by @topic.1",
    ),
    "named classes": (
        lambda i, p: {"t": {"actual": "ok" if i % 5 else "Fraud", "predicted": "ok"}},
        "--topic t --task binary --predictions label --positive fraud --true actual "
        "--pred predicted",
    ),
    "logits": (
        lambda i, p: {"t": {"y": i % 2 == 0, "logit": 8 * p - 4}},
        "--topic t --task binary --predictions logit --true y --pred logit",
    ),
    "regression, with a device field": (
        lambda i, p: {"t": {"deviceId": f"d{i % 3}", "actual": 20 + p, "forecast": 21 - p}},
        "--topic t --task regression --true actual --pred forecast --by deviceId",
    ),
    "a top-k list": (
        lambda i, p: {
            "t": {
                "truth": ANIMALS[i % 3],
                "results": [
                    {"label": a, "score": s}
                    for a, s in zip(ANIMALS, (0.6, 0.3, p / 10), strict=True)
                ],
            }
        },
        "--topic t --task multiclass --true truth --pred results",
    ),
    "a vector of probabilities": (
        lambda i, p: {"t": {"target": i % 3, "output": [p / 2, p / 2, 1 - p]}},
        "--topic t --task multiclass --true target --pred output",
    ),
    "a vector whose classes have names": (
        lambda i, p: {"t": {"target": ANIMALS[i % 3], "output": [[p / 2, p / 2, 1 - p]]}},
        "--topic t --task multiclass --classes cat,dog,owl --true target --pred output",
    ),
    "labels beside their scores": (
        lambda i, p: {"t": {"y": "cat", "out": {"labels": ANIMALS, "scores": [p, 1 - p, 0]}}},
        "--topic t --task multiclass --true y --pred out",
    ),
    "a list of one, inside JSON text": (
        lambda i, p: {"t": {"y": i % 2, "body": json.dumps({"predictions": [p]})}},
        "--topic t --task binary --true y --pred body.predictions",
    ),
    "an array of records": (
        lambda i, p: {"t": [{"label": 0, "score": p / 2}, {"label": 1, "score": p / 2}]},
        "--topic t --task binary --true label --pred score",
    ),
    "an array in a record": (
        lambda i, p: {"t": {"rows": [{"y": 0, "p": p}, {"y": 1, "p": p}]}},
        "--topic t --task binary --true rows[].y --pred rows[].p",
    ),
    "late labels, under another name for the id": (
        lambda i, p: {
            "scores": {"txn_id": 900 + i, "score": p},
            "cb": {"id": i, "fraud": i % 9 == 0},
        },
        "--topic scores --task binary --true fraud --pred score --label-topic cb --id txn_id "
        "--label-id id",
    ),
    "a detector's label and confidence, reviewed later": (
        lambda i, p: {
            "events": {"after": {"id": f"e{i}", "label": ANIMALS[i % 3], "top_score": p}},
            "reviews": {"id": f"e{i}", "label": ANIMALS[i % 3]},
        },
        "--topic events --task multiclass --true label --pred after.label --label-topic reviews "
        "--id after.id --label-id id",
    ),
    "forecasts, joined by device and time": (
        lambda i, p: {
            f"m/d{i % 3}/forecast": {"made": hour(i), "target": hour(i + 3), "forecast": 5 + p},
            f"m/d{i % 3}/reading": {"time": hour(i), "kwh": 6 - p},
        },
        "--topic m/+/forecast --task regression --true kwh --pred forecast --by @topic.1 "
        "--label-topic m/+/reading --id @topic.1 --id target --label-id @topic.1 --label-id time "
        "--time made",
    ),
    "forecasts and readings that differ only in their topics": (
        lambda i, p: {
            f"m/d{i % 3}/forecast": [{"hour": hour(i), "kwh": 5 + p}],
            f"m/d{i % 3}/reading": {"hour": hour(i), "kwh": 6 - p},
        },
        "--topic m/+/forecast --task regression --true kwh --pred kwh --by @topic.1 "
        "--label-topic m/+/reading --id @topic.1 --id hour --time hour",
    ),
    "an id that is not named like one": (
        lambda i, p: {
            "a": {"payment": f"p{i}", "risk": p},
            "b": {"payment": f"p{-i}", "bad": i % 2},
        },
        "--topic a --task binary --true bad --pred risk --label-topic b --id payment",
    ),
    "ids that each device counts for itself": (
        lambda i, p: {
            f"d{i % 3}/out": {"id": i // 3, "score": p},
            f"d{i % 3}/truth": {"id": i // 3, "label": i % 2},
        },
        "--topic +/out --task binary --true label --pred score --by @topic.0 --label-topic +/truth "
        "--id @topic.0 --id id",
    ),
    "two models that share their labels": (
        lambda i, p: {
            f"ml/a/s{i % 2}": {"id": i, "score": p},
            f"ml/b/s{i % 2}": {"id": i, "score": p},
            "ml/labels": {"id": i, "bad": i % 2},
        },
        "--topic ml/a/+ --task binary --true bad --pred score --by @topic.2 "
        "--label-topic ml/labels --id id",
    ),
    "other traffic on the broker": (
        lambda i, p: {
            "ml": {"label": i % 2, "score": p},
            "thermostat": {"target": 21.5, "battery": 90},
            "camera": b"\xff\xd8",
            "lamp": b"ON",
        },
        "--topic ml --task binary --true label --pred score",
    ),
    "bare numbers, with no truth yet": (
        lambda i, p: {"ml": p},
        "--topic ml --task binary --true FIELD --pred . --label-topic TOPIC --id FIELD",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_suggested_options_fit_and_watch_takes_them(name):
    make, expected = CASES[name]
    found = suggest(survey_of(make))
    assert " ".join(map(" ".join, found.flags())) == expected
    assert "rejects" not in found.notes[-1]
    build(Settings, found.options)


@pytest.mark.parametrize("stray", ["n/a", -1, float("inf")])
def test_it_says_what_the_options_would_reject(stray):
    found = suggest(survey_of(lambda i, p: {"t": {"label": 1, "score": p if i else stray}}))
    assert found.notes[-1].startswith(
        "Tried on 60 messages, this reads 59 predictions, and rejects 1"
    )


def test_a_state_that_is_sometimes_unavailable_is_still_binary():
    states = ["unavailable", *["on", "off"] * 30]
    found = suggest(survey_of(lambda i, p: {"t": {"actual": states[i], "predicted": "on"}}))
    assert (found.options["task"], found.options.get("positive")) == ("binary", None)


def test_without_a_prediction_it_says_so():
    with pytest.raises(InputError, match="looks like a prediction"):
        suggest(survey_of(lambda i, p: {"lamp": {"state": "ON"}}))


def test_a_flood_on_one_topic_is_sampled_and_leaves_room_for_a_quiet_one():
    survey = survey_of(lambda i, p: {"busy": {"id": i, "score": p, "pad": "x" * 5000}}, n=2000)
    survey.add("quiet", b'{"id": 1, "label": 1}')
    assert (survey.received, survey.topics["quiet"]) == (2001, 1)
    assert len(survey.messages) < 200
