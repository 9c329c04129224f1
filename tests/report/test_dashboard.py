"""What the page is given to draw."""

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streammetrics_adapters.report.dashboard import Dashboard
from tests.brokers import wait_for
from tests.monitor.fed import Fed, scored


def show(*monitors, **query):
    page = Dashboard(monitors, query).page()
    msgspec.json.encode(page)
    return page.cards, {panel.title: panel for panel in page.panels}


def legend(chart):
    return [trace["name"] for trace in chart.figure["data"] if trace.get("showlegend", True)]


def names(listing):
    return [row[0].text for row in listing.rows]


def test_an_empty_monitor_says_what_it_waits_for():
    with Fed(id="id", label_topic="labels") as monitor:

        def notice():
            [card], _ = show(monitor)
            assert {tile.value for tile in card.tiles} == {"–"}
            return card.state, card.notices[0].text

        assert notice() == ("waiting", "Waiting for predictions on models, with 'p'.")
        monitor.send([{"id": 1, "p": 0.5}]).send([{"id": 2, "y": 1}], "labels")
        words = "Waiting for labels on labels, for 1 prediction. 1 label matched no id."
        assert notice() == ("waiting", words)
        monitor.report("connecting", "connection refused")
        assert notice() == ("offline", "Connecting (mqtt://localhost:1883): connection refused")


def test_a_monitor_that_rejects_everything_says_why():
    with Fed() as monitor:
        [card], panels = show(monitor.send([{"y": 1, "score": 0.5}] * 3))
    [reason] = names(panels["Rejected messages"])
    assert card.notices[0].text.endswith(f"Rejected 3: {reason}")


def test_the_monitor_that_fires_is_shown_with_its_worst_group_first():
    options = {"by": "site", "time": "t"}
    with Fed(name="a", **options) as a, Fed(name="b", alert="f1 < 0.8", **options) as b:
        a.send(scored(500))
        b.send(scored(2000) + scored(500, "east", noise=2) + scored(500, "west", noise=30))
        cards, panels = show(a, b)
    assert [card.state for card in cards] == ["live", "firing"]
    assert cards[1].notices[0].link.items() >= {"group": "west", "metric": "f1"}.items()
    assert names(panels["Groups"]) == ["west", "east", "north"]
    assert [name[0] for name in legend(panels["ROC"])] == ["a", "b"]
    assert legend(panels["F1 over time"])[-1] == "west (firing)"
    assert panels["F1 over time"].figure["layout"]["shapes"][0]["y0"] == 0.8


def test_models_of_other_labels_are_not_overlaid():
    with Fed(name="a") as a, Fed(name="b", topic="other") as b:
        _, panels = show(a.send(scored(50)), b.send(scored(50), "other"))
    assert len(legend(panels["ROC"])) == 1


@pytest.mark.parametrize("days_late", [0, 40])
def test_the_estimate_is_drawn_beside_the_measurement_and_marked(days_late):
    with Fed(id="id", label_topic="labels", time="t") as monitor:
        records = [
            r | {"id": i, "t": r["t"] - days_late * 86400} for i, r in enumerate(scored(1000))
        ]
        monitor.send(records[:800], "labels").send(records)

        def estimated():
            monitor.send([])
            return "estimate" in legend(show(monitor)[1]["F1 over time"])

        wait_for(estimated)
        [card], panels = show(monitor, history="1h")
    assert ("estimate" in legend(panels["F1 over time"])) == (days_late == 0)
    assert card.tiles[0].notes[1].startswith("estimate 0.9")


def test_regression_shows_error_and_bias_and_a_bias_is_bad_on_either_side():
    errors = {"over": 2, "right": 0, "under": -5}
    with Fed(task="regression", by="site") as monitor:
        for noise in np.linspace(-1, 1, 20).tolist():
            monitor.send({"y": 10, "p": 10 + e + noise, "site": s} for s, e in errors.items())
        _, panels = show(monitor, metric="bias")
    assert {"Bias over time", "MAE over time"} <= panels.keys()
    assert names(panels["Groups"]) == ["under", "over", "right"]


def test_groups_with_an_undefined_value_come_last():
    with Fed(by="site") as monitor:
        _, panels = show(monitor.send([{"y": 0, "p": 0.1, "site": "calm"}, *scored(50)]))
    assert names(panels["Groups"]) == ["north", "calm"]


def test_a_choice_narrows_the_details_and_an_unknown_one_is_ignored():
    with Fed(by="site", window=100) as monitor:
        monitor.send(scored(300) + scored(40, "south"))

        def samples(**query):
            panel = show(monitor, **query)[1]["All metrics"]
            return panel.note.split()[0], panel.scope

        assert samples(samples="total") == ("340", "all time")
        assert samples(group="south") == ("40", "south · last 100 samples")
        unknown = dict.fromkeys(["monitor", "metric", "history", "samples", "since", "until"], "?")
        assert samples(**unknown) == ("100", "last 100 samples")


def test_a_thousand_classes_make_a_small_matrix():
    with Fed(task="multiclass") as monitor:
        _, panels = show(monitor.send({"y": i, "p": i // 2 * 2} for i in range(1000)))
    assert len(panels["Confusion"].figure["data"][0]["z"]) == 10
    assert len(names(panels["Classes"])) == 1000


@pytest.mark.parametrize(
    ("options", "truths", "predictions"),
    [
        ({}, st.booleans(), st.floats(0, 1)),
        ({"predictions": "score"}, st.booleans(), st.floats(allow_nan=False, allow_infinity=False)),
        ({"predictions": "label"}, st.booleans(), st.booleans()),
        ({"task": "regression"}, st.floats(-1e100, 1e100), st.floats(-1e100, 1e100)),
        ({"task": "multiclass"}, st.sampled_from("abc"), st.sampled_from(["a", "d", {"a": 1}])),
    ],
)
@settings(max_examples=8)
@given(data=st.data())
def test_any_few_samples_can_be_shown(options, truths, predictions, data):
    record = {
        "y": truths,
        "p": predictions,
        "w": st.sampled_from([0, 0.5, 1]),
        "site": st.just("a"),
    }
    records = data.draw(st.lists(st.fixed_dictionaries(record), min_size=1, max_size=5))
    with Fed(weight="w", by="site", **options) as monitor:
        _, panels = show(monitor.send(records))
    assert "Stream" in panels
