"""What release 0.1.0 saved opens with its values, and goes on working."""

import json
import math
from pathlib import Path

import pytest

import streammetrics as sm

FOLDER = Path(__file__).parent.parent / "stored" / "0.1.0"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())["metrics"]
each_file = pytest.mark.parametrize("name", EXPECTED, ids=[e["is"] for e in EXPECTED.values()])


def assert_holds(got, expected):
    """Later releases may add keys."""
    if isinstance(expected, dict):
        by_name = {str(key): value for key, value in got.items()}
        for key, value in expected.items():
            assert_holds(by_name[key], value)
    else:
        value = math.nan if expected is None else expected
        assert got == pytest.approx(value, rel=1e-6, abs=1e-6, nan_ok=True)


@each_file
def test_an_old_metric_opens_with_its_values_and_is_saved_again(name):
    old = sm.from_bytes((FOLDER / name).read_bytes())
    for metric in (old, sm.from_bytes(old.to_bytes())):
        assert metric.n == EXPECTED[name]["n"]
        assert_holds(metric.get(), EXPECTED[name]["value"])
        metric.interval()


@each_file
def test_an_old_metric_merges_into_a_new_one(name):
    old = sm.from_bytes((FOLDER / name).read_bytes())
    old = old.snapshot() if isinstance(old, sm.Rolling) else old
    call = repr(old).rpartition(":")[0]
    assert_holds(eval(call, vars(sm).copy()).merge(old).get(), EXPECTED[name]["value"])
