"""Options that change between runs, crashes, expiry and damage."""

import sqlite3
from contextlib import closing
from itertools import permutations

import numpy as np
import pytest
from sklearn import metrics as sk

from streammetrics_adapters.errors import InputError
from streammetrics_adapters.monitor import checkpointer, filing, maintenance
from streammetrics_adapters.records import chunks, database, store
from tests.brokers import wait_for
from tests.monitor.fed import Fed
from tests.monitor.streams import (
    DAY,
    HIT,
    HOUR,
    JOINED,
    MISS,
    everywhere,
    labels,
    model,
    predictions,
)


def test_a_crash_after_any_step_gives_the_same_figures(monitor, clocks):
    options = JOINED | {"by": "g", "wait": "1h", "default_label": "0", "window": "3h"}
    steps = [
        lambda m: m.send(predictions([0], 0.3, g=0), "p/a"),
        lambda m: clocks.sleep(2 * HOUR),
        lambda m: m.send([{"id": i, "s": i / 9, "g": i % 2} for i in range(1, 9)], "p/a"),
        lambda m: m.checkpoint(),
        lambda m: m.send([{"id": i, "y": i % 3 > 0} for i in (1, 2, 3, 3, 6, 20)] + [b""], "l"),
        lambda m: clocks.sleep(1.1 * HOUR),
        lambda m: m.send(labels([0, 3, 4]), "l"),
    ]

    def figures(fed):
        fed.settle()
        view, groups = fed.view(), {g.name: g.values["n"] for g in fed.groups() if g.values["n"]}
        history = [(period.values["n"], period.values["accuracy"]) for period in fed.history()]
        return (
            str(view.total.get()["f1"]),
            view.total.n,
            view.window.n,
            view.messages,
            groups,
            history,
        )

    fed = monitor(**options)
    for step in steps:
        step(fed)
        before = figures(fed)
        fed = monitor(**options)
        assert figures(fed) == before
    assert (fed.view().total.n, fed.view().labelling.defaulted) == (9, 3)


@pytest.mark.parametrize("seed", range(4))
def test_counts_stay_exact_when_messages_and_crashes_come_between_the_steps_of_a_rebuild(
    monitor, clocks, monkeypatch, seed
):
    for module in (chunks, store):
        monkeypatch.setattr(module, "CHUNK_ROWS", 32)
    monkeypatch.setattr(store, "_CACHE_BYTES", 20_000)
    monkeypatch.setattr(maintenance, "_STEP_SECONDS", -1)
    monkeypatch.setattr(filing, "_CELLS_AT_ONCE", 1500)
    monkeypatch.setattr("streammetrics_adapters.monitor.core._SECONDS_TO_START", 0)
    rng, (y, score), sent = np.random.default_rng(seed), model(360, seed), 0
    options = JOINED | {"by": "g", "threshold": 0.5, "window": "2d" if seed % 2 else 1000}
    fed = monitor(**options)
    while sent < 360:
        ids = list(range(sent, sent := sent + 20))
        fed.send(predictions(ids, score[ids], g=sent % 3), "p/a", settle=False)
        y[wrong := rng.integers(0, sent, 3)] ^= 1
        fed.send(labels([*ids, *wrong.tolist()], y[[*ids, *wrong]]), "l", settle=False)
        for _ in range(rng.integers(40)):
            fed.step()
        clocks.sleep(int(rng.choice([1, 700])))
        if rng.random() < 0.3:
            fed.checkpoint()
        if rng.random() < 0.25:
            fed = monitor(**(options := options | {"threshold": float(rng.choice([0.3, 0.5]))}))
    fed.settle()
    accuracy = pytest.approx(np.mean((score >= options["threshold"]) == y))
    assert everywhere(fed, "accuracy") == [(360, accuracy)] * 3
    assert [fed.group(str(g), total=total).n for g in range(3) for total in (0, 1)] == [120] * 6


def test_the_journal_is_trimmed(monitor, monkeypatch, tmp_path):
    monkeypatch.setattr(checkpointer, "_SECONDS", 0)
    monkeypatch.setattr(checkpointer, "_SHARE", 1e9)
    fed = monitor()
    for _ in range(10):
        fed.send([HIT] * 10, "p/a")
    fed.close(save=False)
    with closing(sqlite3.connect(tmp_path / "default" / database.JOURNAL)) as journal:
        assert journal.execute("SELECT count(*) FROM batches").fetchone() == (1,)
    assert monitor().view().total.n == 100


def test_a_second_user_of_a_state_is_refused(monitor, tmp_path):
    first = monitor()
    with pytest.raises(InputError, match="another process is using the state"):
        Fed(state=str(tmp_path))
    assert first.send([HIT], "p/a").view().total.n == 1


