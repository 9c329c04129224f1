import json
import signal

import pytest

from streammetrics_adapters.cli import main
from tests.brokers import wait_for

FLAGS = ["--topic", "p/+", "--task", "binary", "--true", "y", "--pred", "s"]


def test_two_monitors_share_a_label_topic_and_stop_cleanly(mosquitto, watch, tmp_path):
    (config := tmp_path / "monitors.toml").write_text(
        f'broker = "{mosquitto.url}"\ntask = "binary"\ntrue = "y"\npred = "s"\n'
        'id = "id"\nlabel-topic = "l"\n'
        '[monitors.champion]\ntopic = "p/champion"\n'
        '[monitors.challenger]\ntopic = "p/challenger"\n'
    )
    monitors = watch(config, "--window", 2).start()
    mosquitto.publish("p/champion", [{"id": i, "s": 0.9} for i in range(4)])
    mosquitto.publish("l", [{"id": i, "y": i > 0} for i in range(4)])
    mosquitto.publish("p/challenger", [{"id": i, "s": 0.1} for i in range(4)])
    expected = {"champion": 0.75, "challenger": 0.25}
    assert {name: monitors.after(8, name)["total"]["accuracy"] for name in expected} == expected

    wait_for(lambda: monitors.summary("champion")["window"]["n"] == 2)

    second = watch(config).start(ready=False)
    assert second.process.wait(30) == 2
    assert "another process is using the state" in second.errors.read_text()

    assert monitors.stop() == 0
    lines = map(json.loads, monitors.output.read_text().splitlines())
    assert {line["name"]: line["total"]["accuracy"] for line in lines} == expected
    assert (tmp_path / "streammetrics/champion/state.sqlite").exists()


def test_a_password_is_never_shown_or_stored(locked_mosquitto, watch, tmp_path):
    wrong = watch(locked_mosquitto.url.replace("//", "//ml:not-sesame@"), *FLAGS)
    assert wrong.start(ready=False).process.wait(30) == 2
    assert "refused user 'ml'" in wrong.errors.read_text()

    monitor = watch(locked_mosquitto.url.replace("//", "//ml:open-sesame@"), *FLAGS).start()
    shown = [monitor.get(path) for path in ("/page.json", "/metrics", "/api/v1/monitors")]
    monitor.kill()
    shown += [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(b"sesame" in data for data in shown)


def test_a_refused_monitor_does_not_end_the_others(mosquitto, locked_mosquitto, watch, tmp_path):
    (config := tmp_path / "monitors.toml").write_text(
        'task = "binary"\ntrue = "y"\npred = "s"\ntopic = "p"\n'
        f'[monitors.a]\nbroker = "{locked_mosquitto.url}"\n'
        f'[monitors.b]\nbroker = "{mosquitto.url}"\n'
    )
    monitors = watch(config).start(ready=False)
    wait_for(lambda: "a has stopped listening" in monitors.errors.read_text())
    wait_for(lambda: monitors.summary("b")["stream"]["connection"] == "live")
    mosquitto.publish("p", [{"y": 1, "s": 0.9}])
    assert monitors.after(1, "b")["total"]["n"] == 1
    refused = monitors.summary("a")
    assert (refused["state"], refused["stream"]["connection"]) == ("offline", "refused")
    assert "refused a client with no user name" in refused["stream"]["detail"]
    assert monitors.get("/ready") is None


def test_ctrl_c_while_waiting_for_the_broker(mosquitto, watch):
    mosquitto.process.send_signal(signal.SIGSTOP)  # it accepts connections, and never answers
    try:
        monitor = watch(mosquitto.url, *FLAGS).start(ready=False)
        wait_for(monitor.output.read_text)
        assert monitor.get("/ready") is None
        monitor.process.send_signal(signal.SIGINT)
        assert monitor.process.wait(30) == 0
    finally:
        mosquitto.process.send_signal(signal.SIGCONT)
    assert "Traceback" not in monitor.errors.read_text()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["{url}"], "missing --topic"),
        (["{url}", *FLAGS[:-2]], "--pred"),
        (["{url}/p", *FLAGS], "give the topic separately"),
        (["{url}", *FLAGS, "--window", "soon"], "not a length of time"),
        (["{url}", *FLAGS, "--ca-file", "ca.pem"], "write mqtts://"),
        (["{url}", *FLAGS, "--username", "a", "--password-file", "absent"], "No such file"),
        (["{url}", *FLAGS, "--http", "nowhere"], "is not HOST:PORT"),
        (["{url}", *FLAGS[2:]], "missing --topic"),
        (FLAGS, "has a topic and no broker"),
        (["-", *FLAGS], "does not read standard input"),
        (["absent.toml"], "absent.toml: No such file"),
        (["monitors.toml", "--name", "a"], "headings name its monitors"),
    ],
)
def test_a_mistake_is_one_line(mosquitto, arguments, words, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    with pytest.raises(SystemExit, match="2"):
        main(["watch", *(argument.format(url=mosquitto.url) for argument in arguments)])
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line
