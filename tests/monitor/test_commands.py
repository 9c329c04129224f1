"""The commands that work with the records, on a monitor that runs and on one that does not."""

import csv
import io
import json
import time
from datetime import UTC, datetime

import numpy as np
import pyarrow.parquet as pq
import pytest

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

YESTERDAY = (int(time.time()) // DAY - 1) * DAY


@pytest.fixture(params=["running", "killed"])
def around(request, monitor):
    """Leave a monitor running or kill it. The result gives it, settled, after the commands."""

    def leave(fed, **options):
        if request.param == "running":
            fed.start()
            return lambda: fed.send([], "p/a")
        fed.close(save=False)
        return lambda: monitor(**options).send([], "p/a")

    return leave


def table(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def rows_of(text):
    return list(csv.DictReader(text.splitlines()))


@pytest.mark.parametrize("join", [{}, JOINED], ids=["no id", "id"])
def test_an_old_log_fills_the_past_once_and_raises_no_alert(
    monitor, around, command, tmp_path, join
):
    options = {"time": "t", "alert": "accuracy < 0.9", "window": "30d"} | join
    after = around(monitor(**options), **options)
    rows = [{"id": i, "y": i % 2, "s": 0.9, "t": YESTERDAY - DAY * (i // 100)} for i in range(300)]
    status, _, said = command("import", "default", table(tmp_path / "log.csv", rows[:200]))
    assert (status, "default has 200 more samples" in said) == (0, True)
    assert (
        "has 100 more samples"
        in command("import", "default", table(tmp_path / "grown.csv", rows))[2]
    )
    fed = after()
    assert everywhere(fed, "accuracy") == [(300, 0.5)] * 3
    assert [period.values["n"] for period in fed.history()] == [100] * 3
    assert fed.view().storage.oldest == YESTERDAY - 2 * DAY
    assert (fed.view().alerting.state != "firing", fed.view().messages.received) == (True, 0)


def test_the_waits_of_imported_predictions_count_from_their_time(
    monitor, around, command, tmp_path
):
    options = {"time": "t", "wait": "60d", "default_label": "0", "window": "20d"} | JOINED
    after = around(monitor(**options), **options)
    ages = {1: 70, 2: 70, 3: 70, 4: 10}
    log = table(
        tmp_path / "log.csv",
        [{"id": i, "s": 0.9, "t": YESTERDAY - DAY * a} for i, a in ages.items()],
    )
    finance = table(tmp_path / "finance.csv", [{"Payment": i, "Chargeback": "yes"} for i in (1, 9)])
    assert command("import", "default", log)[0] == 0
    said = command(
        "import", "default", "--labels", finance, "--label-id", "Payment", "--true", "Chargeback"
    )[2]
    assert "1 row found no prediction" in said
    fed = after()
    assert everywhere(fed, "precision") == [(3, pytest.approx(1 / 3))] * 3
    assert fed.view().labelling.waiting_predictions == 1


def test_a_file_that_only_lists_ids_takes_its_label_from_a_flag(monitor, command, tmp_path):
    monitor(**JOINED).close()
    said = command("import", "default", table(tmp_path / "log.csv", predictions([1, 2, 3])))[2]
    assert said.startswith("Read 3 predictions.\n3 predictions wait for their labels")
    listed = table(tmp_path / "ids.csv", [{"Payment ID": i, "Reason": "fraud"} for i in (1, 3)])
    arguments = "import", "default", "--labels", listed, "--label-id", "Payment ID"
    assert "only lists ids, pass --label" in command(*arguments)[2]
    assert "--label 'maybe'" in command(*arguments, "--label", "maybe")[2]
    assert "has 2 more samples" in command(*arguments, "--label", "yes")[2]
    assert monitor(**JOINED).view().total.get()["precision"] == 1


def test_a_short_log_with_no_ids_is_recognised_when_it_has_grown(monitor, command, tmp_path):
    monitor(time="t").close()
    rows = [{"y": 1, "s": 0.9, "t": YESTERDAY + i // 2} for i in range(30)]
    for size, gained in [(10, 10), (30, 20)]:
        said = command("import", "default", table(tmp_path / "log.csv", rows[:size]))[2]
        assert f"has {gained} more samples" in said


@pytest.mark.parametrize("options", [{"time": "t"}, {}])
def test_a_log_with_no_ids_gains_only_its_mended_row(monitor, command, tmp_path, options):
    monitor(**options).close()
    rows = [{"y": i % 2, "s": 0.9, "t": YESTERDAY + i % 7} for i in range(60_000)]
    broken = [*rows[:200], rows[200] | {"s": 7}, *rows[201:]]
    for log, gained in [(broken, "59,999 more samples"), (rows, "1 more sample.")]:
        said = command("import", "default", table(tmp_path / "log.csv", log), "--skip-bad")[2]
        assert f"has {gained}" in said


def test_an_import_does_not_report_live_messages(monitor, command, tmp_path, monkeypatch):
    fed = monitor(**JOINED)
    fed.start()
    add = fed.add_imported

    def add_amid_the_stream(entry):
        fed.send(predictions(["a", "a", "b"]), "p/a").send(labels(["a", "c"]), "l")
        add(entry)

    monkeypatch.setattr(fed, "add_imported", add_amid_the_stream)
    said = command("import", "default", table(tmp_path / "log.csv", [HIT | {"id": 1}]))[2]
    assert said.splitlines()[:-1] == ["Read 1 prediction; default has 1 more sample."]


def test_a_bad_row_stops_an_import_unless_it_is_to_be_skipped(monitor, command, tmp_path):
    monitor(time="t").close()
    rows = [HIT | {"t": YESTERDAY}, {"y": 1, "s": 7, "t": YESTERDAY}, HIT | {"t": "2999-01-01"}]
    status, _, said = command("import", "default", log := table(tmp_path / "log.csv", rows))
    assert (status, "log.csv, line 3: 's' is not a probability" in said) == (2, True)
    said = command("import", "default", log, "--skip-bad")[2]
    assert "2 rows could not be read" in said
    assert "line 4: 't' is in the future" in said
    view = monitor(time="t").view()
    assert (view.total.n, view.messages.rejected) == (1, 0)


def test_the_mistakes_go_out_for_relabelling_and_come_back(monitor, around, command, tmp_path):
    options = {"by": "g", "feature": "f"} | JOINED
    fed = monitor(**options).send(
        predictions(["a", "b", "=c", "d"], g="x", f=1.5, secret="s3"), "p/a"
    )
    after = around(fed.send(labels(["a", "b", "=c"], [1, 0, 0]), "l"), **options)
    rows = rows_of(command("samples", "--wrong")[1])
    assert list(rows[0]) == ["id", "time", "g", "y", "s", "f"]
    assert [(row["id"], row["y"], row["f"]) for row in rows] == [
        ("b", "0", "1.5"),
        ("'=c", "0", "1.5"),
    ]
    assert [row["id"] for row in rows_of(command("samples", "--unlabelled")[1])] == ["d"]
    assert command("samples", "--group", "x", "--output", path := tmp_path / "all.parquet")[0] == 0
    assert pq.read_table(path, columns=["id", "y"]).to_pydict() == {
        "id": ["a", "b", "=c"],
        "y": [1, 0, 0],
    }
    assert command("samples", "--until", YESTERDAY)[1:] == ("id,time,g,y,s,f\n", "0 samples\n")

    said = command(
        "import", "default", "--labels", table(tmp_path / "fixed.csv", [r | {"y": 1} for r in rows])
    )[2]
    assert "2 rows corrected an earlier label" in said
    assert everywhere(after(), "accuracy") == [(3, 1)] * 3
    assert not any(b"s3" in path.read_bytes() for path in tmp_path.glob("default/journal*"))


@pytest.mark.parametrize(
    "what",
    [
        ["--value", 65535],
        ["--id", "x,2"],
        ["--group", "broken"],
        ["--since", YESTERDAY, "--until", YESTERDAY + DAY],
    ],
    ids=str,
)
def test_a_drop_says_what_it_takes_and_asks(monitor, around, command, monkeypatch, what):
    options = {"task": "regression", "by": "g", "time": "t", "id": "m,n", "window": "7d"}
    good = [{"m": "x", "n": n, "y": 2, "s": 1, "g": "fine", "t": YESTERDAY - DAY} for n in (0, 1)]
    bad = {"m": "x", "n": 2, "y": 65535, "s": 1, "g": "broken", "t": YESTERDAY + HOUR}
    after = around(monitor(**options).send([*good, bad], "p/a"), **options)
    assert [row["n"] for row in rows_of(command("samples", "--worst", 1)[1])] == ["2"]
    monkeypatch.setattr("sys.stdin", io.StringIO("\ny\n"))
    status, _, said = command("drop", *what)
    assert (status, "This drops 1 record of default (1 labelled)" in said) == (2, True)
    assert command("drop", *what)[0] == 0
    fed = after()
    assert everywhere(fed, "rmse") == [(2, 1)] * 3
    assert ([group.name for group in fed.groups()], fed.history("broken")) == (["fine"], [])
    assert fed.send([bad | {"y": 2}], "p/a").view().total.n == 3


FORMS = {
    "binary": ({"positive": "bad", "pred": ["s", "rival"]}, "bad", {"s": 0.9, "rival": 0.2}),
    "multiclass": ({"classes": "c,a,b"}, "a", {"s": [0.2, 0.5, 0.3]}),
    "multilabel": ({}, ["a"], {"s": {"a": 0.7, "b": 0.6}}),
    "regression": ({}, 2.5, {"s": 2.0}),
    "quantiles": ({"pred": "p10,p50,p90"}, 2.5, {"p10": 0.0, "p50": 2.0, "p90": 3.0}),
}


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("task", FORMS)
def test_the_export_of_each_task_imports_whole(monitor, command, tmp_path, task, suffix):
    own, truth, prediction = FORMS[task]
    options, file = {"task": task, "time": "t"} | JOINED | own, tmp_path / f"export.{suffix}"
    fed = monitor(**options).send([{"id": i, "t": YESTERDAY} | prediction for i in range(4)], "p/a")
    total = fed.send([{"id": i, "y": truth} for i in range(4)], "l").view().total.get()
    monitor(name="fresh", **options).close()
    assert command("samples", "default", "--output", file)[0] == 0
    assert "has 4 more samples" in command("import", "fresh", file)[2]
    assert monitor(name="fresh", **options).view().total.get() == pytest.approx(total, nan_ok=True)


def test_text_that_is_escaped_for_spreadsheets_comes_back_as_it_was(monitor, command, tmp_path):
    options = {"positive": "+", "predictions": "label", "by": "g", "id": "@topic.1,n"}
    sent = [{"n": -n, "g": "=a;-b", "s": "+", "y": y} for n, y in enumerate("++-+")]
    monitor(**options).send(sent, "p/north").close()
    file = tmp_path / "export.csv"
    assert command("samples", "default", "--output", file)[0] == 0
    assert [row["y"] for row in rows_of(file.read_text("utf-8-sig"))] == ["'+", "'+", "'-", "'+"]
    for flags in (["--labels"], []):
        assert "4 rows had been seen before" in command("import", "default", *flags, file)[2]
    assert everywhere(monitor(**options), "precision") == [(4, 0.75)] * 3


def test_a_log_that_lacks_a_column_of_predictions_names_it(monitor, command, tmp_path):
    monitor(pred=["s", "rival"], **JOINED).close()
    misnamed = table(tmp_path / "misnamed.csv", [{"id": 1, "y": 1, "score": 0.9}])
    assert "no column 's', so it was read as labels" in command("import", "default", misnamed)[2]
    partial = table(tmp_path / "partial.csv", [{"id": 2, "y": 1, "rival": 0.9}])
    status, _, said = command("import", "default", partial)
    assert (status, "there is no column 's'" in said) == (2, True)


def test_a_drop_also_takes_a_label_that_came_before_its_prediction(monitor, command):
    fed = monitor(**JOINED).send(labels([1, 2, 3]), "l").send(predictions([1, 2]), "p/a")
    fed.close()
    assert command("drop", "--id", 1, "--yes")[0] == 0
    fed = monitor(**JOINED).send(predictions([1, 3]), "p/a")
    assert (fed.view().total.n, fed.view().messages.pending) == (2, 1)


def test_a_backup_has_all_that_was_stored(monitor, around, command, tmp_path):
    fed = monitor(**JOINED).send(predictions([1, 2]), "p/a").send(labels([1]), "l", settle=False)
    fed.save("client id", b"me")
    around(fed)
    assert command("backup", "default", tmp_path / "copy")[0] == 0
    assert "exists already" in command("backup", "default", tmp_path / "copy")[2]
    with Fed(state=str(tmp_path / "copy"), pred="s", **JOINED) as copy:
        assert (copy.send(labels([2]), "l").view().total.n, copy.saved("client id")) == (2, b"me")


def test_merge_shows_a_fleet(monitor, around, command, tmp_path):
    with Fed(state=str(tmp_path), name="other", pred="s") as other:
        other.send([MISS])
    around(monitor().send([HIT] * 3, "p/a"))
    for folders in ([tmp_path], [tmp_path / "default", tmp_path / "other"]):
        report = json.loads(command("merge", *folders, "--format", "json", state=False)[1])
        assert (report["n"], report["accuracy"]) == (4, 0.75)
        assert {name: group["n"] for name, group in report["groups"].items()} == {
            "default": 3,
            "other": 1,
        }


@pytest.mark.parametrize("seed", range(6))
def test_watch_and_eval_agree_in_any_order_of_arrival(monitor, command, tmp_path, seed):
    rng, (y, score) = np.random.default_rng(seed), model(300, seed)
    ids, groups = rng.integers(0, 200, 300).tolist(), rng.choice(["a", "b"], 300).tolist()
    made = [
        {"id": i, "s": s, "g": g, "t": YESTERDAY - DAY * (i % 3)}
        for i, s, g in zip(ids, score.tolist(), groups, strict=True)
    ]
    said = labels(rng.integers(0, 220, 300).tolist(), y)
    default = {"default_label": "0"} if seed % 2 else {}
    fed, queues = (
        monitor(by="g", time="t", wait="1h", **JOINED, **default),
        {"p/a": made[:], "l": said[:]},
    )
    while topics := [topic for topic in queues if queues[topic]]:
        queue, size = queues[topic := str(rng.choice(topics))], rng.integers(1, 60)
        fed.send(queue[:size], topic, settle=rng.random() < 0.3)
        del queue[:size]
    fed.settle()
    flags = "--task binary --true y --pred s --id id --by g --time t --window 1d --format json"
    flags += " --default-label 0" * bool(default)
    files = table(tmp_path / "p.csv", made), "--labels", table(tmp_path / "l.csv", said)
    report = json.loads(command("eval", *files, *flags.split(), state=False)[1])

    def figures(values):
        return pytest.approx([values[key] for key in ("n", "f1", "roc_auc", "log_loss")])

    assert figures(fed.view().total.get()).expected == figures(report)
    for name in "ab":
        assert figures(fed.group(name, total=True).get()).expected == figures(
            report["groups"][name]
        )
    for period, day in zip(fed.history(step="1d"), report["windows"], strict=True):
        assert figures(period.values).expected == figures(day)


@pytest.fixture
def history(monitor, command):
    fed = monitor(time="t", by="g")
    sent = [(1, "=1+1", 0), (0, "b", 1), (1, "b", HOUR)]
    fed.send([{"y": y, "s": 1, "g": g, "t": YESTERDAY + t} for y, g, t in sent], "p/a").close(
        save=False
    )
    return lambda *arguments: command("history", *arguments)


def test_history_as_csv(history):
    status, printed, _ = history()
    rows = [(r["group"], r["n"], r["accuracy"]) for r in rows_of(printed)]
    assert status == 0
    assert rows[:3] == [("", "2", "0.5"), ("", "1", "1.0"), ("'=1+1", "1", "1.0")]
    (row,) = rows_of(history("--group", "b", "--step", "1d")[1])
    assert (row["n"], datetime.fromisoformat(row["start"]).timestamp()) == ("2", YESTERDAY)


def test_history_as_parquet(history, tmp_path):
    assert history("--output", path := tmp_path / "h.parquet", "--since", YESTERDAY + HOUR)[0] == 0
    start = datetime.fromtimestamp(YESTERDAY + HOUR, UTC)
    assert pq.read_table(
        path, columns=["group", "start", "n", "roc_auc", "mature"]
    ).to_pylist() == [
        {"group": group, "start": start, "n": 1, "roc_auc": None, "mature": True}
        for group in (None, "b")
    ]


@pytest.mark.usefixtures("history")
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["history", "defualt"], "did you mean 'default'?"),
        (["history", "--group", "B"], "did you mean 'b'?"),
        (["history", "--output", "h.xlsx"], "must end in .csv or .parquet"),
        (["history", "--since", "soon"], "is not a time"),
        (["history", "--since", "2999-01-01"], "no such history"),
        (["history", "--step", "daily"], "--step 'daily' is not a length of time"),
        (["samples", "--group", "B"], "did you mean 'b'?"),
        (["drop"], "say what to drop"),
        (["drop", "--since", "2020-01-01", "--until", "2020-01-01"], "give the next as --until"),
        (["drop", "--value", "5", "--yes"], "no such records"),
        (["import", "default"], "name the logs"),
        (["import", "default", "--labels", "l.csv"], "has no --id"),
    ],
    ids=str,
)
def test_refusals(command, arguments, words):
    status, _, error = command(*arguments)
    assert (status, words in error) == (2, True)
