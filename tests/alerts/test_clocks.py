import numpy as np
import pytest

from tests.alerts.harness import DAY, Harness

RULES = "silence > 10s", "rejected > 5%", "drift > 0.3"


def healthy(rig, seconds):
    told = []
    for _ in range(seconds):
        rig.predict(rig.rng.random(100))
        told += rig.wait()
    return told


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("error", [DAY, 365 * DAY, -600, -3 * DAY])
def test_a_clock_that_is_wrong_for_a_moment_raises_no_alert_and_kills_no_rule(error, restart):
    rig = Harness(*RULES, window="5s", reference=300)
    told = healthy(rig, 6)
    rig.now += error
    told += healthy(rig, 3)
    rig.now -= error
    if restart:
        rig.restart()
    assert told + healthy(rig, 6) == []
    for _ in range(8):
        rig.predict(np.full(100, 0.99))
        rig.supervisor.heard([], 0, 0, 50)
        rig.wait()
    assert rig.wait(12) == [("firing", None)]
    assert {event.rule.split()[0] for event in rig.view.events} == {"silence", "rejected", "drift"}
    assert max(point.time for point in rig.view.trail) <= rig.now


def test_a_clock_that_jumps_ahead_does_not_lift_a_mute():
    rig = Harness("accuracy < 0.9")
    rig.supervisor.mute(None, None, rig.now + 3600)
    rig.jump(DAY)
    rig.jump(-DAY)
    rig.window = rig.window.empty()
    rig.accuracy(0.3)
    assert (rig.wait(), rig.published) == ([("firing", None)], [])
