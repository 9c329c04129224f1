"""Alerts and signals in a real monitor, with its records on the disk."""

import json
import time

import numpy as np
import pytest

from streammetrics_adapters.cli import main
from tests.brokers import wait_for
from tests.monitor.fed import Fed, scored

WRONG = [{"y": 1, "p": 0.1}] * 200


def firing(monitor):
    monitor.settle()
    return {alert.rule for alert in monitor.view().alerting.alerts if alert.state == "firing"}


def mute(state, *arguments):
    with pytest.raises(SystemExit) as end:
        main(["mute", "--state", str(state), *arguments])
    return end.value.code


@pytest.mark.parametrize("running", [False, True])
def test_the_command_mutes_a_monitor_whether_it_runs_or_not(tmp_path, capsys, running):
    options = {"state": str(tmp_path), "alert": "accuracy < 0.9", "broker": "mqtt://localhost"}
    with Fed(**options) as monitor:
        monitor.start() if running else monitor.close()
        assert mute(tmp_path, "--rule", "acuracy", "--for", "4h") == 2
        assert mute(tmp_path, "--rule", "accuracy<90%", "--for", "4h") == 0
    said = capsys.readouterr().err
    assert "did you mean 'accuracy'" in said
    assert "the alerts of 'accuracy < 0.9' are muted until" in said
    with Fed(**options) as monitor:
        assert (firing(monitor.send(WRONG)), monitor.outbox.waiting()) == ({"accuracy < 0.9"}, [])
        [alert] = monitor.view().alerting.alerts
        assert alert.muted_until == pytest.approx(time.time() + 4 * 3600, abs=60)
    assert mute(tmp_path, "--for", "0") == 0
    with Fed(**options) as monitor:
        monitor.settle()
        assert [json.loads(body)["state"] for _, body in monitor.outbox.waiting()] == ["firing"]


def test_a_stuck_sensor_and_a_missing_one_fire_with_no_labels_and_after_a_crash(tmp_path):
    rules = ["drift(heat) > 0.2", "missing(tool) > 0.05", "drift > 0.2"]
    options = {"state": str(tmp_path), "id": "id", "label_topic": "labels", "feature": "heat,tool"}
    rng = np.random.default_rng(0)
    records = [{"id": i, "p": rng.random(), "heat": rng.normal(), "tool": "a"} for i in range(2000)]
    monitor = Fed(alert=rules, **options).send(records[:1500])
    wait_for(lambda: firing(monitor) or monitor.view().alerting.drift is not None)
    assert firing(monitor) == set()
    monitor.send([r | {"id": -r["id"] - 1, "heat": 0.5, "tool": None} for r in records])
    monitor.close(save=False)
    with Fed(alert=rules, **options) as monitor:
        wait_for(lambda: firing(monitor) == set(rules[:2]))
        assert monitor.view().alerting.features["tool"].missing == 2000 / 3500


@pytest.mark.parametrize("running", [False, True])
@pytest.mark.parametrize("window", ["1h", 200])
def test_an_import_of_bad_predictions_fires_nothing(tmp_path, window, running):
    rules = ["accuracy < 0.9", "positive_share < 50%"]
    options = {"state": str(tmp_path), "alert": rules, "time": "t", "window": window, "id": "id"}
    path = tmp_path / "old.csv"
    path.write_text("id,y,p,t\n" + "".join(f"{i},1,0.1,{time.time() - i}\n" for i in range(600)))
    with Fed(**options) as monitor:
        monitor.start() if running else monitor.close()
        with pytest.raises(SystemExit, match="0"):
            main(["import", "default", str(path), "--state", str(tmp_path)])
    with Fed(**options) as monitor:
        wait_for(lambda: firing(monitor) or monitor.view().alerting.positive_share == 0)
        assert (monitor.view().total.n, monitor.supervisor.log()) == (600, [])
        live = [
            r | {"id": f"{k}-{i}", "t": time.time()} for k in "abc" for i, r in enumerate(WRONG)
        ]
        assert "accuracy < 0.9" in firing(monitor.send(live))


def test_rules_on_coverage_and_on_a_challenger_named_by_a_field():
    rules = ["coverage < 0.7 overall", "verdict = worse", "verdict = better"]
    records = [record | {"id": i} for i, record in enumerate(scored(4000))]
    with Fed(alert=rules, id="id", label_topic="labels", model="m") as monitor:
        monitor.send(record | {"m": "old"} for record in records)
        monitor.send(record | {"m": "new", "p": 1 - record["p"]} for record in records)
        monitor.send(records[::2], "labels")
        wait_for(lambda: firing(monitor) == set(rules[:2]))
        values = {
            (alert.group, round(alert.value, 1)) for alert in monitor.view().alerting.alerts[:2]
        }
    assert values == {(None, 0.5), ("new", -1.0)}
