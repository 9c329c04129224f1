import io

import pytest

from streammetrics_adapters.cli import main
from tests.brokers import wait_for


def remove(*arguments):
    with pytest.raises(SystemExit) as end:
        main(["remove", *map(str, arguments)])
    return end.value.code


def test_monitors_are_removed_whether_they_run_or_not(
    mosquitto, watch, tmp_path, capsys, monkeypatch
):
    (config := tmp_path / "monitors.toml").write_text(
        f'broker = "{mosquitto.url}"\ntask = "binary"\ntrue = "y"\npred = "s"\ntopic = "p"\n'
        'state = "."\npublish = "results"\n[monitors.a]\n[monitors.b]\nclient-id = "prescribed"\n'
    )
    monitors, state = watch(config).start(), ["--state", tmp_path]
    monkeypatch.setattr("sys.stdin", io.StringIO("\ny\n"))
    assert remove("a", *state) == 2
    assert f"at {mosquitto.url}, with the messages" in capsys.readouterr().out
    assert monitors.get("/ready") == b"a: live\nb: live\n"

    assert remove("a", *state) == 0
    assert not (tmp_path / "a").exists()
    mosquitto.publish("p", [{"y": 1, "s": 0.9}])
    assert monitors.after(1, "b")["total"]["n"] == 1
    wait_for(lambda: monitors.get("/ready") == b"b: live\n")

    assert monitors.stop() == 0
    mosquitto.stop()
    assert remove("b", *state, "--yes") == 2
    assert "--keep-session" in capsys.readouterr().err
    assert b"prescribed" in (mosquitto.folder / "mosquitto.db").read_bytes()

    mosquitto.start()
    assert remove("b", *state, "--yes") == 0
    mosquitto.stop()
    left = (mosquitto.folder / "mosquitto.db").read_bytes()
    assert not any(word in left for word in (b"streammetrics", b"prescribed", b"results"))
    assert not (tmp_path / "b").exists()


def test_only_a_monitors_folder_is_removed(tmp_path, capsys):
    (tmp_path / "photos").mkdir()
    for name in ("photos", ".."):
        assert remove(name, "--state", tmp_path, "--yes") == 2
    assert "there is no monitor 'photos'" in capsys.readouterr().err
    assert (tmp_path / "photos").exists()
