"""What a monitor makes of its messages."""

import random

import numpy as np
import pytest
from sklearn import metrics

import streammetrics as sm
from streammetrics_adapters.decode import Fields
from streammetrics_adapters.monitor.health import MAX_REASONS
from streammetrics_adapters.monitor.windows import Windows
from streammetrics_adapters.records import pairing
from streammetrics_adapters.sources.source import Kind, MessageBatch
from tests.monitor.streams import HIT, JOINED, MISS, everywhere, labels, predictions, reasons


def test_the_whole_the_window_and_the_groups_are_scikit_learns(monitor):
    rng = np.random.default_rng(0)
    s, w, site = rng.random(900), rng.random(900), rng.choice(["a", "b"], 30).repeat(30)
    y = (rng.random(900) < s).astype(int)
    options = {"window": 200, "by": "@topic.1", "weight": "w"}
    fed = monitor(**options)
    for i in range(0, 900, 30):
        fed.send([{"y": int(y[j]), "s": s[j], "w": w[j]} for j in range(i, i + 30)], f"p/{site[i]}")

    def expected(among):
        return pytest.approx(metrics.roc_auc_score(y[among], s[among], sample_weight=w[among]))

    for _ in ("as they came", "from the records"):
        assert fed.view().total.get()["roc_auc"] == expected(slice(None))
        assert fed.view().window.get()["roc_auc"] == expected(slice(-200, None))
        assert {group.name: group.values["roc_auc"] for group in fed.groups()} == {
            name: expected(np.flatnonzero(site == name)[-200:]) for name in "ab"
        }
        fed = monitor(**options)


@pytest.mark.parametrize(
    ("task", "true", "pred", "key", "value"),
    [
        ("regression", "3", 1.5, "mae", 1.5),
        ("multiclass", " Cat", [{"label": "cat", "score": 0.5}], "log_loss", np.log(2)),
        ("multiclass", 7, {"7": 0.25, "8": 0.75}, "log_loss", np.log(4)),
    ],
)
def test_each_task_waits_in_the_join(monitor, task, true, pred, key, value):
    monitor(task=task, **JOINED).send([{"id": 1, "s": pred}], "p/a").checkpoint()
    fed = monitor(task=task, **JOINED).send([{"id": "1", "y": true}], "l")
    assert everywhere(fed, key) == [(1, pytest.approx(value))] * 3


def test_a_time_window_empties_when_the_stream_stops(monitor, clocks):
    fed = monitor(window="1m", by="@topic").send([HIT], "p/a")
    clocks.sleep(90)
    view = fed.view()
    assert (view.total.n, view.window.n, fed.groups()[0].values["n"]) == (1, 0, 0)


def test_several_fields_make_groups_together_and_alone(monitor):
    fed = monitor(by=["a", "b"])
    fed.send([HIT | {"a": "x / y", "b": "z"}, MISS | {"a": "x", "b": "y / z"}], "p/a")
    fed.send([MISS | {"a": "x", "b": "z"}], "p/a")
    counts = {(group.field, group.name): group.values["n"] for group in fed.groups()}
    assert [n for (field, _), n in counts.items() if field is None] == [1, 1, 1]
    assert (counts["a", "a=x"], counts["b", "b=z"], fed.view().group_count) == (2, 2, 3)
    assert (
        fed.group("b=z").get()["accuracy"]
        == fed.history("b=z", step="1200mo")[0].values["accuracy"]
        == 0.5
    )
    assert fed.group("south") is None


def test_groups_have_the_keys_that_are_asked_for(monitor):
    fed = monitor(by="@topic").send([HIT, MISS], "p/a")
    assert fed.groups(["accuracy"])[0].values == {"n": 2, "accuracy": 0.5}
    assert set(fed.groups(["recall"])[0].intervals) == {"accuracy", "recall"}
    assert fed.send([HIT], "p/a").groups()[0].values == pytest.approx(
        fed.view().window.get(), nan_ok=True
    )


