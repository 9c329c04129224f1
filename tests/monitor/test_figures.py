"""What a monitor makes of its messages."""

import random
import time

import numpy as np
import pytest
from sklearn import metrics

import streammetrics as sm
from streammetrics_adapters.monitor.health import MAX_REASONS
from streammetrics_adapters.monitor.intake import Intake
from streammetrics_adapters.monitor.scores import Scores
from tests.monitor.offline import JOINED

HIT, MISS = {"y": 1, "s": 0.9}, {"y": 0, "s": 0.9}


def reasons(view):
    return {reason.reason: reason.count for reason in view.rejections}


def test_the_whole_the_window_and_the_groups_are_scikit_learns(offline):
    rng = np.random.default_rng(0)
    s, w, site = rng.random(900), rng.random(900), rng.choice(["a", "b"], 30).repeat(30)
    y = (rng.random(900) < s).astype(int)
    monitor = offline(window=200, by="@topic.1", weight="w")
    for i in range(0, 900, 30):
        batch = [{"y": int(y[j]), "s": s[j], "w": w[j]} for j in range(i, i + 30)]
        monitor.send(f"p/{site[i]}", batch)

    def expected(among):
        return pytest.approx(metrics.roc_auc_score(y[among], s[among], sample_weight=w[among]))

    assert monitor.view().total.get()["roc_auc"] == expected(slice(None))
    assert monitor.view().window.get()["roc_auc"] == expected(slice(-200, None))
    assert {group.name: group.values["roc_auc"] for group in monitor.groups()} == {
        name: expected(np.flatnonzero(site == name)[-200:]) for name in "ab"
    }


@pytest.mark.parametrize(
    ("task", "true", "pred", "key", "value"),
    [
        ("regression", "3", 1.5, "mae", 1.5),
        ("multiclass", " Cat", [{"label": "cat", "score": 0.5}], "log_loss", np.log(2)),
        ("multiclass", 7, {"7": 0.25, "8": 0.75}, "log_loss", np.log(4)),
    ],
)
def test_each_task_waits_in_the_join(offline, task, true, pred, key, value):
    offline(task=task, **JOINED).send("p/a", [{"id": 1, "s": pred}])
    view = offline(task=task, **JOINED).send("l", [{"id": "1", "y": true}])
    assert view.total.get()[key] == pytest.approx(value)


def test_a_time_window_empties_when_the_stream_stops(offline):
    monitor = offline(window="1m", by="@topic")
    view = monitor.send("p/a", [HIT], now=time.time() - 90)
    assert (view.total.n, view.window.n, monitor.groups()[0].values["n"]) == (1, 0, 0)


def test_a_clock_set_back_does_not_blind_the_window(offline):
    monitor = offline()
    monitor.send("p/a", [MISS], now=time.time() + 86400)
    view = monitor.send("p/a", [HIT])
    assert (view.total.n, view.window.get()["accuracy"]) == (2, 1)
    assert "clock was set back" in view.notices[0].text


def test_groups_follow_the_stream(offline):
    monitor = offline(by=["@topic.1", "model"])
    for n in (1, 2):
        monitor.send("p/north", [HIT | {"model": "v2"}])
        assert [(g.name, g.values["n"]) for g in monitor.groups()] == [("north / v2", n)]
    assert monitor.group("south") is None


def test_groups_have_the_keys_that_are_asked_for(offline):
    monitor = offline(by="@topic")
    monitor.send("p/a", [HIT, MISS])
    monitor.keeper.do_chores(expire=False)
    assert monitor.groups(["accuracy"])[0].values == {"n": 2, "accuracy": 0.5}
    assert set(monitor.groups(["recall"])[0].intervals) == {"accuracy", "recall"}
    assert list(monitor.groups()[0].values) == list(monitor.view().window.get())


def test_groups_past_the_limit_share_one(offline):
    monitor = offline(by="g", max_groups=2)
    monitor.send("p/a", [HIT | {"g": g} for g in ["a", "b" * 1000, "c", "d", "a"]])
    counts = {group.name[:7]: group.values["n"] for group in monitor.groups()}
    assert counts == {"a": 2, "bbbbbbb": 1, sm.OTHER: 2}
    assert [sum(p.values["n"] for p in monitor.history(g)) for g in (sm.OTHER, "c")] == [2, 0]


def test_a_bad_message_is_counted_with_its_reason_and_an_example(offline):
    view = offline().send("p/a", [HIT, {"y": 1, "s": 7}, {"y": 1, "s": 8}, {"s": 1}, b"{", HIT])
    assert (view.total.n, view.messages.received, view.messages.rejected) == (2, 6, 4)
    commonest = view.rejections[0]
    assert commonest.reason.startswith("'s' is not a probability")
    assert commonest.reason.endswith("--predictions score")
    assert (commonest.count, commonest.topic, commonest.example) == (2, "p/a", "8.0")


def test_reasons_are_bounded(offline):
    monitor = offline(task="multiclass", max_classes=2)
    view = monitor.send("p/a", [{"y": f"class {i}", "s": "class 0"} for i in range(500)])
    assert view.messages.rejected == 498
    assert len(view.rejections) <= MAX_REASONS


def test_a_message_that_breaks_the_reader_costs_only_itself(offline, monkeypatch):
    read = Intake.read

    def fragile(intake, topics, payloads):
        assert b"poison" not in payloads
        return read(intake, topics, payloads)

    monkeypatch.setattr(Intake, "read", fragile)
    offline().send("p/a", [HIT, b"poison", HIT])
    view = offline().view()
    assert (view.total.n, reasons(view)) == (2, {"the message could not be read": 1})


