"""Real brokers and monitors on loopback. The variable MOSQUITTO names another build to use."""

import getpass
import hashlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from base64 import b64encode
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection

import pytest
from paho.mqtt import client as paho

COMMAND = [sys.executable, "-c", "from streammetrics_adapters.cli import main; main()"]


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


class RunningBroker:
    """A broker's process on a free port, and clients for it."""

    protocol = paho.MQTTv5
    username = password = None

    def __init__(self, folder):
        self.folder, self.port, self.process = folder, free_port(), None
        self.url = f"mqtt://127.0.0.1:{self.port}"

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def publish(self, topic, payloads, *, retain=False, properties=None, qos=1):
        """Publish, and wait until the broker has all. What is not bytes goes as JSON."""
        client = paho.Client(paho.CallbackAPIVersion.VERSION2, protocol=self.protocol)
        client.username_pw_set(self.username, self.password)
        client.connect("127.0.0.1", self.port)
        while not client.is_connected():
            assert client.loop() == paho.MQTT_ERR_SUCCESS
        client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        sent = []
        for payload in payloads:
            body = payload if isinstance(payload, bytes) else json.dumps(payload)
            sent.append(client.publish(topic, body, qos, retain, properties))
            while len(sent) >= 20 and not sent[-20].is_published():
                assert client.loop() == paho.MQTT_ERR_SUCCESS
        while sent and not sent[-1].is_published():
            assert client.loop() == paho.MQTT_ERR_SUCCESS
        client.disconnect()

    @contextmanager
    def listening(self, topic):
        """A list that gathers the payloads on `topic` during the block."""
        payloads, granted = [], []
        client = paho.Client(paho.CallbackAPIVersion.VERSION2)
        client.username_pw_set(self.username, self.password)
        client.on_message = lambda _, __, message: payloads.append(message.payload)
        client.on_subscribe = lambda *answer: granted.append(answer)
        client.connect("127.0.0.1", self.port)
        client.subscribe(topic, 1)
        client.loop_start()
        try:
            wait_for(lambda: granted)
            yield payloads
        finally:
            client.disconnect()
            client.loop_stop()
            granted.clear()  # it holds the client, whose sockets close only when it goes


class Mosquitto(RunningBroker):
    """A broker that keeps its sessions across `stop` and `start`, and queues without limit."""

    def __init__(self, folder, *config):
        super().__init__(folder)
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
        if "Websockets support not available" in log.read_text():
            pytest.skip("this Mosquitto was built without WebSockets")
        assert self.process.poll() is None, log.read_text()
        return self

    def reload(self):
        self.process.send_signal(signal.SIGHUP)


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


@pytest.fixture
def locked_mosquitto(start_mosquitto, tmp_path_factory):
    """A broker that admits only the user ml, with the password open-sesame."""
    salt = b"twelve bytes"
    digest = hashlib.sha512(b"open-sesame" + salt).digest()
    file = tmp_path_factory.mktemp("passwords") / "passwords"
    file.write_bytes(b"ml:$6$%b$%b\n" % (b64encode(salt), b64encode(digest)))
    return start_mosquitto("allow_anonymous false", f"password_file {file}")


class Watch:
    """`streammetrics watch` in a process of its own. `start` again after `kill` or `stop`."""

    def __init__(self, folder, *arguments, env=None):
        self.port, self.env, self.process = free_port(), env or {}, None
        self.errors, self.output = folder / f"{self.port}.log", folder / f"{self.port}.jsonl"
        self.arguments = [*map(str, arguments), "--http", f"127.0.0.1:{self.port}"]

    def start(self, *, ready=True):
        with self.errors.open("a") as errors, self.output.open("a") as output:
            self.process = subprocess.Popen(
                [*COMMAND, "watch", *self.arguments],
                stdout=output,
                stderr=errors,
                env=os.environ | self.env,
            )
        if ready:
            wait_for(lambda: self.get("/ready"))
        return self

    def get(self, path):
        """The answer's body, or None if there is none or it is a refusal."""
        assert self.process.poll() is None, self.errors.read_text()
        with closing(HTTPConnection("127.0.0.1", self.port)) as connection, suppress(OSError):
            connection.request("GET", path)
            answer = connection.getresponse()
            return answer.read() if answer.status == 200 else None

    def post(self, path, body, token, name="default"):
        with closing(HTTPConnection("127.0.0.1", self.port)) as connection:
            headers = {"Authorization": f"Bearer {token}"}
            connection.request("POST", f"/api/v1/monitors/{name}/{path}", body, headers)
            return json.loads(connection.getresponse().read())

    def summary(self, name="default"):
        return json.loads(wait_for(lambda: self.get(f"/api/v1/monitors/{name}")))

    def after(self, received, name="default"):
        """The summary once so many messages have been received."""
        wait_for(lambda: self.summary(name)["messages"]["received"] >= received)
        return self.summary(name)

    def stop(self):
        self.process.terminate()
        return self.process.wait(30)

    def kill(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def watch(tmp_path):
    """Make a `Watch` with the given arguments, whose state is in the test's own folder."""
    made = []

    def make(*arguments, env=None):
        env = {"XDG_STATE_HOME": str(tmp_path), **(env or {})}
        made.append(Watch(tmp_path, *arguments, env=env))
        return made[-1]

    yield make
    for each in made:
        if each.process:
            each.kill()