def test_groups_past_the_limit_share_one_until_it_is_raised(monitor, clocks):
    fed = monitor(by="g", max_groups=2).send([HIT | {"g": g} for g in "abcda"], "p/a")
    assert {group.name: group.values["n"] for group in fed.groups()} == {
        "a": 2,
        "b": 1,
        sm.OTHER: 2,
    }
    clocks.sleep(601)
    fed.settle()
    assert [sum(p.values["n"] for p in fed.history(g)) for g in (sm.OTHER, "c")] == [2, 0]
    fed = monitor(by="g", max_groups=4)
    assert [sum(p.values["n"] for p in fed.history(g)) for g in (sm.OTHER, "c")] == [0, 1]


def test_a_bad_message_is_counted_with_its_reason_and_an_example(monitor):
    fed = monitor().send([HIT, {"y": 1, "s": 7}, {"y": 1, "s": 8}, {"s": 1}, b"{", HIT], "p/a")
    view = fed.view()
    assert (view.total.n, view.messages.received, view.messages.rejected) == (2, 6, 4)
    assert (fed.receipt.accepted, [r.position for r in fed.receipt.rejected]) == (2, [1, 2, 3, 4])
    commonest = view.rejections[0]
    assert commonest.reason.startswith("'s' is not a probability")
    assert "--predictions" in commonest.reason
    assert (commonest.count, commonest.topic, commonest.example) == (2, "p/a", "8.0")


def test_classes_past_the_limit_are_rejected_until_it_is_raised(monitor):
    sent = [{"y": f"class {i}", "s": "class 0"} for i in range(500)]
    fed = monitor(task="multiclass", max_classes=2).send(sent, "p/a")
    assert fed.view().messages.rejected == 498
    assert len(fed.view().rejections) <= MAX_REASONS
    assert everywhere(fed, "accuracy") == [(2, 0.5)] * 3
    assert everywhere(monitor(task="multiclass", max_classes=500), "accuracy") == [(500, 0.002)] * 3


def test_a_message_that_breaks_the_reader_costs_only_itself(monitor, monkeypatch):
    read = Fields.read_messages

    def fragile(fields, topics, payloads):
        assert b"poison" not in payloads
        return read(fields, topics, payloads)

    monkeypatch.setattr(Fields, "read_messages", fragile)
    monitor().send([HIT, b"poison", HIT], "p/a")
    view = monitor().view()
    assert (view.total.n, reasons(view)) == (2, {"the message could not be read": 1})


@pytest.mark.parametrize("restart", [False, True])
def test_a_batch_that_cannot_be_counted_is_set_aside_whole(monitor, monkeypatch, restart):
    add = Windows.add

    def fragile(windows, samples):  # by now the total has taken the batch
        if 0.123 in samples["pred"]:
            raise MemoryError
        add(windows, samples)

    monkeypatch.setattr(Windows, "add", fragile)
    fed = monitor()
    for batch in ([HIT], [MISS, {"y": 0, "s": 0.123}], [HIT]):
        fed.send(batch, "p/a", settle=False)
    fed = monitor() if restart else fed
    fed.settle()
    assert everywhere(fed, "accuracy") == [(2, 1)] * 3
    assert "A batch was not counted" in fed.view().notices[0].text
    assert everywhere(monitor(), "accuracy") == [(2, 1)] * 3


def test_coverage_delay_repeats_and_corrections(monitor, clocks, caplog):
    fed = monitor(**JOINED).send(predictions([1, 2, 3, 4, 4]), "p/a")
    clocks.sleep(60)
    view = fed.send([{"id": 1, "y": y} for y in (1, True, 0)], "l").view()
    messages, labelling = view.messages, view.labelling
    assert (messages.duplicate, messages.conflicting, messages.pending) == (3, 1, 3)
    assert (labelling.coverage, labelling.median_delay) == (0.25, pytest.approx(60, rel=0.02))
    assert view.total.get()["accuracy"] == 0
    assert "'1' was corrected from 1 to 0" in caplog.text


