import numpy as np
import pytest
from scipy.stats import ks_2samp

from streammetrics_adapters.errors import InputError
from tests.alerts.harness import DAY, HOUR, START, Harness


def cycle(rng, times, shift=0.0):
    """An input that follows the time of day, by twice its noise."""
    return 2 * np.sin(2 * np.pi * times / DAY) + rng.normal(shift, 1, len(times))


def run(rig, hours, *, per_hour=300, shift=0.0, group=None, live=True):
    """Feed the coming hours at once, and then check."""
    times = np.sort(rig.now + rig.rng.random(int(hours * per_hour)) * hours * HOUR)
    heat = cycle(rig.rng, times, shift)
    rig.predict(1 / (1 + np.exp(-heat)), group, time=times, live=live, heat=heat)
    return rig.jump(hours * HOUR)


def test_by_default_a_daily_cycle_is_no_drift_and_a_shift_within_its_range_is():
    rig = Harness("drift > 0.15", "drift(heat) > 0.15", feature="heat", window="1h")
    assert [run(rig, 3) for _ in range(7)] == [[]] * 7
    assert (rig.view.drift, rig.view.state) == (None, "ok")
    assert "whole day" in rig.view.reference.text
    run(rig, 6)
    for _ in range(10):
        assert run(rig, 5) == []
        assert rig.view.features["heat"].drift < 0.15
    rig.restart()
    assert run(rig, 2, shift=1) == [("firing", None)] * 2


def test_a_reference_that_is_still_growing_does_not_absorb_the_drift_that_is_firing():
    rig = Harness("drift(heat) > 0.2", feature="heat", window="3h")
    run(rig, 30)
    told = [event for _ in range(25) for event in run(rig, 3, shift=1.5)]
    assert told == [("firing", None)]
    assert rig.view.features["heat"].drift > 0.35


def test_the_first_thousand_predictions_serve_for_the_first_hour():
    rig = Harness("drift > 0.2")
    rig.predict(np.concatenate([rig.rng.random(1000) / 2, 0.5 + rig.rng.random(500) / 2]))
    assert (rig.jump(1), rig.view.drift) == ([("firing", None)], pytest.approx(1))
    rig.predict(rig.rng.random(500) / 2, time=rig.now + 2 * HOUR)
    assert rig.jump(2 * HOUR) == [("resolved", None)]
    assert (rig.wait(), rig.view.drift) == ([], None)


def test_drift_missing_values_and_the_share_of_positives_match_their_definitions():
    rules = "missing(speed) > 5%", "positive_share > 60%", "drift(tool) > 0.1", "drift(speed) > 0.9"
    rig = Harness(*rules, feature="speed,tool", reference=4000)
    old, new = rig.rng.normal(size=4000), rig.rng.normal(0.3, 1.5, size=2000)
    rig.predict(np.full(4000, 0.1), speed=old, tool=["a", "b"] * 2000)
    assert rig.jump(100) == []
    tools = ["a"] * 1000 + ["b"] * 400 + ["new"] * 1100
    rig.predict([0.9] * 2000 + [0.1] * 500, speed=[*new.tolist(), *[None] * 500], tool=tools)
    assert len(rig.jump(1)) == 3
    speed, tool = rig.view.features.values()
    assert speed.drift == pytest.approx(ks_2samp(old, new).statistic, abs=0.01)
    assert (speed.missing, tool.missing, rig.view.positive_share) == (0.2, 0, 0.8)
    assert tool.drift == pytest.approx(0.44)
    assert rig.view.alerts[0].text == "missing(speed) is 0.2000, above 0.05"


def test_noise_among_many_categories_is_no_alert():
    rig = Harness("drift > 0.1", task="multiclass", reference=2000, window="1000")
    rig.predict(rig.rng.integers(500, size=3000).tolist())
    assert (rig.jump(1), rig.view.state) == ([], "suspect")
    rig.predict(rig.rng.integers(100, size=1000).tolist())
    assert rig.jump(1) == [("firing", None)]


def test_each_group_is_compared_with_its_own_start_even_one_that_comes_late():
    rig = Harness("drift(x) > 0.2 per group", feature="x", by="site", reference="30s")

    def feed(**means):
        told = []
        for _ in range(3):
            for site, mean in means.items():
                rig.predict(np.zeros(300), site, x=rig.rng.normal(mean, 1, 300))
            told += rig.jump(25)
        return told

    assert feed(a=0, b=3) + feed(a=0, b=3, late=-3) == []
    rig.restart()
    assert feed(a=0, b=3, late=-2) == [("firing", "late")]


def test_a_feature_that_is_added_later_gets_a_reference_of_its_own():
    rig = Harness(reference=500)
    rig.predict(np.zeros(1000))
    rig.jump(100)
    rig.restart("drift(x) > 0.2", feature="x")
    for mean, told in [(0, []), (0, []), (2, [("firing", None)])]:
        rig.predict(np.zeros(500), x=rig.rng.normal(mean, 1, 500))
        assert rig.jump(1) + rig.jump(100) == told