def test_a_new_threshold_and_topic_strand_no_label(monitor, clocks):
    (y, score), ids = model(2000), list(range(2000))
    fed = (
        monitor(**JOINED)
        .send(predictions(ids, score), "p/a")
        .send(labels(ids[:1000], y[:1000]), "l")
    )
    clocks.sleep(601)
    fed.settle()
    fed = monitor(id="id", label_topic="renamed", true="truth", threshold=0.3)
    fed.send([{"id": i, "truth": int(y[i])} for i in ids[1000:]], "renamed")
    assert everywhere(fed, "recall") == [(2000, pytest.approx((score[y == 1] >= 0.3).mean()))] * 3


def test_groups_the_window_and_the_positive_class_are_computed_again(monitor, clocks):
    sent = [{"y": y, "s": 0.9, "a": a, "b": "x"} for y, a in [("bad", 1), ("bad", 2), ("ok", 2)]]
    monitor(by="a,b", positive="bad", window="1m").send(sent, "p/a")
    clocks.sleep(HOUR)
    fed = monitor(by="a,c", positive="ok", window="2h")
    assert everywhere(fed, "precision") == [(3, pytest.approx(1 / 3))] * 3
    counts = {group.name: group.values["n"] for group in fed.groups() if group.field}
    assert counts == {"a=1": 1, "a=2": 2, "c=(none)": 3}


def test_a_new_wait_or_default_label_is_applied_to_the_records(monitor, clocks):
    monitor(wait="1h", **JOINED).send(predictions([1, 2]), "p/a").send(labels([1]), "l")
    clocks.sleep(2 * HOUR)
    for options, expected in [
        ({"wait": "1h"}, (1, 0, 1)),
        ({"wait": "1h", "default_label": "0"}, (2, 0, 0)),
        ({"wait": "3h", "default_label": "0"}, (1, 1, 0)),
    ]:
        view = monitor(**options, **JOINED).send([], "p/a").view()
        assert (view.total.n, view.messages.pending, view.messages.expired) == expected


def test_default_labels_that_were_taken_back_enter_the_history_again(monitor, clocks):
    options = {"default_label": "0", "window": "1d"} | JOINED
    fed = monitor(wait="1h", **options).send(predictions(range(10)), "p/a")
    clocks.sleep(2 * HOUR)
    fed.send([], "p/a").close()
    fed = monitor(wait="3h", **options).send([], "p/a")
    clocks.sleep(2 * HOUR)
    assert everywhere(fed.send(labels(range(3)), "l"), "accuracy") == [(10, 0.3)] * 3


def test_stored_weights_count_only_while_the_option_is_given(monitor):
    sent = [HIT | {"amount": 900}, MISS | {"amount": 100}]
    assert everywhere(monitor(weight="amount").send(sent, "p/a"), "accuracy") == [(2, 0.9)] * 3
    assert everywhere(monitor().send(sent, "p/a"), "accuracy") == [(4, 0.5)] * 3


def test_the_total_follows_corrections_that_never_pause(monitor, clocks, monkeypatch):
    monkeypatch.setattr(maintenance, "_STEP_SECONDS", -1)
    fed = monitor(time="t", **JOINED).send(predictions(range(1000), t=clocks.wall - DAY), "p/a")
    fed.send(labels(range(1000), 0), "l")
    for id in range(100):
        fed.send(labels([id]), "l", settle=False)
        clocks.sleep(1)
        fed.step()
    assert 0.08 <= fed.view().total.get()["accuracy"] <= 0.1


def test_a_new_match_within_finds_the_waiting_forecasts(monitor):
    options = {"task": "regression", "id": "t", "label_topic": "l"}
    monitor(**options).send([{"t": 1.7e9, "s": 1}], "p/a")
    assert (
        monitor(match_within="1m", **options).send([{"t": 1.7e9 + 5, "y": 3}], "l").view().total.n
        == 1
    )


def test_a_crash_does_not_read_messages_again_under_a_new_decimal_mark(monitor):
    monitor(task="regression", decimal=",").send([{"y": "1,500", "s": 0}], "p/a", settle=False)
    assert monitor(task="regression", decimal=".").view().total.get()["mae"] == 1.5


def test_the_task_may_change_only_while_there_are_no_records(monitor):
    monitor(task="regression", pred="typo").send([HIT], "p/a")
    monitor().send([HIT], "p/a", settle=False)
    with pytest.raises(InputError, match="of --task binary, the one option that cannot change"):
        monitor(task="regression")
    assert monitor().view().total.n == 1


