"""Real Mosquitto brokers on loopback. The variable MOSQUITTO names a program to use instead."""

import getpass
import json
import os
import shutil
import socket
import subprocess
import time

import pytest
from paho.mqtt import client as paho


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, timeout=30):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout} s"
        time.sleep(0.01)
    return value


def find_mosquitto():
    search = os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin", "/usr/local/sbin"])
    return shutil.which(os.environ.get("MOSQUITTO", "mosquitto"), path=search)


class Mosquitto:
    """A broker that keeps its sessions across `stop` and `start`, and queues without limit."""

    def __init__(self, folder, *config):
        self.folder = folder
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.process = None
        lines = [
            f"user {getpass.getuser()}",
            "persistence true",
            f"persistence_location {folder}/",
            f"listener {self.port} 127.0.0.1",
            *config,
        ]
        defaults = {"allow_anonymous": "true", "max_queued_messages": "0"}
        given = {line.split()[0] for line in config}
        lines += [f"{name} {value}" for name, value in defaults.items() if name not in given]
        (folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")

    def start(self):
        log = self.folder / "mosquitto.log"
        with log.open("w") as output:
            command = [find_mosquitto(), "-c", self.folder / "mosquitto.conf"]
            self.process = subprocess.Popen(command, stdout=output, stderr=output)
        wait_for(lambda: " running" in log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, log.read_text()
        return self

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def publish(self, topic, payloads, *, retain=False, properties=None):
        """Publish at QoS 1 and wait until the broker has all. What is not bytes goes as JSON."""
        client = paho.Client(paho.CallbackAPIVersion.VERSION2, protocol=paho.MQTTv5)
        client.connect("127.0.0.1", self.port)
        client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        sent = []
        for payload in payloads:
            body = payload if isinstance(payload, bytes) else json.dumps(payload)
            sent.append(client.publish(topic, body, 1, retain, properties))
            while len(sent) >= 20 and not sent[-20].is_published():
                assert client.loop() == paho.MQTT_ERR_SUCCESS
        while sent and not sent[-1].is_published():
            assert client.loop() == paho.MQTT_ERR_SUCCESS
        client.disconnect()


@pytest.fixture
def start_mosquitto(tmp_path_factory):
    """Start a broker with the given lines added to its configuration."""
    if not find_mosquitto():
        pytest.skip("Mosquitto is not installed")
    started = []

    def start(*config):
        started.append(Mosquitto(tmp_path_factory.mktemp("mosquitto"), *config))
        return started[-1].start()

    yield start
    for broker in started:
        broker.stop()


@pytest.fixture
def mosquitto(start_mosquitto):
    return start_mosquitto()
