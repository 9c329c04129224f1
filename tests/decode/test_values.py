"""Spellings of labels, numbers, times and ids."""

from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streammetrics_adapters.decode import BadValue, BinaryValues, Labels, read_number, read_time
from streammetrics_adapters.decode.arrow import read_column
from streammetrics_adapters.decode.labels import read_id
from streammetrics_adapters.decode.refusals import Ambiguous, Empty

NOON = datetime(2024, 3, 14, 12, tzinfo=UTC).timestamp()


@pytest.mark.parametrize("spelling", [1, "1", 1.0, "1.0", "1,0", True, " TRUE", "+1", np.int8(1)])
def test_spellings_of_one(spelling):
    assert (Labels(binary=True)[spelling], Labels(binary=False)[spelling]) == (1, "1")


def test_words_are_booleans_only_beside_a_boolean_positive():
    assert [Labels(binary=True)[word] for word in ("Yes", "ON", "t", "no", "F")] == [1, 1, 1, 0, 0]
    assert [Labels(True, "f")[word] for word in ("F", "no", "0")] == ["f", "no", "0"]
    assert [Labels(binary=False)[word] for word in ("Y", "yes", "1")] == ["y", "yes", "1"]


def test_case_spaces_and_composed_accents_make_no_other_label():
    labels = Labels(binary=False)
    assert labels["Cafe\u0301\u00a0"] == labels["CAF\u00c9"] != labels["cafe"]


@pytest.mark.parametrize(
    ("text", "number"),
    [
        (" 1e-3 ", 0.001),
        ("0,25", 0.25),
        ("1.234,5", 1234.5),
        ("1,234,567", 1234567),
        ("1 234,5", 1234.5),
        ("1'234.5", 1234.5),
        ("−2", -2),
        ("\uff11\uff0e\uff15", 1.5),
        ("1.5\0", 1.5),
        ("12.5 %", 0.125),
    ],
)
def test_numbers(text, number):
    assert read_number(text) == number


@pytest.mark.parametrize(
    ("value", "error"),
    [("1,234", Ambiguous), ("N/A", Empty), (None, Empty)]
    + [(value, BadValue) for value in ("1_0", "1,2,3", "-", "5 kg", "0x10", [1], 10**400)],
)
def test_what_is_no_number(value, error):
    with pytest.raises(BadValue) as caught:
        read_number(value)
    assert caught.type is error


@pytest.mark.parametrize(
    "time",
    [
        *(NOON * unit for unit in (1, 1e3, 1e6, 1e9)),
        f"{NOON:.0f}",
        20240314120000,
        "2024-03-14T12:00:00Z",
        "2024-03-14T13:00:00.0000000+01:00",
        "2024-03-14 12:00:00 UTC",
        "20240314T120000Z",
        "2024/3/14 12:00",
        "14.03.2024, 12:00",
        "3/14/24 12:00 PM",
        "Thu, 14 Mar 2024 07:00:00 -0500",
        "Thu Mar 14 2024 13:00:00 GMT+0100",
        "March 14, 2024 12:00",
        datetime(2024, 3, 14, 12),
        np.datetime64("2024-03-14T12", "ns"),
    ],
    ids=str,
)
def test_times(time):
    assert read_time(time) == NOON


def test_the_zone_is_for_times_that_name_none():
    berlin = ZoneInfo("Europe/Berlin")
    for time in ("2024-03-14 13:00", "2024-03-14 12:00Z", NOON):
        assert read_time(time, zone=berlin) == NOON


@pytest.mark.parametrize(
    "time", ["03/04/2024", "12:00", "2024-02-30", "2024-03-14 12:00 EST", "soon", True, 1e30]
)
def test_what_is_no_one_time(time):
    with pytest.raises(BadValue):
        read_time(time)


def test_ids():
    assert read_id(17) == read_id(" 17") == read_id(17.0) != read_id("017")
    assert read_id("2024-03-14T12:00:00Z") == read_id(datetime(2024, 3, 14, 12))
    assert read_id(date(2024, 3, 14)) == read_id("2024-03-14")
    assert read_id(2**60) != read_id(2**60 + 1)


TEXTS = [
    *("1", "0.5", " 2", "1.0", "1,5", "1.500", "1e3", "1_0", "", "NA", "a b", "true", "None"),
    *("1710417600", "1710417600000", "20240314", "2024-03-14", "2024-03-14T12:00", "a:b"),
    *("2024-03-14 12:00:00+01:00", "14/03/2024"),
]
NUMBERS = [0, 1, 0.5, -3, 20240314, NOON, NOON * 1e3, NOON * 1e9]


@pytest.mark.parametrize("role", ["true", "pred", "time", "key", "id"])
@given(
    raw=st.lists(st.sampled_from(TEXTS), min_size=1, max_size=3)
    | st.lists(st.sampled_from(NUMBERS), min_size=1, max_size=3),
    decimal=st.sampled_from([None, ".", ","]),
    time_format=st.sampled_from([None, "seconds", "day-first"]),
)
def test_whole_columns_read_as_their_values_do(role, raw, decimal, time_format):
    values = BinaryValues(decimal=decimal, time_format=time_format)

    def alone(value):
        try:
            return values.reader(role)(value)
        except BadValue:
            return None

    expected = list(map(alone, raw))
    items, failed = values.column(role, raw)
    assert [None if i in failed else item for i, item in enumerate(items)] == expected
    column = read_column(values, role, pa.array(raw))
    bad = {*column.failed, *np.flatnonzero(column.empty)}
    assert [None if i in bad else item for i, item in enumerate(column.values.tolist())] == expected
