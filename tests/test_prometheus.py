import json
import shutil
import subprocess
import time

import pytest
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.parser import text_string_to_metric_families

import streammetrics as sm
from streammetrics_adapters.prometheus import MAX_SERIES, Collector, MonitorCollector
from streammetrics_adapters.server.app import serve
from tests.brokers import wait_for
from tests.monitor.fed import MARKUP, SHOWN, Fed, ask, scored
from tests.pages import ROOT, blocks


def promtool(*arguments, given=None):
    if not shutil.which("promtool"):
        pytest.skip("promtool is not installed")
    done = subprocess.run(["promtool", *arguments], input=given, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def samples(scrape):
    """Values by name and then by labels, which are in the order of their names."""
    return {
        (s.name.removeprefix("streammetrics_"), *(s.labels[k] for k in sorted(s.labels))): s.value
        for family in text_string_to_metric_families(scrape)
        for s in family.samples
    }


def collected(collector):
    return samples(generate_latest(collector).decode())


@pytest.fixture(scope="module")
def scrape():
    """Of a monitor of each task, one of them with late labels, groups and an alert."""
    late = {"id": "id", "label_topic": "labels", "by": "site", "reference": 100}
    late |= {"feature": "heat"}
    with (
        Fed(name="fraud", alert="f1 < 0.8 per group", **late) as fraud,
        Fed(name="eta", task="regression") as eta,
        Fed(name="camera", task="multiclass") as camera,
        Fed(name="idle") as idle,
        Fed(name="rivals", pred="p,q") as rivals,
        Fed(name="band", task="quantiles", quantiles="0.1,0.9") as band,
        Fed(name="tags", task="multilabel") as tags,
        serve([fraud, eta, camera, idle, rivals, band, tags], "0") as url,
    ):
        records = scored(500, MARKUP, noise=30) + scored(500)
        records = [record | {"id": i, "heat": i % 10 or None} for i, record in enumerate(records)]
        fraud.send([*records, b"?"]).send(records[:800], "labels")
        eta.send({"y": i + 1, "p": i + 3} for i in range(9))
        camera.send({"y": y, "p": {"a": 0.6, "b": 0.4}} for y in "abab")
        rivals.send(record | {"q": 1 - record["p"]} for record in scored(1000))
        band.send({"y": y, "p": [1, 4]} for y in range(1, 9))
        tags.send([{"y": ["a", "b"], "p": ["a"]}])
        wait_for(lambda: (seen := fraud.send([]).view().alerting).drift and seen.estimate.get("f1"))
        answer = ask(url, "/metrics")
    assert answer.getheader("Content-Type").startswith("text/plain; version=0.0.4")
    return answer.text


def test_the_service_follows_the_conventions(scrape):
    promtool("check", "metrics", given=scrape)


def test_the_service_exports_metrics_streams_and_alerts(scrape):
    found = samples(scrape)
    assert found["mae", "eta", "window"] == found["mae", "eta", "total"] == 2
    assert (
        found["accuracy_low", "camera", "window"] < 0.5 < found["accuracy_high", "camera", "window"]
    )
    assert found["messages_received_total", "fraud"] == 1801
    assert found["messages_rejected_total", "fraud"] == 1
    assert found["messages_pending", "fraud"] == 200
    assert found["label_coverage_ratio", "fraud"] == 0.8
    assert found["alerts_firing", "fraud", "f1 < 0.8 per group"] == 1
    assert found["group_samples", SHOWN, "fraud"] == 500


def test_the_service_exports_features_verdicts_and_every_task(scrape):
    found = samples(scrape)
    assert found["feature_missing_ratio", "heat", "fraud"] == 0.1
    assert found["feature_drift", "heat", "fraud"] < 0.02
    assert found["positive_ratio", "fraud"] == pytest.approx(0.5, abs=0.1)
    assert found["as_of_timestamp_seconds", "eta"] == pytest.approx(time.time(), abs=300)
    assert found["verdict", "q", "f1", "rivals"] == -1
    assert found["challenger_difference", "q", "f1", "rivals"] < -0.9
    assert found["coverage", "band", "window"] == found["micro_recall", "tags", "window"] == 0.5


def test_the_window_is_corrected_where_mostly_flagged_items_are_labelled():
    records = [record | {"id": i} for i, record in enumerate(scored(6000, noise=6))]
    positives = [record["p"] >= 0.5 for record in records if record["y"]]
    with Fed(id="id", label_topic="labels") as monitor:
        monitor.send(records)
        monitor.send((r for r in records if r["p"] >= 0.5 or r["id"] % 8 == 0), "labels")
        found = collected(MonitorCollector([monitor]))
    assert (found["corrected", "default"], found["recall", "default", "total"] > 0.9) == (1, True)
    recall = sum(positives) / len(positives)
    assert found["recall", "default", "window"] == pytest.approx(recall, abs=0.06)


def test_hundreds_of_alerts_hide_no_other():
    with Fed(
        by="site", alert=["max_error > 5 per group", "mae > 1 overall"], task="regression"
    ) as fed:
        fed.send({"y": 0, "p": 9 + i % 2, "site": i} for i in range(300))
        wait_for(lambda: len(fed.send([]).view().alerting.alerts) == 301)
        fed.supervisor.mute(None, "7", time.time() + 60)
        found = collected(MonitorCollector([fed]))
    assert found["alerts_firing", "default", "max_error > 5 per group"] == 300
    assert found["alerts_firing", "default", "mae > 1 overall"] == 1
    assert found["alerts_muted", "default", "max_error > 5 per group"] == 1


def test_what_is_undefined_has_no_series(scrape):
    assert "NaN" not in scrape
    assert samples(scrape)["samples", "idle", "window"] == 0


def test_the_service_caps_the_series_of_groups():
    with Fed(by="site") as monitor:
        monitor.send({"y": i % 2, "p": 0.7, "site": i // 2} for i in range(1600))
        found = collected(MonitorCollector([monitor]))
    assert sum(key[0].startswith("group_") for key in found) <= MAX_SERIES
    assert (
        sum(key[0] == "group_samples" for key in found) + found["groups_omitted", "default"] == 800
    )


def test_every_query_of_the_grafana_dashboard_finds_series(scrape, tmp_path):
    dashboard = json.loads((ROOT / "examples/grafana.json").read_text(encoding="utf-8"))
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    for variable, value in {"${metric}": "f1", "$model": "fraud", "$__rate_interval": "5m"}.items():
        queries = [query.replace(variable, value) for query in queries]
    pairs = [line.rsplit(" ", 1) for line in scrape.splitlines() if not line.startswith("#")]
    one = {"eval_time": "1m", "exp_samples": [{"labels": "{}", "value": 1}]}
    test = {
        "interval": "1m",
        "input_series": [{"series": name, "values": f"{value} {value}"} for name, value in pairs],
        "promql_expr_test": [{"expr": f"count({query}) > bool 0", **one} for query in queries],
    }
    (tmp_path / "test.yml").write_text(json.dumps({"tests": [test]}))
    promtool("test", "rules", tmp_path / "test.yml")


def test_the_documented_rules_and_scrape_job_are_valid(tmp_path):
    for kind, block in zip(["config", "rules"], blocks("docs/prometheus.md", "yaml"), strict=True):
        (tmp_path / "file.yml").write_text(block)
        promtool("check", kind, tmp_path / "file.yml")


def test_metrics_in_code_are_read_at_each_scrape():
    models = {"eta": sm.MAE(), "fraud": sm.GroupBy(sm.Rolling(sm.Binary(), size=2))}
    registry = CollectorRegistry()
    registry.register(Collector(models))
    models["eta"].update(1, 4)
    models["fraud"].update_many([0, 1, 1], [0.9, 0.9, 0.1], key=[("a", 1)] * 3)
    found = collected(registry)
    assert found["mae", "eta", "total"] == 3
    assert found["recall", "fraud", "window"] == found["group_recall", "a / 1", "fraud"] == 0.5
    with pytest.raises(ValueError, match="Duplicated"):
        registry.register(Collector({}))
    promtool("check", "metrics", given=generate_latest(registry).decode())


def test_the_groups_that_came_first_keep_their_series():
    groups = sm.GroupBy(sm.MAE())
    groups.update_many([0] * 5, [1, 2, 3, 4, 5], key=["e", "d", "c", "b", "a"])
    found = collected(Collector({"eta": groups}, max_series=4))
    assert [key[1] for key in found if key[0] == "group_mae"] == ["e", "d"]
    assert (found["groups_omitted", "eta"], found["mae", "eta", "total"]) == (3, 3)


@pytest.mark.parametrize("models", [sm.MAE(), {"eta": 0.5}, {1: sm.MAE()}])
def test_what_is_not_named_metrics_is_refused_at_once(models):
    with pytest.raises(TypeError, match="name each metric"):
        Collector(models)
