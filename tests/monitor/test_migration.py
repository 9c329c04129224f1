"""Folders that release 0.1.0 wrote."""

import json
import sqlite3
import tarfile
from pathlib import Path

import pytest

from streammetrics_adapters.errors import InputError
from streammetrics_adapters.records import database

STORED = Path(__file__).parent.parent / "stored" / "0.1.0"
EXPECTED = json.loads((STORED / "expected.json").read_text())["monitors"]


@pytest.fixture(params=EXPECTED)
def old(request, tmp_path):
    with tarfile.open(STORED / request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    expected = EXPECTED[request.param]
    words = expected["options"]
    flags = dict(zip((word[2:].replace("-", "_") for word in words[::2]), words[1::2], strict=True))
    return expected | {
        "options": flags | {"alert": "f1 < 0.99 overall"},
        "killed": "killed" in request.param,
    }


def check(fed, old):
    def part(values, wanted):
        return {key: values[key] for key in wanted}

    status = fed.status()
    assert part(status["total"], old["total"]) == pytest.approx(old["total"])
    assert status["messages"] == old["messages"]
    assert [(alert.rule, alert.state) for alert in status["alerts"]] == [
        ("f1 < 0.99 overall", "firing")
    ]
    whole = fed.send(old["missing labels"], "labels").view().total.get()
    assert part(whole, old["total"]) == pytest.approx(old["total with those"])
    assert sum(period.values["n"] for period in fed.history()) == 400
    assert sum(fed.group(site, total=True).n for site in ("north", "south")) == 400
    assert not any(period.outdated for period in fed.history())


def test_it_opens_whole_and_still_knows_its_ids(monitor, old):
    check(fed := monitor(**old["options"]), old)
    fed.send([{"id": 0, "score": 0.5, "site": "north", "at": 1.79e9}], "scores")
    view = fed.send([{"id": 0, "label": 1}], "labels").view()
    assert (view.total.n, view.messages.duplicate, view.messages.pending) == (400, 2, 0)
    assert fed.saved("client id").startswith(b"streammetrics")


@pytest.mark.parametrize("commits", range(3))
def test_a_crash_during_the_migration_loses_nothing(monitor, old, monkeypatch, commits):
    commit, left = database.commit, iter(range(commits))

    def failing(db):
        if next(left, None) is None:
            raise sqlite3.OperationalError("the power went")
        commit(db)

    with monkeypatch.context() as patch:
        patch.setattr(database, "commit", failing)
        with pytest.raises(InputError, match="the power went"):
            monitor(**old["options"])
    check(monitor(**old["options"]), old)


def test_with_a_new_threshold_the_old_history_stays_and_is_marked(monitor, old):
    fed = monitor(**old["options"], threshold=0.3).send(old["missing labels"], "labels")
    assert fed.view().total.n == sum(period.values["n"] for period in fed.history()) == 400
    assert fed.history()[0].outdated


def test_a_command_migrates_a_folder_only_if_nothing_is_left_to_replay(command, old):
    status, printed, said = command("history")
    assert ("start its monitor once" in said, status) == (
        (True, 2) if old["killed"] else (False, 0)
    )
    assert ("north" in printed) != old["killed"]