def test_a_bad_half_does_not_take_the_place_of_a_good_one(monitor):
    fed = monitor(weight="w", **JOINED)
    fed.send([{"id": 1, "s": s, "w": w} for s, w in [(2, 1), (0.9, -1), (0.9, 1)]], "p/a")
    view = fed.send([{"id": 1, "y": "perhaps"}, {"id": 1, "y": 1}], "l").view()
    assert (view.total.n, view.messages.rejected, view.messages.duplicate) == (1, 3, 0)
    assert "'w' is negative" in reasons(view)


def test_an_id_of_several_fields_with_one_in_the_topic(monitor):
    fed = monitor(task="regression", id="@topic.1,for", label_id="meter,at", label_topic="l")
    for meter in "ab":
        fed.send([{"for": "2026-01-01T01:00+01:00", "s": ord(meter)}], f"p/{meter}")
    view = fed.send([{"meter": "b", "at": "2026-01-01T00:00:00Z", "y": 100}], "l").view()
    assert (view.total.get()["mae"], view.messages.pending) == (2, 1)


def test_one_topic_may_carry_both_halves(monitor):
    sent = [{"id": 1, "y": 1}, {"id": 1, "s": 0.9}, {"id": 2} | HIT, {"id": 3}]
    view = monitor(id="id", label_topic="p/#").send(sent, "p/a").view()
    assert (view.total.n, view.messages.rejected, view.messages.pending) == (2, 1, 0)


def test_with_no_label_topic_an_id_counts_once_in_its_group_with_its_latest_label(monitor):
    sent = [{"id": 1, "g": g} | HIT for g in range(2500)] + [{"id": 1, "g": 0} | MISS]
    fed = monitor(id="id", by="g").send(sent, "p/a")
    assert (fed.view().messages.duplicate, fed.view().messages.conflicting) == (1, 1)
    assert everywhere(fed, "accuracy") == [(2500, 2499 / 2500)] * 3


def test_labels_may_come_apart_without_a_topic_of_their_own(monitor, clocks):
    fed = monitor(id="id", by="g").send(
        [{"id": 1, "g": "a"} | HIT, {"id": 1, "g": "b"} | MISS], "p/a"
    )
    clocks.sleep(60)
    assert (fed.view().as_of, fed.view().labelling) == (clocks.wall, None)
    fed.send([{"id": 2, "g": "a", "s": 0.9}, {"id": 1, "g": "c"} | MISS], "p/a")
    assert (fed.view().messages.pending, fed.view().total.get()["accuracy"]) == (1, 1 / 3)
    fed.submit(MessageBatch(["l"] * 2, labels([1, 2]), {"l": Kind.LABEL}, decoded=True))
    fed.settle()
    assert everywhere(fed, "accuracy") == [(4, 1)] * 3


def test_one_lone_half_does_not_slow_devices_that_share_their_ids(monitor, monkeypatch):
    def readings(id, sample=HIT):
        return [[{"id": id, "g": device} | sample for device in range(300)]]

    fed = monitor(id="id", by="g").send(readings(1), "p/a").send(predictions([2], g=0), "p/a")
    fed.submit(MessageBatch(["l"], labels([3]), {"l": Kind.LABEL}, decoded=True))
    fed.send(readings(2), "p/a").send(readings(3), "p/a")
    assert (fed.view().total.n, fed.view().messages.pending) == (900, 0)

    compared, same_group = [], pairing._same_group
    monkeypatch.setattr(pairing, "_same_group", lambda *g: compared.append(g) or same_group(*g))
    fed.send(readings(4), "p/a").send(readings(2, MISS), "p/a")
    assert len(compared) <= 2 * 300
    assert everywhere(fed, "accuracy") == [(1200, 0.75)] * 3
    fed.submit(MessageBatch(["l"], labels([4], 0), {"l": Kind.LABEL}, decoded=True))
    fed.settle()
    assert everywhere(fed, "accuracy") == [(1200, 0.5)] * 3


