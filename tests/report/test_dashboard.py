"""What the page is given to draw."""

import itertools
import re
import time

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streammetrics_adapters.alerts.view import AlertingView, AlertView, Mute
from streammetrics_adapters.monitor.status import Period, Storage
from streammetrics_adapters.report import history
from streammetrics_adapters.report.dashboard import Dashboard
from tests.brokers import wait_for
from tests.monitor.conftest import clocks  # noqa: F401
from tests.monitor.fed import Fed, scored
from tests.report.browsers import Altered


def show(*monitors, **query):
    page = Dashboard(monitors, query | {"background": "1"}).page()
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
        monitor.report("connecting", "mqtt://localhost:1883", "connection refused")
        assert notice() == ("offline", "Connecting (mqtt://localhost:1883): connection refused")


def test_a_monitor_that_rejects_everything_says_why():
    with Fed() as monitor:
        [card], panels = show(monitor.send([{"y": 1, "score": 0.5}] * 3))
    [reason] = names(panels["Rejected messages"])
    assert card.state == card.notices[0].state == "failing"
    assert reason in card.notices[0].text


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
        records = [record | {"id": i} for i, record in enumerate(scored(2000))]
        labelled = [record | {"t": record["t"] - days_late * 86400} for record in records[:1000]]
        monitor.send(labelled, "labels").send(labelled).send(records[1000:])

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
        ({"predictions": "logit"}, st.booleans(), st.floats(-50, 50)),
        (
            {"task": "quantiles", "quantiles": "0.1,0.9"},
            st.floats(-1e6, 1e6),
            st.lists(st.floats(-1e6, 1e6), min_size=2, max_size=2),
        ),
        (
            {"task": "multilabel"},
            st.lists(st.sampled_from("ab"), unique=True),
            st.dictionaries(st.sampled_from("abc"), st.floats(0, 1), min_size=1),
        ),
        ({"task": "multiclass"}, st.sampled_from("abc"), st.sampled_from(["a", "d", {"a": 1}])),
    ],
)
@settings(max_examples=5)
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


def test_wherever_a_late_window_is_shown_so_is_its_end():
    with Fed(by="site") as monitor:
        end = time.time() - 86400
        [card], panels = show(Altered(monitor.send(scored(200)), as_of=end))
        [current], _ = show(monitor)
    assert (card.notes[0], card.until) == ("200 samples in the 1h", end)
    assert (current.notes[0], current.until) == ("200 samples in the last 1h", None)
    assert {panels[title].until for title in ("Groups", "ROC", "All metrics")} == {end}


def test_corrected_values_are_shown_and_said_to_be():
    random = np.random.default_rng(0)
    p = random.beta(0.5, 2, 20_000).round(3)
    y, inspected = random.random(len(p)) < p, random.random(len(p)) < np.where(p >= 0.5, 0.9, 0.1)
    with Fed(id="id", label_topic="labels", by="site") as monitor:
        monitor.send({"id": i, "p": score, "site": "a"} for i, score in enumerate(p.tolist()))
        monitor.send(
            ({"id": i, "y": bool(y[i])} for i in np.flatnonzero(inspected).tolist()), "labels"
        )
        wait_for(lambda: monitor.send([]).view().corrected is not None)
        [card], panels = show(monitor, metric="recall")
    recall, truth = card.tiles[2], (p[y] >= 0.5).mean()
    assert float(recall.value) == pytest.approx(truth, abs=0.05)
    assert "corrected" in recall.notes
    assert panels["Groups"].rows[0][2].value == pytest.approx(truth, abs=0.05)
    assert "corrected for label coverage" in panels["Groups"].scope
    assert "corrected for label coverage" in panels["Recall over time"].note


def test_immature_and_outdated_periods_are_set_apart_and_a_period_just_begun_is_left_out():
    start = time.time() // 60 * 60 - 300

    def period(i, n=500, f1=0.9, margin=0.02, **flags):
        values, intervals = {"n": n, "f1": f1}, {"f1": (f1 - margin, f1 + margin)}
        return Period(start + 60 * i, start + 60 * (i + 1 + (i == 5)), values, intervals, **flags)

    def lines(last):
        periods = [period(0, outdated=True), period(1), period(2), period(3)]
        altered.history = lambda *_, **__: [*periods, period(4, mature=False), last]
        data = show(altered)[1]["F1 over time"].figure["data"]
        return {trace["name"]: trace["y"] for trace in data if "text" in trace}

    with Fed(time="t") as monitor:
        altered = Altered(monitor.send(scored(200)))
        settled = {
            "under earlier options": [0.9],
            "default": [0.9] * 3,
            "labels still coming": [0.9],
        }
        assert lines(period(5, n=4, f1=0.6, margin=0.35)) == settled
        assert lines(period(5, n=100, f1=0.6, margin=0.1)) == settled | {"incomplete": [0.6]}