@pytest.mark.parametrize(("dropped", "drift"), [(False, 1), (True, 0)])
def test_a_reference_outlasts_its_records_unless_they_are_dropped(dropped, drift):
    rig = Harness(reference=500)
    for score in (0.1, 0.9):
        rig.jump(100)
        rig.predict(np.full(1000, score))
        rig.jump(1)
    rig.records.keep(lambda records: records["pred"] > 0.5)
    rig.restart()
    if dropped:
        rig.wait()
        rig.supervisor.records_changed()
        rig.restart()
    rig.jump(1)
    assert rig.view.drift == drift


def test_imported_weeks_give_a_reference_and_a_trail_and_no_alert():
    rig = Harness("drift(heat) > 0.2", feature="heat", window="1h")
    rig.predict([0.5], time=0.0, live=False, heat=[99.0])
    assert run(rig, 9 * 24, live=False) + run(rig, 24, shift=1.5, live=False) == []
    assert rig.view.alerts[0].text.endswith("in imported records")
    drifts = {
        (p.time - START) / DAY: p.features["heat"].drift for p in rig.view.trail if p.features
    }
    assert max(value for day, value in drifts.items() if 7.2 < day < 9) < 0.15
    assert min(value for day, value in drifts.items() if day > 9.2) > 0.4
    assert run(rig, 2, shift=1.5) == [("firing", None)]


@pytest.mark.parametrize("reference", ["1h", 5000])
def test_older_logs_that_are_imported_later_become_the_reference(reference):
    rig = Harness(reference=reference, window="1h")
    rig.predict(np.full(6000, 0.9))
    rig.jump(1)
    rig.predict(np.full(5000, 0.1), time=np.linspace(-3000, 0, 5000) + START - DAY, live=False)
    rig.jump(1)
    assert (rig.view.reference.n, rig.view.drift) == (5000, 1)


def test_a_range_of_dates_includes_its_last_day():
    rig = Harness(reference="2023-11-10..2023-11-11", window="1h")
    for day, score in [(5, 0.1), (4, 0.3), (3, 0.5), (2, 0.7), (0, 0.3)]:
        rig.predict(np.full(100, score), time=START - day * DAY)
    rig.jump(1)
    assert (rig.view.reference.n, rig.view.drift) == (200, 0.5)


def test_a_file_may_hold_only_some_of_the_fields(tmp_path):
    path = tmp_path / "training set.csv"
    path.write_text("speed;other\n" + "".join(f"{i},5;x\n" for i in range(1000)))
    options = {"reference": str(path), "feature": "speed", "time": "at", "decimal": ","}
    rig = Harness("drift(speed) > 0.2", **options)
    rig.predict(np.zeros(1000), speed=np.arange(1000) + 400.5)
    assert rig.jump(1) == [("firing", None)]
    assert rig.view.features["speed"].drift == pytest.approx(0.4, abs=0.01)
    with pytest.raises(InputError, match="has no values for 'p'"):
        Harness("drift > 0.2", **options)
    path.write_text("p\n0.5\nhigh\n")
    with pytest.raises(InputError, match=r"line 3: 'p' .*'high'"):
        Harness(reference=str(path))


def test_a_file_may_have_a_field_for_each_quantile(tmp_path):
    path = tmp_path / "forecasts.csv"
    path.write_text("p90,p10,p50\n" + "".join(f"{i + 50},{i - 50},{i}\n" for i in range(1000)))
    rig = Harness(task="quantiles", pred="p10,p50,p90", reference=str(path))
    rig.predict([{"0.1": 0.0, "0.5": i + 400.0, "0.9": 2000.0} for i in range(1000)])
    rig.jump(1)
    assert rig.view.drift == pytest.approx(0.4, abs=0.01)


def test_a_window_that_drains_shows_no_drift_and_leaves_a_gap():
    rig = Harness(reference=3000)
    rig.predict((np.arange(3000) + 0.5) / 3000)
    for second in range(140):
        if second < 70:
            rig.predict(rig.rng.random(30))
        rig.wait()
    # The noise of 500 predictions is under 0.08, and that of the last 30 about 0.15.
    assert 0 < max(point.drift or 0 for point in rig.view.trail) < 0.08
    assert rig.view.trail[-1].is_blank


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference": "no such.csv"}, "is no file; give a file, a period"),
        ({"reference": "2024-03-07..2024-03-01"}, "must end after"),
        ({"reference": "2024-13-45"}, "is no file"),
        ({"alert": "drift(sped) > 0.2", "feature": "speed"}, "did you mean 'speed'"),
        ({"alert": "missing > 5%"}, "name the --feature"),
        ({"alert": "missing(speed) > 5", "feature": "speed"}, "never above 1"),
        ({"alert": "positive_share > 0.5", "task": "regression"}, "no metric 'positive_share'"),
    ],
)
def test_a_bad_option_is_refused_at_the_start(options, message):
    with pytest.raises(InputError, match=message):
        Harness(*filter(None, [options.get("alert")]), **options)
