"""What release 0.1.0 saved opens with its values, and goes on working."""

import base64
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


def test_old_scores_keep_their_threshold():
    old = sm.from_bytes(
        base64.b64decode(
            "iVNNUwEAvkflTpORkqZCaW5hcnmDqXRocmVzaG9sZMs/4AAAAAAAAKtwcmVkaWN0aW9uc6VzY29yZahwb3Np"
            "dGl2ZcDAkpcDyz/wAAAAAAAAywAAAAAAAAAAyz/wAAAAAAAAyz/wAAAAAAAAy0AAAAAAAAAAyz/wAAAAAAAA"
            "lgPLQAAAAAAAAADLP/AAAAAAAADEGAAAAAAAAADAMzMzMzMz07////////8PQMQD////xDAAAAAAAADwPwAA"
            "AAAAAAAAAAAAAAAA8D8AAAAAAAAAAAAAAAAAAAAAAAAAAAAA8D8="
        )
    )
    assert (old.settings["threshold"], old["recall"].get(), old["roc_auc"].get()) == (0.5, 0.5, 1)


def test_old_weeks_still_begin_on_thursday():
    old = sm.from_bytes(
        base64.b64decode(
            "iVNNUwEAo6QlgpOSkqhUdW1ibGluZ4OmcGVyaW9ky0EidQAAAAAApGtlZXDNA+iobWF4X3NrZXfLQHLAAAAA"
            "AACSo01BRYDAlMtB2VT8QAAAAMIAkZLNCvqYAcs/8AAAAAAAAMs/8AAAAAAAAMsAAAAAAAAAAMs/8AAAAAAA"
            "AMs/8AAAAAAAAMsAAAAAAAAAAMsAAAAAAAAAAA=="
        )
    )
    assert [(week.start, week.metric.get()) for week in old.windows()] == [(1699488000, 1)]


def test_a_key_that_old_bytes_lack_is_of_the_new_samples_only():
    old = sm.from_bytes((FOLDER / "metrics/06.bin").read_bytes())
    assert math.isnan(old["median_error"].get())
    new = sm.Regression()
    new.update(1, 4)
    assert (old.merge(new)["median_error"].get(), old.n) == (3, 401)


@pytest.mark.parametrize("name", ["metrics/12.bin", "metrics/13.bin"])
def test_old_predictions_do_not_pass_for_bare_labels(name):
    assert sm.from_bytes((FOLDER / name).read_bytes()).snapshot().n_without_probabilities == 0