@pytest.mark.parametrize("positive", [1, "bad"])
@pytest.mark.parametrize(("old", "new"), [*permutations(["probability", "logit", "label"], 2)])
def test_older_predictions_keep_their_meaning_in_another_form(monitor, old, new, positive):
    y, p = model(600)
    p = p.clip(0.001, 0.999)
    names = np.array([0, 1] if positive == 1 else ["ok", "bad"])
    forms = {"probability": p, "logit": np.log(p / (1 - p)), "label": names[1 * (p >= 0.5)]}
    truths = [{"id": i, "y": name} for i, name in enumerate(names[y].tolist())]
    options = JOINED | {"positive": str(positive), "reference": "100"}
    fed = monitor(predictions=old, **options).send(predictions(range(400), forms[old][:400]), "p/a")
    fed.send(truths[:300], "l").close()
    fed = monitor(predictions=new, **options)
    fed.send(predictions(range(400, 600), forms[new][400:]), "p/a").send(truths[300:], "l")
    f1 = pytest.approx(sk.f1_score(y, p >= 0.5))
    assert everywhere(fed, "f1") == [(600, f1)] * 3
    assert len(fed.samples(wrong=True)) == ((p >= 0.5) != y).sum()
    if "label" not in (old, new):
        assert fed.view().total.get()["log_loss"] == pytest.approx(sk.log_loss(y, p))
    assert everywhere(monitor(predictions=old, **options), "f1") == [(600, f1)] * 3


@pytest.mark.parametrize(("task", "truth"), [("multiclass", "a"), ("multilabel", ["a"])])
@pytest.mark.parametrize(("old", "new"), [*permutations(["probability", "logit"])])
def test_so_do_those_of_several_classes(monitor, task, truth, old, new):
    scores = [{"a": 0.3, "b": 0.7}, {"a": 0.9, "b": 0.1}, {"a": 0.6, "b": 0.4}]
    fed = monitor(task=task, predictions=old).send([{"y": truth, "s": s} for s in scores], "p/a")
    before, after = fed.view().total.get(), monitor(task=task, predictions=new).view().total.get()
    assert after == pytest.approx(before, nan_ok=True)


def test_forecasts_count_for_the_quantiles_that_they_have(monitor):
    options = {"task": "quantiles", "quantiles": "0.1,0.5,0.9"}
    monitor(**options).send([{"y": 2.5, "s": [1, 2, 3]}] * 5, "p/a")
    fewer = monitor(**options | {"quantiles": "0.1,0.5"})
    assert everywhere(fewer, "pinball") == [(5, pytest.approx((0.15 + 0.25) / 2))] * 3
    view = monitor(**options | {"quantiles": "0.05,0.5,0.95"}).view()
    assert (view.total.n, "leave out 5 stored samples" in view.notices[0].text) == (0, True)
    assert monitor(**options).view().total.n == 5


def test_records_expire_and_history_and_waiting_halves_outlast_them(monitor, clocks):
    options = {"retain": "10d", "by": "g"} | JOINED
    fed = monitor(**options)
    for day in range(14):
        ids = range(100 * day, 100 * day + 100)
        fed.send(predictions(ids, 0.4, g="a"), "p/a").send(labels(ids[1:]), "l")
        clocks.sleep(DAY)
        fed.settle()
    storage = fed.view().storage
    assert (storage.expired, storage.records) == (4 * 99, 1400 - 4 * 99)
    assert storage.oldest == pytest.approx(clocks.wall - 10 * DAY)
    assert fed.send(labels([0]), "l").view().total.n == 14 * 99 + 1
    fed.close()

    fed = monitor(threshold=0.3, **options)
    periods = fed.history()
    assert [(p.outdated, p.values["n"]) for p in periods[:5]] == [(True, 100)] + [
        (True, 99)
    ] * 3 + [(False, 99)]
    assert [p.values["recall"] for p in periods[1:]] == [0] * 3 + [1] * 10
    assert fed.view().total.n == sum(p.values["n"] for p in fed.history("a")) == 14 * 99 + 1


def test_records_expire_even_if_labels_stop_for_good(monitor, clocks):
    fed = monitor(retain="10d", wait="1d", **JOINED)
    fed.send(predictions(range(100)), "p/a").send(labels(range(100)), "l")
    for day in range(1, 21):
        clocks.sleep(DAY)
        fed.send(predictions(range(100 * day, 100 * day + 100)), "p/a")
    view = fed.view()
    assert view.storage.oldest == pytest.approx(clocks.wall - 10 * DAY, abs=1)
    assert (view.storage.expired, view.total.n) == (1000, 100)


