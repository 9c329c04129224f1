"""The three jobs in examples/, each done with the commands in its docstring."""

import csv
import json
import os
import re
import shlex
import subprocess
import sys
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from tests.brokers import COMMAND, free_port, wait_for
from tests.pages import ROOT

PROGRAMS = {"python": [sys.executable], "streammetrics": COMMAND}


class Job:
    """Runs an example's commands in order, in a folder of its own and on free ports."""

    def __init__(self, name, folder, broker_port=None):
        self.folder, self.port, self.server = folder, free_port(), None
        self.env = os.environ | {"XDG_STATE_HOME": str(folder / "state")}
        (folder / "examples").mkdir()
        for path in (ROOT / "examples").glob(f"{name}.*"):
            text = path.read_text(encoding="utf-8").replace("localhost", "127.0.0.1")
            text = re.sub(r"\b1883\b", str(broker_port), text).replace(" 8000\n", f" {self.port}\n")
            (folder / "examples" / path.name).write_text(text, encoding="utf-8")
        source = (folder / "examples" / f"{name}.py").read_text(encoding="utf-8")
        lines = re.findall(r"^    ((?:python|streammetrics) .*)", source.replace("\\\n", ""), re.M)
        self.commands = [PROGRAMS[word] + rest for word, *rest in map(shlex.split, lines)]

    def start(self):
        """Run the next command as the server, and wait until it is ready."""
        self.stop()
        command = self.commands.pop(0)
        watch = "watch" in command
        command += ["--http", f"127.0.0.1:{self.port}"] if watch else []
        self.server = subprocess.Popen(
            command, cwd=self.folder, env=self.env, stdout=subprocess.DEVNULL
        )
        self.prefix = "" if watch else "/quality"
        wait_for(self._is_ready, timeout=120)

    def run(self):
        subprocess.run(self.commands.pop(0), cwd=self.folder, env=self.env, check=True)

    def stop(self):
        if self.server:
            self.server.terminate()
            self.server.wait(60)

    def request(self, path, body=None):
        request = Request(f"http://127.0.0.1:{self.port}{path}", body and json.dumps(body).encode())
        with build_opener(ProxyHandler({})).open(request) as answer:
            return answer.read()

    def status(self):
        [monitor] = json.loads(self.request(f"{self.prefix}/api/v1/monitors"))
        return monitor

    def firing(self):
        return {(a["rule"], a["group"]) for a in self.status()["alerts"] if a["state"] == "firing"}

    def verdict(self):
        return next((each["verdict"] for each in self.status()["comparisons"]), None)

    def _is_ready(self):
        assert self.server.poll() is None
        try:
            return self.request(f"{self.prefix}/ready") is not None
        except OSError:
            return False


@pytest.fixture
def job(request, tmp_path):
    name = request.node.name.removeprefix("test_")
    broker = None if name == "fraud" else request.getfixturevalue("mosquitto").port
    job = Job(name, tmp_path, broker)
    yield job
    job.stop()
    assert job.commands == []


def test_factory(job):
    job.start()
    for _ in ("write the logs", "import the parts", "import the inspections"):
        job.run()
    status = wait_for(lambda: (status := job.status())["corrected"] and status)
    assert status["window"]["recall"] > 0.9
    assert status["corrected"]["recall"] == pytest.approx(0.7, abs=0.1)
    assert job.firing() == set()

    job.start()
    job.run()
    alerts = {("recall < 0.6 per group", "C / v2"), ("drift(lamp) > 0.1 overall", None)}
    wait_for(lambda: job.status()["labels"]["predictions"] == 98_000 and job.firing() == alerts)

    job.run()
    with (job.folder / "mistakes.csv").open(encoding="utf-8-sig") as file:
        missed = [row for row in csv.DictReader(file) if row["verdict"] == "defect"]
    assert sum(float(row["lamp"]) < 800 for row in missed) > 0.8 * len(missed) > 10


def test_fraud(job):
    job.start()
    job.run()
    wait_for(lambda: job.verdict() == "better" and job.status()["window"]["n"] > 59_000)
    wait_for(lambda: [rule for rule, _ in job.firing()] == ["verdict(cost) = better"])
    assert job.status()["window"]["recall"] == pytest.approx(0.7, abs=0.05)

    assert json.loads(job.request("/score", {"id": "new", "card": 9, "device": 0}))["risk"] > 0.9
    wait_for(lambda: job.status()["labels"]["predictions"] == 90_001)


def test_forecast(job):
    job.start()
    job.run()
    wait_for(lambda: job.status()["window"]["n"] == 200 * 24 * 7 and job.verdict() == "worse")
    assert job.status()["window"]["coverage"] == pytest.approx(0.8, abs=0.01)
    assert wait_for(job.firing) == {("coverage < 0.5 per group", "m117")}
