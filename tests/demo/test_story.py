import itertools

from streammetrics_adapters.demo import plant
from streammetrics_adapters.demo.show import findings
from streammetrics_adapters.demo.stage import settings
from tests.monitor.conftest import clocks  # noqa: F401
from tests.monitor.fed import Fed


def test_the_monitor_names_the_stuck_sensor_and_the_better_model(clocks, tmp_path):  # noqa: F811
    """The demo's own monitor hears the whole story, on a clock that does not wait."""
    options = settings("run", state=str(tmp_path))
    fields = ["name", "topic", "label_topic", "true", "pred", "id", "by", "feature", "window"]
    given = {name: getattr(options, name) for name in [*fields, "reference", "alert"]}
    story, firing = itertools.islice(plant.steps(), 55 * plant.PARTS_PER_SECOND), {}
    with Fed(**given) as monitor:
        for second, steps in itertools.groupby(story, lambda step: int(step.second)):
            messages = [message for step in steps for message in step.messages]
            monitor.send([body for topic, body in messages if topic != "labels"], "run/parts/any")
            clocks.sleep(1)
            monitor.send([body for topic, body in messages if topic == "labels"], "run/labels")
            if second == 29:  # when the demo reports
                lines, [contest] = findings(monitor), monitor.view().contests
            alerts = monitor.supervisor.view().alerts
            firing[second] = {(a.key, a.group) for a in alerts if a.state == "firing"}
    assert not any(firing[second] for second in (*range(plant.STICKS_AT), 54))
    assert firing[29] >= {("f1", "east"), ("drift(temperature)", "east")}
    assert {alert for alerts in firing.values() for alert in alerts} <= {
        (key, group) for key in ("f1", "drift(temperature)") for group in ("east", None)
    }
    assert "recent parts with temperature " in lines[-1]
    assert (contest.challenger, contest.verdict) == ("neighbours", "better")
