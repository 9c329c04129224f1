from tests.alerts.harness import Harness


def run(rig, seconds, *senders):
    """What is told while each sender speaks once a second."""
    told = []
    for _ in range(seconds):
        for sender in senders:
            rig.predict([0.5], sender)
        told += rig.wait()
    return told


def test_a_stream_that_never_begins_is_silent():
    rig = Harness("silence > 10s")
    assert run(rig, 10) == []
    assert run(rig, 5) == [("firing", None)]
    assert rig.view.alerts[0].text == "no predictions in 15 s"
    assert run(rig, 1, None) == [("resolved", None)]


def test_one_device_falls_silent_and_returns():
    rig = Harness("silence > 10s", by="device")
    assert run(rig, 5, "a", "b") + run(rig, 30, "a") == [("firing", "b")]
    assert run(rig, 1, "a", "b") == [("resolved", "b")]


def test_silence_per_topic_needs_no_groups():
    rig = Harness("silence > 10s per topic")
    assert run(rig, 5, "a", "b") + run(rig, 30, "a") == [("firing", "ml/b")]


def test_an_outage_of_everything_is_one_alert():
    rig = Harness("silence > 10s", by="device")
    assert run(rig, 5, *"abc") + run(rig, 60) == [("firing", None)]
    assert run(rig, 3, "a") + run(rig, 30, *"abc") == [("resolved", None)]


def test_a_device_that_is_merely_slow_does_not_flap():
    rig, told = Harness("silence > 10s per group", by="device"), []
    for _ in range(10):
        told += run(rig, 1, "slow") + run(rig, 15)
    assert [state for state, _ in told] == ["firing", "resolved", "firing"]
    assert run(rig, 15, "slow") == [("resolved", "slow")]


def test_the_monitors_own_downtime_is_nobodys_silence_and_devices_are_remembered():
    rig = Harness("silence > 10s", by="device")
    run(rig, 5, "a", "b")
    rig.restart(down=3600)
    assert run(rig, 9) == []
    assert run(rig, 15, "a") == [("firing", "b")]
    rig.restart()
    assert run(rig, 30, "a") == []
    assert run(rig, 1, "a", "b") == [("resolved", "b")]


def test_labels_can_fall_silent_while_predictions_flow():
    rig = Harness("label_silence > 10s", id="id")
    assert run(rig, 15, None) == [("firing", None)]
    rig.supervisor.heard([], 1, 1, 0)
    assert rig.wait() == [("resolved", None)]


def test_messages_that_are_replayed_after_a_crash_do_not_end_a_silence():
    rig = Harness("silence > 10s per group", by="device")
    snapshot = rig.supervisor.dump()
    assert run(rig, 1, "a") + run(rig, 15) == [("firing", "a")]
    rig.start(rig.options.alert, snapshot)
    rig.predict([0.5, 0.5], ["a", "b"])
    assert run(rig, 15) == [("firing", "b")]
    assert run(rig, 1, "a") == [("resolved", "a")]