def test_a_correction_beside_expired_records_loses_none_of_them(monitor, clocks):
    fed, start = monitor(retain="2d", time="t", window="1m", **JOINED), clocks.wall
    for ids in (range(10), range(10, 20)):
        fed.send(predictions(ids, t=start - DAY), "p/a").send(labels(ids), "l")
        fed.send(predictions([f"new {ids}"], t=clocks.wall), "p/a").send(
            labels([f"new {ids}"]), "l"
        )
        clocks.sleep(1.5 * DAY)
        fed.settle()
    assert fed.view().storage.expired == 11
    fed.send(labels([15], 0), "l")
    assert (fed.history()[0].values["n"], fed.history()[0].values["accuracy"]) == (20, 0.95)
    assert fed.view().total.get()["accuracy"] == 21 / 22


def test_the_oldest_records_make_room(monitor, clocks):
    fed, rng = monitor(task="regression", max_disk="400kB"), np.random.default_rng(0)
    for _ in range(12):
        fed.send(
            [[{"y": y, "s": s} for y, s in rng.random((5000, 2)).tolist()]], "p/a"
        ).checkpoint()
        clocks.sleep(HOUR)
    fed.settle()
    view = fed.view()
    assert view.storage.bytes <= 400_000
    assert view.storage.records + view.storage.expired == view.total.n == 60_000
    assert 10_000 < view.storage.records < 25_000
    assert sum(period.values["n"] for period in fed.history()) == 60_000


def flip(folder, table, column, where="1"):
    with closing(sqlite3.connect(folder / "default" / database.STATE)) as db, db:
        rowid, data = db.execute(f"SELECT rowid, {column} FROM {table} WHERE {where}").fetchone()
        damaged = data[:-3] + bytes([data[-3] ^ 4]) + data[-2:]
        db.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", [damaged, rowid])


@pytest.fixture
def two_days(monitor, clocks):
    fed = monitor(window="3d")
    for sample in (HIT, MISS):
        fed.send([[sample] * store.CHUNK_ROWS], "p/a")
        clocks.sleep(DAY)
        fed.settle()
    fed.close()


@pytest.mark.usefixtures("two_days")
@pytest.mark.parametrize(
    "place",
    [("periods", "figures"), ("chunks", "summary"), ("kept", "data", "name = 'total'")]
    + [("kept", "data", f"name = '{name}'") for name in ("health", "meta", "alerts")],
    ids=str,
)
def test_a_flipped_bit_in_what_is_derived_is_mended(monitor, tmp_path, place):
    flip(tmp_path, *place)
    fed = monitor(window="3d")
    fed.history()
    fed.settle()
    assert everywhere(fed, "accuracy") == [(2 * store.CHUNK_ROWS, 0.5)] * 3


@pytest.mark.usefixtures("two_days")
def test_a_flipped_bit_in_the_records_is_reported_and_costs_only_its_chunk(monitor, tmp_path):
    flip(tmp_path, "columns", "data", "name = 'label'")
    view = monitor(window="3d").send([HIT], "p/a").view()
    assert (view.total.n, view.window.n) == (2 * store.CHUNK_ROWS + 1, store.CHUNK_ROWS + 1)
    assert f"4,096 records in {tmp_path / 'default' / database.STATE}" in view.notices[0].text


@pytest.mark.parametrize("file", [database.STATE, database.JOURNAL])
def test_a_newer_or_ruined_file_is_refused(monitor, tmp_path, file):
    monitor().close()
    with closing(sqlite3.connect(path := tmp_path / "default" / file)) as db:
        db.execute("PRAGMA user_version = 3")
    with pytest.raises(InputError, match="has format 3, and this release reads up to 2"):
        monitor()
    path.write_bytes(b"not a database" * 100)
    with pytest.raises(InputError, match="cannot use the state"):
        monitor()


@pytest.mark.parametrize("file", [database.STATE, database.JOURNAL])
def test_half_a_folder_is_refused(monitor, tmp_path, file):
    monitor().send([HIT], "p/a").close()
    (tmp_path / "default" / file).unlink()
    with pytest.raises(InputError, match="not from the same time"):
        monitor()


def test_both_files_are_synced_through_the_drives_cache(monitor, monkeypatch):
    monkeypatch.undo()
    fed = monitor()
    for db in (fed.state.db, fed._checkpointer.journal._db):
        assert [db.execute(f"PRAGMA {p}").fetchone()[0] for p in ("synchronous", "fullfsync")] == [
            2,
            1,
        ]


def test_its_own_thread_ends_waits_and_applies_corrections(monitor):
    fed = monitor(default_label="0", wait="0.2s", **JOINED)
    fed.start()
    fed.send(predictions([1, 2]), "p/a", settle=False)
    wait_for(lambda: fed.view().window.n == 2)
    fed.send(labels([1]), "l", settle=False)
    wait_for(lambda: everywhere(fed, "accuracy") == [(2, 0.5)] * 3)
