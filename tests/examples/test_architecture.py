"""The source and the task that architecture.md shows work once they are registered."""

import pytest

from streammetrics_adapters import tasks
from streammetrics_adapters.monitor import Monitor
from streammetrics_adapters.service import process
from tests.brokers import wait_for
from tests.pages import ROOT, blocks


def test_a_new_source_feeds_a_new_task(tmp_path, monkeypatch):
    page = {"__name__": __name__}
    for code in blocks(ROOT / "docs/architecture.md", "python")[1:]:
        exec(code, page)
    monkeypatch.setitem(tasks.TASKS, "regression", page["RegressionTask"])
    monkeypatch.setattr(process, "SOURCES", [*process.SOURCES, page["folder_source"]])
    inbox = tmp_path / "default" / "inbox"
    inbox.mkdir(parents=True)
    (inbox / "first.json").write_text('[{"y": 3, "p": 5}, {"y": 1, "p": 2}]')

    with Monitor(task="regression", true="y", pred="p", state=tmp_path) as monitor:
        wait_for(lambda: monitor.status()["total"]["n"] == 2)
        assert monitor.status()["total"]["mae"] == pytest.approx(1.5)
