"""A user's script gets real types from both checkers."""

import subprocess
import sys
from pathlib import Path

import pytest

import streammetrics as sm

SCRIPT = """
from typing import Any, assert_type

import streammetrics as sm

Interval = tuple[float, float]

assert_type(sm.MAE().get(), float)
assert_type(sm.MAE().interval(), Interval)
assert_type(sm.ROCAUC().copy().get(), float)
assert_type(sm.ConfusionMatrix().get(), sm.Confusion)
assert_type(sm.Binary().get(), dict[str, float])
assert_type(sm.Binary().interval(), dict[str, Interval])
assert_type(sm.Binary()["f1"].get(), float)
assert_type(sm.Rolling(sm.F1(), size=9).get(), float)
assert_type(sm.Sliding(sm.Regression(), "1h").get(), dict[str, float])
assert_type(sm.GroupBy(sm.Fading(sm.MAE(), 9)).get(), dict[Any, float])
assert_type(sm.PerOutput(sm.MAE()).get(), dict[str | int, float])


def worse(metric: sm.Metric[float], limit: float) -> bool:
    metric.update(1.0, 2.0)
    return metric.get() > limit


worse(sm.Rolling(sm.MAE(), size=9), 1.0)
worse(sm.Binary(), 1.0)  # the one mistake
"""
CHECKERS = {
    "mypy": ["mypy", "--strict", "--follow-imports=silent", "--cache-dir=cache"],
    "pyright": ["pyright", "--level", "error", "--pythonpath", sys.executable],
}


@pytest.mark.compiled
@pytest.mark.parametrize("checker", CHECKERS)
def test_a_checker_finds_only_the_mistake(checker, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "streammetrics").symlink_to(Path(sm.__file__).parent)
    command = [sys.executable, "-m", *CHECKERS[checker], "script.py"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    errors = [line for line in result.stdout.splitlines() if " error: " in line]
    assert len(errors) == 1, result.stdout + result.stderr
    assert f"script.py:{len(SCRIPT.splitlines())}:" in errors[0]
