import random

import pytest

from streammetrics_adapters.alerts import AlertOptions, Event
from streammetrics_adapters.alerts.incidents import Incidents


@pytest.mark.parametrize("seed", range(30))
def test_whatever_alerts_do_people_know_of_trouble_and_every_incident_is_closed(seed):
    rng, groups = random.Random(seed), [None, *"abcde"]
    [condition] = AlertOptions(task="binary", true="y", by=["g"], alert=["f1 < 0.8"]).conditions()
    incidents, firing, announced, clock = Incidents([condition], {}), set(), {}, 0.0

    def toggle(group):
        state = "resolved" if group in firing else "firing"
        firing.symmetric_difference_update([group])
        facts = {"id": "", "monitor": "m", "rule": condition.name, "time": clock, "text": ""}
        incidents.add(Event(**facts, group=group, state=state, value=rng.random()), clock)

    def wait(seconds):
        nonlocal clock
        clock += seconds
        for message in incidents.due(clock, clock, lambda *_: False, lambda _: ()):
            if message.state == "firing":
                assert announced.setdefault(message.group, message.incident) == message.incident
            else:
                assert announced.pop(message.group) == message.incident

    for _ in range(200):
        toggle(rng.choice(groups))
        wait(seconds := rng.choice([0, 0, 1, 5, 400]))
        if seconds == 400:
            assert bool(announced) == bool(firing)
    for group in list(firing):
        toggle(group)
    wait(400)
    assert (announced, incidents.rules) == ({}, {})
