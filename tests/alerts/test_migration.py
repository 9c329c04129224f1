import shutil
import sqlite3
from contextlib import closing

import msgspec
import numpy as np
import pytest

from streammetrics_adapters.errors import InputError
from tests.alerts.harness import Harness
from tests.pages import ROOT

RULE = "f1 < 0.99 overall"


@pytest.fixture(params=["stopped", "killed"])
def stored(request, tmp_path):
    """The alerts and the snapshot of a monitor of release 0.1.0."""
    archive = ROOT / f"tests/stored/0.1.0/monitor-{request.param}.tar.xz"
    shutil.unpack_archive(archive, tmp_path, filter="data")
    found = []
    for file, query in [
        ("journal", "SELECT data FROM kept WHERE name = 'alerts'"),
        ("state", "SELECT data FROM snapshot WHERE name = 'alerting'"),
    ]:
        with closing(sqlite3.connect(tmp_path / f"default/{file}.sqlite")) as db:
            found.append(b"".join(data for (data,) in db.execute(query)) or None)
    return found


def test_a_firing_alert_of_the_first_release_is_not_repeated_and_can_end(stored):
    rig = Harness(by="site")
    rig.stored["alerts"], snapshot = stored
    rig.start([RULE], snapshot)
    assert rig.wait() == []
    rig.restart()
    assert (rig.view.state, rig.published) == ("firing", [])
    assert [event.text for event in rig.supervisor.log()][-1].startswith("f1 is 0.8")
    rig.pairs([0, 1] * 500, [0.1, 0.9] * 500)
    assert rig.wait() == [("resolved", None)]


@pytest.mark.parametrize("stored", ["stopped"], indirect=True)
def test_the_first_releases_unfinished_reference_is_carried_on(stored):
    rig = Harness(by="site", reference=1000)
    rig.start(["drift > 0.2"], stored[1])
    rig.predict(np.full(900, 0.999))
    rig.jump(1)
    assert (rig.view.reference.n, rig.view.drift) == (1000, pytest.approx(0.4, abs=0.03))


def test_damage_is_reported_and_a_newer_format_is_refused(caplog):
    rig = Harness(RULE)
    rig.stored["alerts"] = b"\xc1"
    rig.start([RULE], rig.supervisor.dump()[:-5])
    assert rig.wait() == []
    assert "'alerts' is damaged" in caplog.text
    with pytest.raises(InputError, match="version 3"):
        rig.start([RULE], msgspec.msgpack.encode({"version": 3}))