def test_a_truth_that_goes_missing_from_messages_with_an_id_is_noticed(monitor, clocks):
    assert "check --true" in monitor(id="id").send(predictions([0]), "p/a").view().notices[0].text
    fed = monitor(id="id")
    for i in range(1, 60):
        fed.send([{"id": i, "s": 0.9, "y" if i < 20 else "renamed": 1}], "p/a", settle=False)
        clocks.sleep(1)
    assert [n.text[:19] for n in fed.view().notices if n.fault] == ["No labels have come"]


def test_one_label_scores_a_week_of_horizons_but_not_any_number(monitor, monkeypatch):
    fed = monitor(by="h", **JOINED).send([{"id": 1, "s": 1, "h": h} for h in range(168)], "p/a")
    assert fed.send(labels([1]), "l").view().total.n == 168
    monkeypatch.setattr(pairing, "MAX_GROUPS_AN_ID", 170)
    view = fed.send([{"id": 1, "s": 1, "h": h} for h in range(168, 173)], "p/a").view()
    assert (view.total.n, view.messages.rejected) == (170, 3)


@pytest.mark.parametrize("seed", range(4))
def test_a_forecast_takes_the_nearest_actual_in_any_order(monitor, seed):
    hour = 1_700_000_000
    forecasts = [("p/a", {"m": m, "t": hour + h * 3600, "s": 0}) for m in "ab" for h in (0, 1)]
    offsets = {("a", -50): 9, ("a", 7): 1, ("a", 40): 9, ("b", -3): 2, ("b", 3): 9, ("a", 3661): 9}
    sent = forecasts + [("l", {"m": m, "t": hour + t, "y": y}) for (m, t), y in offsets.items()]
    random.Random(seed).shuffle(sent)
    fed = monitor(task="regression", id="m,t", label_topic="l", match_within="1m")
    for topic, record in sent:
        fed.send([record], topic)
    view = fed.view()
    assert (view.total.n, view.total.get()["mae"], view.labelling.waiting_predictions) == (
        2,
        1.5,
        2,
    )


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
@pytest.mark.parametrize("join", [{}, {"id": "id"}, {"id": "id,g", "label_topic": "p/#"}])
def test_odd_values_are_counted_or_rejected_and_survive_a_restart(monitor, clocks, task, join):
    options = {"task": task, "by": "g,y", "weight": "w", "time": "t", "feature": "f"} | join
    fed, rng = monitor(**options), random.Random(0)
    odd = [0.5, "a", None, True, 1e308, -1e308, 1e-320, 10**400, 2**64, "\0", "\ud800", "x" * 999]
    odd += [[], {}, [0.5, 0.5], {"a\0": 1}, float("nan"), "0001-01-01", "9999-12-31", 1e99, 1e139]
    odd += [-1e9, "1970-01-01", "9" * 30]
    for field in ("id", "y", "s", "g", "w", "t", "f"):
        plain = {"y": 1, "s": 1, "g": 1, "w": 1, "t": clocks.wall, "f": 1}
        fed.send([{"id": rng.random()} | plain | {field: value} for value in odd], "p/a")
    clocks.sleep(601)
    fed.settle()
    total = fed.view().total.n
    fed = monitor(**options)
    view, counts = fed.view(), fed.view().messages
    assert view.total.n + counts.rejected + counts.duplicate + counts.pending >= 7 * len(odd)
    assert view.total.n == view.window.n == total > len(odd)
    assert not [notice for notice in view.notices if "set aside" in notice.text]
    assert "the message could not be read" not in reasons(view)
    assert sum(period.values["n"] for period in fed.history()) == total
