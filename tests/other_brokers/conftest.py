"""Real RabbitMQ and NATS brokers on loopback. They are slow, so `.ci/brokers` runs these tests."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from paho.mqtt import client as paho

from tests.brokers import RunningBroker, free_port, wait_for
from tests.sources.conftest import feed, start_feed  # noqa: F401

# The folder that holds rabbitmq-server, erl and epmd.
RABBITMQ = os.environ.get("RABBITMQ_BIN")
collect_ignore_glob = [] if RABBITMQ else ["test_*"]


class Program(RunningBroker):
    def run(self, command, ready, env=None):
        """Start it, and wait until its log holds the text `ready`."""
        log = self.folder / "log"
        with log.open("w") as output:
            self.process = subprocess.Popen(command, stdout=output, stderr=output, env=env)

        wait_for(lambda: ready in log.read_text() or self.process.poll() is not None, timeout=180)
        assert self.process.poll() is None, log.read_text()


@pytest.fixture(scope="session")
def nats(tmp_path_factory):
    broker = Program(folder := tmp_path_factory.mktemp("nats"))
    broker.protocol = paho.MQTTv311
    (folder / "nats.conf").write_text(
        f'server_name: test\nlisten: "127.0.0.1:{free_port()}"\n'
        f'jetstream {{ store_dir: "{folder}" }}\n'
        f'mqtt {{ listen: "127.0.0.1:{broker.port}", ack_wait: "2s" }}\n'
    )
    program = shutil.which("nats-server", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    broker.run([program, "-c", folder / "nats.conf"], "Listening for MQTT clients")
    yield broker
    broker.stop()


@pytest.fixture(scope="session")
def rabbitmq(tmp_path_factory):
    """Its users are `test`, who may do anything, and `reader`, who may not publish."""
    broker = Program(folder := tmp_path_factory.mktemp("rabbitmq"))
    broker.username = broker.password = "test"
    broker.url = broker.url.replace("//", "//test:test@")
    writable = {"test": ".*", "reader": "^mqtt-subscription-"}
    definitions = {
        "vhosts": [{"name": "/"}],
        "users": [{"name": user, "password": user, "tags": []} for user in writable],
        "permissions": [
            {"user": user, "vhost": "/", "configure": ".*", "read": ".*", "write": pattern}
            for user, pattern in writable.items()
        ],
    }
    (folder / "definitions.json").write_text(json.dumps(definitions))
    (folder / "plugins").write_text("[rabbitmq_mqtt].")
    (folder / "rabbitmq.conf").write_text(
        f"listeners.tcp = none\nmqtt.listeners.tcp.1 = 127.0.0.1:{broker.port}\n"
        "distribution.listener.interface = 127.0.0.1\n"
        f"definitions.import_backend = local_filesystem\n"
        f"definitions.local.path = {folder}/definitions.json\n"
    )
    env = os.environ | {
        "PATH": f"{RABBITMQ}{os.pathsep}{os.environ['PATH']}",
        "HOME": str(folder),
        "ERL_EPMD_ADDRESS": "127.0.0.1",
        "ERL_EPMD_PORT": str(free_port()),
        "RABBITMQ_NODENAME": "test@localhost",
        "RABBITMQ_DIST_PORT": str(free_port()),
        "RABBITMQ_CONFIG_FILE": str(folder / "rabbitmq.conf"),
        "RABBITMQ_ENABLED_PLUGINS_FILE": str(folder / "plugins"),
        "RABBITMQ_MNESIA_BASE": str(folder / "data"),
        "RABBITMQ_LOG_BASE": str(folder),
        "RABBITMQ_LOGS": "-",
    }
    # Erlang would otherwise start its port mapper itself, and leave it running.
    with subprocess.Popen([Path(RABBITMQ, "epmd")], env=env) as mapper:
        try:
            broker.run([Path(RABBITMQ, "rabbitmq-server")], "Server startup complete", env)
            yield broker
            broker.stop()
        finally:
            mapper.terminate()


@pytest.fixture(params=["rabbitmq", "nats"])
def broker(request):
    return request.getfixturevalue(request.param)
