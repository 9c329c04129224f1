import time

import pytest

from streammetrics_adapters.cli import main
from streammetrics_adapters.records import database
from tests.monitor.fed import Fed


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    """The crashes in these tests are a process's, which the system's cache survives."""
    monkeypatch.setattr(database, "_SYNCHRONOUS", "OFF")


@pytest.fixture
def monitor(tmp_path):
    """Open the test's one state with the given options, after a crash of whoever had it."""
    opened = []

    def start(**options):
        while opened:
            opened.pop().close(save=False)
        opened.append(Fed(**{"state": str(tmp_path), "topic": "p/#", "pred": "s"} | options))
        return opened[0]

    yield start
    for each in opened:
        each.close(save=False)


class Clocks:
    """The wall clock and the steady one, which a test moves."""

    def __init__(self):
        # Always at the same time of day, so that periods fall the same way in every run.
        self.wall, self.steady = time.time() // 86_400 * 86_400 + 45_296.5, time.monotonic()

    def sleep(self, seconds):
        self.wall, self.steady = self.wall + seconds, self.steady + seconds


@pytest.fixture
def clocks(monkeypatch):
    clocks = Clocks()
    monkeypatch.setattr(time, "time", lambda: clocks.wall)
    monkeypatch.setattr(time, "monotonic", lambda: clocks.steady)
    return clocks


@pytest.fixture
def command(tmp_path, capsys):
    """Run a command on the test's state, and give its status, its output and its messages."""

    def run(*arguments, state=True):
        with pytest.raises(SystemExit) as end:
            main([*map(str, arguments), *(["--state", str(tmp_path)] if state else [])])
        return end.value.code, *capsys.readouterr()

    return run
