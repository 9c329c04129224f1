"""The state across restarts."""

import sqlite3
import threading
import time
from contextlib import closing

import pytest

from streammetrics_adapters.errors import InputError
from streammetrics_adapters.monitor import keeper
from streammetrics_adapters.records import store
from tests.monitor.offline import JOINED, Offline

HIT = {"y": 1, "s": 0.9}


def test_a_crash_after_any_step_gives_the_same_figures(offline, monkeypatch):
    monkeypatch.setattr(store, "_PIECE_BYTES", 100)
    options = JOINED | {"by": "g", "wait": "1h", "default_label": "0"}
    steps = [
        lambda m: m.send("p/a", [{"id": 0, "s": 0.3, "g": 0}], time.time() - 7200),
        lambda m: m.send("p/a", [{"id": i, "s": i / 9, "g": i % 2} for i in range(1, 9)]),
        lambda m: m.keeper.save(),
        lambda m: m.send("l", [{"id": i, "y": i % 3 > 0} for i in (1, 2, 3, 3, 6, 20)] + [b""]),
        lambda m: m.keeper.do_chores(expire=True),
    ]

    def figures(monitor):
        view, groups = monitor.view(), {g.name: g.values["n"] for g in monitor.groups()}
        history = [period.values["n"] for period in monitor.history()]
        return str(view.total), str(view.window), view.messages, groups, history

    monitor = offline(**options)
    for step in steps:
        step(monitor)
        before = figures(monitor)
        monitor = offline(**options)
        assert figures(monitor) == before
    assert (monitor.view().total.n, monitor.view().labelling.defaulted) == (5, 1)


def test_the_journal_is_trimmed(offline, monkeypatch):
    monkeypatch.setattr(keeper, "_JOURNAL_BYTES", 1000)
    monitor = offline()
    for _ in range(10):
        monitor.send("p/a", [HIT] * 10)
    monitor.keeper._saved_at -= 1
    monitor.keeper._save_cost = 0
    monitor.keeper.do_chores(expire=False)
    monitor.crash()
    with closing(sqlite3.connect(monitor.settings.folder / store.JOURNAL)) as journal:
        assert journal.execute("SELECT count(*) FROM batches").fetchone() == (1,)
    assert offline().view().total.n == 100


def test_a_second_user_of_a_state_is_refused(offline, tmp_path):
    first = offline()
    with pytest.raises(InputError, match="another process is using the state"):
        Offline(tmp_path)
    assert first.send("p/a", [HIT]).total.n == 1


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"threshold": 0.7}, "--threshold was 0.5 and is now 0.7"),
        ({"task": "regression"}, "--task was 'binary' and is now 'regression'"),
        ({"by": "site"}, "--by was not given and is now 'site'"),
        ({"true": "truth"}, "--true was 'y' and is now 'truth'"),
    ],
)
def test_settings_that_change_the_meaning_are_refused(offline, change, named):
    offline().send("p/a", [HIT])
    with pytest.raises(InputError, match="another --name") as refusal:
        offline(**change)
    assert named in str(refusal.value)
    assert offline().view().total.n == 1


def test_a_field_that_has_given_nothing_may_be_put_right(offline):
    monitor = offline(task="regression", pred="typo", **JOINED)
    monitor.send("p/a", [{"id": 1, "s": 0.9}])
    monitor.keeper.save()
    assert offline(true="typo", **JOINED).send("p/a", [{"id": 1, "s": 1}]).messages.rejected == 0
    with pytest.raises(InputError, match="--pred was 's'"):
        offline(pred="other", **JOINED)
    assert offline(**JOINED).send("l", [{"id": 1, "y": 1}]).total.n == 1


@pytest.mark.parametrize("window", ["15m", 100])
def test_a_new_window_starts_empty_and_says_so(offline, window):
    monitor = offline(by="@topic")
    monitor.send("p/a", [HIT])
    monitor.keeper.save()
    view = offline(by="@topic", window=window, alert="f1 < 0.5").send("p/a", [HIT])
    assert (view.total.n, view.window.n) == (2, 1)
    assert "--window changed" in view.notices[0].text


@pytest.mark.parametrize("file", [store.STATE, store.JOURNAL])
def test_a_newer_or_damaged_store_is_refused(offline, tmp_path, file):
    offline().crash()
    with closing(sqlite3.connect(path := tmp_path / "default" / file)) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="has format 2, and this release reads 1"):
        offline()
    path.write_bytes(b"not a database" * 100)
    with pytest.raises(InputError, match="cannot use the state"):
        offline()


@pytest.mark.parametrize("file", [store.STATE, store.JOURNAL])
def test_half_a_store_is_refused(offline, tmp_path, file):
    monitor = offline()
    monitor.send("p/a", [HIT])
    monitor.keeper.save()
    monitor.crash()
    (tmp_path / "default" / file).unlink()
    with pytest.raises(InputError, match="not from the same time"):
        offline()


def test_the_summary_does_not_wait_for_a_snapshot(offline, monkeypatch):
    monitor, seen = offline(), []
    monitor.send("p/a", [HIT])

    def slow_disk(self, snapshot):
        reader = threading.Thread(target=lambda: seen.append(monitor.view().total.n))
        reader.start()
        reader.join(30)
        assert not reader.is_alive()

    monkeypatch.setattr(store.Store, "save", slow_disk)
    monitor.keeper.save()
    assert seen == [1]