def test_a_rebuild_expired_records_and_mutes_show():
    now = time.time()
    alerting = AlertingView(mutes=[Mute("f1 < 0.8", "east", now + 4 * 3600 + 5)])
    storage = Storage(records=1200, bytes=48_000, oldest=now - 90 * 86400, expired=7)
    with Fed() as monitor:
        monitor.send(scored(10))
        [card], panels = show(Altered(monitor, rebuilding=0.4, storage=storage, alerting=alerting))
    rebuilding, muted = card.notices
    assert "40% done" in rebuilding.text
    assert muted.text == "Nobody is told of alerts of 'f1 < 0.8' for east for another 4 h."
    tiles = {tile.label: [tile.value, *tile.notes] for tile in panels["Stream"].tiles}
    assert tiles["Records kept"] == ["1,200", "48 kB", "going back 90 d"]
    assert tiles["Records expired"][0] == "7"


def test_no_alert_is_hidden_however_many_fire():
    alert = {"rule": "silence > 5m", "key": "silence", "value": 301, "since": 1e9, "text": "quiet"}
    alerts = [AlertView(group=f"device-{i}", state="firing", **alert) for i in range(300)]
    with Fed() as monitor:
        [card], panels = show(
            Altered(monitor.send(scored(10)), alerting=AlertingView(alerts=alerts))
        )
    assert card.notices[-1].text == "and 296 more"
    assert names(panels["Alerts"]) == [alert.group for alert in alerts]


def test_each_field_of_the_groups_can_be_seen_alone():
    with Fed(by=["site", "version"]) as monitor:
        for site, version in itertools.product(["north", "south"], ["v1", "v2"]):
            monitor.send(record | {"version": version} for record in scored(50, site))
        assert len(names(show(monitor)[1]["Groups"])) == 4
        assert sorted(names(show(monitor, by="site")[1]["Groups"])) == ["site=north", "site=south"]
        [card], panels = show(monitor, group="version=v2")
    assert card.notes[0] == "100 samples in the last 1h"
    assert sorted(names(panels["Groups"])) == ["version=v1", "version=v2"]


def test_the_card_gives_the_challengers_verdict_and_one_table_holds_both_models():
    weak, strong = scored(3000, noise=3), scored(3000)
    with Fed(pred=["p", "q"], time="t") as monitor:
        monitor.send(old | {"q": new["p"]} for old, new in zip(weak, strong, strict=True))
        [card], panels = show(monitor)
    [verdict] = [notice for notice in card.notices if notice.state == "better"]
    assert re.fullmatch(
        r"q is better than p: F1 \+0\.2\d+ \(.+\), on 3,000 shared samples\.", verdict.text
    )
    assert panels["All metrics"].columns == ["Metric", "p", "q", "Difference"]
    [f1] = [row for row in panels["All metrics"].rows if row[0].text == "f1"]
    assert [cell.state for cell in f1] == ["", "", "best", "better"]
    assert legend(panels["F1 over time"])[:2] == ["p", "q"]
    assert [name[0] for name in legend(panels["ROC"])] == ["p", "q"]


def test_features_show_before_any_label_has_come():
    with Fed(id="id", label_topic="labels", feature="heat", time="t") as monitor:
        heat = [{"heat": 1.5}, {}, {"heat": 2.5}, {"heat": 3.5}]
        monitor.send(record | {"id": i} | heat[i % 4] for i, record in enumerate(scored(400)))
        wait_for(lambda: monitor.send([]).view().alerting.features)
        _, panels = show(monitor)
    assert panels["Features"].rows[0][2].text == "25.0%"
    assert panels["Feature over time"].figure["data"][1]["y"][-1] == 0.25


def test_a_click_gets_the_newest_periods_at_once_and_the_next_poll_the_rest(monkeypatch):
    monkeypatch.setattr(history, "_CLICK_SECONDS", 0)
    with Fed(time="t") as monitor:
        first = Dashboard([monitor.send(scored(2000))], {}).page()
        _, panels = show(monitor)
    # The newest period may be too thin to draw, and the first chart is then empty.
    partial, whole = (
        [y for line in chart.figure["data"][1:2] for y in line["y"]]
        for chart in (first.panels[0], panels["F1 over time"])
    )
    assert (first.refresh, "on their way" in first.panels[0].note) == (0, True)
    assert np.isfinite(partial).sum() <= 1 < len(whole)
    assert not np.isnan(whole).any()


def test_drift_has_a_gap_over_an_outage_and_no_spike_as_the_window_drains(clocks):  # noqa: F811
    with Fed(window="10s", reference="10s") as monitor:
        for second in range(137):
            monitor.send([] if 40 <= second < 117 else scored(60, seed=second))
            clocks.sleep(1)
        drift = show(monitor)[1]["Drift of the predictions"].figure["data"][0]["y"]
    runs = [list(run) for gap, run in itertools.groupby(drift, lambda y: y is None) if not gap]
    assert len(runs) == 2
    assert max(map(max, runs)) < 0.15
