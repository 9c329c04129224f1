from datetime import UTC, datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np
import pytest

import streammetrics as sm
from streammetrics.windows.calendar import Periods

# Among them are offsets of 30 and 45 minutes, a change of half an hour, and changes at midnight.
ZONES = ["UTC", "Europe/London", "Asia/Kathmandu", "Australia/Lord_Howe", "America/Havana"]
NAMES = {
    "1d": lambda local: local.date(),
    "1w": lambda local: local.isocalendar()[:2],
    "1mo": lambda local: (local.year, local.month),
    "3mo": lambda local: (local.year, (local.month - 1) // 3),
    "6h": lambda local: (local.date(), local.hour // 6),
}


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize("period", NAMES)
def test_a_period_ends_where_the_zones_calendar_says(period, zone):
    periods, times = Periods(period, zone), np.arange(1_704_000_600, 1_736_000_000, 3600.0)
    names = [NAMES[period](datetime.fromtimestamp(t, ZoneInfo(zone))) for t in times]
    numbers = periods.numbers(times)
    assert np.diff(numbers).tolist() == [a != b for a, b in pairwise(names)]
    for number in np.unique(numbers):
        start = periods.start(number)
        assert (periods.number(start - 0.001), periods.number(start)) == (number - 1, number)
        assert NAMES[period](periods.local(start - 1)) != NAMES[period](periods.local(start))


@pytest.mark.parametrize("period", [1, "7m", "1h", "90m", "1d", "2w", "1mo"])
def test_every_time_lies_in_its_period(period):
    periods, rng = Periods(period, "Pacific/Apia"), np.random.default_rng(0)
    skipped_day = rng.uniform(1_325_100_000, 1_325_400_000, 100)
    times = np.concatenate([rng.uniform(-1e12, 1e12, 50), skipped_day])
    for t, number in zip(times, periods.numbers(times), strict=True):
        assert periods.start(number) <= t < periods.start(number + 1)
        assert periods.number(t) == number


def test_hours_follow_the_offset_and_a_repeated_hour_is_two_windows():
    hours = sm.Tumbling(sm.MAE(), "1h", timezone="America/St_Johns")
    night = datetime(2024, 11, 3, 2, 30, tzinfo=UTC).timestamp() + 60 * np.arange(240)
    hours.update_many(np.zeros(240), np.ones(240), t=night)
    shown = [(f"{row['start']:%H:%M}", row["n"]) for row in hours.table()]
    assert shown == [("00:00", 60), ("01:00", 60), ("01:00", 60), ("02:00", 60)]


def test_months_survive_saving_and_merge_only_within_one_zone():
    months = sm.Tumbling(sm.MAE(), "1mo", timezone=ZoneInfo("Europe/Berlin"))
    for hour in (21, 22):
        months.update(0, hour, t=datetime(2025, 3, 31, hour, tzinfo=UTC))
    rows = sm.from_bytes(months.to_bytes()).table()
    assert [(row["start"].month, row["value"]) for row in rows] == [(3, 21), (4, 22)]
    with pytest.raises(sm.MergeError, match="timezone"):
        months.merge(sm.Tumbling(sm.MAE(), "1mo"))
    with pytest.raises(ValueError, match="not the name of a time zone"):
        sm.Tumbling(sm.MAE(), "1d", timezone="Berlin")


@pytest.mark.parametrize("day", ["monday", "thursday", "sunday"])
def test_a_week_begins_on_the_chosen_day(day):
    weeks = sm.Tumbling(sm.MAE(), "1w", week_start=day)
    weeks.update(0, 1, t=1_750_000_000)
    assert f"{weeks.table()[0]['start']:%A %H}".lower() == f"{day} 00"
