"""The examples that publish to a broker, each under the `watch` command in its docstring."""

import json
import os
import re
import shlex
import subprocess
import sys
from urllib.request import ProxyHandler, build_opener

import pytest

from tests.brokers import wait_for
from tests.pages import ROOT


@pytest.fixture
def play(mosquitto, tmp_path):
    """Run an example, and give a function that reads the monitors' API."""
    started = []

    def here(text):
        return text.replace("mqtt://localhost:1883", mosquitto.url)

    def play(name, monitors):
        script, log = ROOT / "examples" / f"{name}.py", tmp_path / "log"
        source = script.read_text(encoding="utf-8").replace("\\\n", "")
        (tmp_path / "examples").mkdir()
        for config in script.parent.glob(f"{name}.toml"):
            (tmp_path / "examples" / config.name).write_text(here(config.read_text()))
        arguments = shlex.split(here(re.search("streammetrics (watch .*)", source)[1]))
        program = [sys.executable, "-c", "from streammetrics_adapters.cli import main; main()"]
        with log.open("w") as errors:
            command = [*program, *arguments, "--http", "127.0.0.1:0"]
            quiet = {"stdout": subprocess.DEVNULL, "stderr": errors}
            env = os.environ | {"XDG_STATE_HOME": str(tmp_path)}
            started.append(subprocess.Popen(command, cwd=tmp_path, env=env, **quiet))
        wait_for(lambda: log.read_text().count("listening to") == monitors)
        subprocess.run([sys.executable, script, "127.0.0.1", str(mosquitto.port)], check=True)
        url = re.search(r"http://\S+", log.read_text())[0]

        def read(path):
            with build_opener(ProxyHandler({})).open(f"{url}api/v1/monitors/{path}") as answer:
                return json.load(answer)

        return read

    yield play
    for watch in started:
        watch.terminate()
        assert watch.wait(60) == 0


def firing(monitor):
    return [(a["rule"], a["group"]) for a in monitor["alerts"] if a["state"] == "firing"]


def test_fraud(play):
    read = play("fraud", monitors=2)
    for name in ("champion", "challenger"):
        wait_for(lambda name=name: read(name)["total"]["n"] == 9 * 500 and read(name)["estimate"])
        assert read(name)["messages"]["pending"] == 5 * 500
    assert wait_for(lambda: firing(read("champion"))) == [("recall < 0.6", None)]
    assert read("challenger")["total"]["recall"] > 0.7
    assert firing(read("challenger")) == []


def test_forecast(play):
    read = play("forecast", monitors=1)
    wait_for(lambda: read("load")["total"]["n"] == 200 * 48)
    assert read("load")["groups"] == 200
    assert wait_for(lambda: firing(read("load"))) == [("mae > 0.3", "m117")]
