"""Wrong clocks, on devices and on the monitor's own machine."""

import pytest

from tests.monitor.streams import DAY, HIT, HOUR, JOINED, MISS, everywhere, labels, predictions


@pytest.mark.parametrize("time", ["2999-01-01", "1970-01-02", 12345])
def test_a_device_with_an_impossible_time_counts_and_is_named(monitor, time):
    fed = monitor(time="t", by="g").send([HIT | {"t": time, "g": "press-7"}], "p/a")
    view = fed.view()
    assert (everywhere(fed, "accuracy"), view.messages.wrong_clock) == ([(1, 1)] * 3, 1)
    assert "press-7" in view.notices[0].text
    assert view.time - 5 <= fed.extent()[0] <= view.time


def test_a_device_that_lags_behind_the_window_is_named(monitor, clocks):
    view = (
        monitor(time="t", by="g")
        .send([HIT | {"t": clocks.wall - 3 * HOUR, "g": "slow"}], "p/a")
        .view()
    )
    assert (view.total.n, view.window.n, view.messages.wrong_clock) == (1, 0, 1)
    assert "slow" in view.notices[0].text


def test_the_zero_time_is_no_time(monitor):
    fed = monitor(time="t").send([HIT | {"t": "0001-01-01T00:00:00Z"}], "p/a")
    assert (everywhere(fed, "accuracy"), fed.view().notices) == ([(1, 1)] * 3, ())


@pytest.mark.parametrize("leap", [DAY, 365 * DAY])
@pytest.mark.parametrize("seconds", [3, 60])
def test_a_clock_that_is_ahead_for_a_while_does_no_lasting_harm(monitor, clocks, leap, seconds):
    fed = monitor(**JOINED).send(predictions(range(100)), "p/a").send(labels(range(50)), "l")
    clocks.wall += leap
    for _ in range(seconds):
        clocks.sleep(1)
        fed.settle()
    clocks.wall -= leap
    clocks.sleep(1)
    fed.settle()
    assert (fed.view().messages.pending, fed.view().messages.expired) == (50, 0)
    fed.send(labels(range(50, 100)), "l")
    assert (
        everywhere(fed, "accuracy") == everywhere(monitor(**JOINED), "accuracy") == [(100, 1)] * 3
    )


def test_a_start_under_a_clock_that_is_a_year_ahead_deletes_nothing(monitor, clocks):
    options = {"default_label": "0", "wait": "1d"} | JOINED
    monitor(**options).send(predictions(range(10)), "p/a").checkpoint()
    clocks.wall += 365 * DAY
    monitor(**options).send([], "p/a").checkpoint()
    clocks.wall -= 365 * DAY
    view = monitor(**options).view()
    assert (view.storage.records, view.messages.pending, view.total.n) == (10, 10, 0)


@pytest.mark.parametrize("checkpoint", [False, True])
def test_a_crash_and_a_clock_set_back_keep_the_window(monitor, clocks, checkpoint):
    fed = monitor(window="5m").send([HIT] * 3, "p/a")
    if checkpoint:
        fed.checkpoint()
    clocks.wall -= 600
    fed = monitor(window="5m").send([MISS], "p/a")
    assert everywhere(fed, "accuracy") == [(4, 0.75)] * 3
    clocks.sleep(1300)
    fed.settle()
    assert (fed.view().window.n, fed.view().time) == (0, pytest.approx(clocks.wall))