def test_a_fault_in_counting_is_reported_and_does_not_wedge_a_restart(offline, monkeypatch):
    monkeypatch.setattr(Scores, "add", lambda *arguments: 1 / 0)
    offline().send("p/a", [HIT])
    assert "ZeroDivisionError" in offline().view().notices[0].text


def test_coverage_delay_repeats_and_contradictions(offline, caplog):
    monitor, now = offline(**JOINED), time.time()
    monitor.send("p/a", [{"id": i, "s": 0.9} for i in (1, 2, 3, 4, 4)], now - 60)
    view = monitor.send("l", [{"id": 1, "y": 1}, {"id": 1, "y": True}, {"id": 1, "y": 0}], now)
    messages, labelling = view.messages, view.labelling
    assert (messages.duplicate, messages.conflicting, messages.pending) == (3, 1, 3)
    assert (labelling.coverage, labelling.median_delay) == (0.25, pytest.approx(60))
    assert view.total.get()["accuracy"] == 1
    assert "'1' was labelled 1 and then 0" in caplog.text


def test_a_bad_half_does_not_take_the_place_of_a_good_one(offline):
    monitor = offline(weight="w", **JOINED)
    monitor.send("p/a", [{"id": 1, "s": s, "w": w} for s, w in [(2, 1), (0.9, -1), (0.9, 1)]])
    view = monitor.send("l", [{"id": 1, "y": "perhaps"}, {"id": 1, "y": 1}])
    assert (view.total.n, view.messages.rejected, view.messages.duplicate) == (1, 3, 0)
    assert "'w' is negative" in reasons(view)


def test_an_id_of_several_fields_with_one_in_the_topic(offline):
    monitor = offline(task="regression", id="@topic.1,for", label_id="meter,at", label_topic="l")
    for meter in "ab":
        monitor.send(f"p/{meter}", [{"for": "2026-01-01T01:00+01:00", "s": ord(meter)}])
    view = monitor.send("l", [{"meter": "b", "at": "2026-01-01T00:00:00Z", "y": 100}])
    assert (view.total.get()["mae"], view.messages.pending) == (2, 1)


def test_one_topic_may_carry_both_halves(offline):
    monitor = offline(id="id", label_topic="p/#")
    view = monitor.send("p/a", [{"id": 1, "y": 1}, {"id": 1, "s": 0.9}, {"id": 2} | HIT, {"id": 3}])
    assert (view.total.n, view.messages.rejected, view.messages.pending) == (2, 1, 0)


def test_of_two_matching_topics_the_narrower_decides(offline):
    monitor = offline(id="id", label_topic="p/labels")
    monitor.send("p/a", [{"id": 1, "s": 0.9}])
    view = monitor.send("p/labels", [{"id": 1, "y": 1, "s": 0.1}])
    assert (view.total.get()["accuracy"], view.messages.duplicate) == (1, 0)


def test_an_id_with_no_label_topic_drops_repeats_within_a_group(offline):
    sent = [{"id": 1, "g": g} | HIT for g in range(150)] + [{"id": 1, "g": 0} | MISS]
    view = offline(id="id", by="g").send("p/a", sent)
    assert (view.total.n, view.messages.duplicate, view.messages.conflicting) == (150, 1, 1)


def test_too_many_groups_for_one_label_are_rejected(offline):
    view = offline(by="g", **JOINED).send("p/a", [{"id": 1, "s": 1, "g": g} for g in range(103)])
    assert (view.messages.pending, view.messages.rejected) == (100, 3)


def test_figures_that_lack_their_default_labels_say_so(offline):
    monitor = offline(default_label="0", wait="1h", **JOINED)
    monitor.send("p/a", [{"id": i, "s": 0.9} for i in (1, 2)], time.time() - 3601)
    assert "No wait of 1h is over" in monitor.send("l", [{"id": 1, "y": 1}]).notices[0].text
    monitor.keeper.do_chores(expire=True)
    assert (monitor.view().notices, monitor.view().total.get()["precision"]) == ((), 0.5)


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
@pytest.mark.parametrize("join", [{}, {"id": "id"}, {"id": "id,g", "label_topic": "p/#"}])
def test_odd_values_are_counted_or_rejected_and_survive_a_restart(offline, task, join):
    options = {"task": task, "by": "g,y", "weight": "w", "time": "t"} | join
    monitor, rng = offline(**options), random.Random(0)
    odd = [0.5, "a", None, True, 1e308, -1e308, 1e-320, 10**400, 2**64, "\0", "\ud800", "x" * 999]
    odd += [[], {}, [0.5, 0.5], {"a\0": 1}, float("nan"), "0001-01-01", "9999-12-31", 1e99, 1e139]
    for field in ("id", "y", "s", "g", "w", "t"):
        plain = {"y": 1, "s": 1, "g": 1, "w": 1, "t": 1e9}
        monitor.send("p/a", [{"id": rng.random()} | plain | {field: value} for value in odd])
    monitor.keeper.do_chores(expire=True)
    monitor.keeper.save()
    view = offline(**options).view()
    counts = view.messages
    assert view.total.n + counts.rejected + counts.duplicate + counts.pending >= 6 * len(odd)
    assert view.total.n == view.window.n == monitor.view().total.n > len(odd)
    assert not view.notices
    assert "the message could not be read" not in reasons(view)
    assert sum(period.values["n"] for period in offline(**options).history()) == view.total.n
