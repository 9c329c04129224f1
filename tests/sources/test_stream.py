"""Getting in to real brokers, and what is subscribed and published there."""

import json
import shutil
import subprocess

import pytest
from paho.mqtt import subscribe
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from streammetrics_adapters.errors import InputError
from tests.brokers import free_port, wait_for

PAIR = {"y": 1, "s": 0.9}
VERSIONS = ["5", "3.1.1"]


@pytest.fixture(scope="module")
def pem(tmp_path_factory):
    """A folder with a CA, and the certificates that it signed for a server and a client."""
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    folder = tmp_path_factory.mktemp("pem")
    signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE"
    for name, more in {
        "ca": "-addext keyUsage=keyCertSign",
        "server": f"{signed} -addext subjectAltName=IP:127.0.0.1",
        "client": signed,
    }.items():
        command = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 "
            f"-subj /CN={name} -keyout {name}.key -out {name}.pem {more}"
        )
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


def second_listener(start_mosquitto, *config, pem=None):
    port = free_port()
    if pem:
        config += (
            f"cafile {pem}/ca.pem",
            f"certfile {pem}/server.pem",
            f"keyfile {pem}/server.key",
        )
    return start_mosquitto(f"listener {port} 127.0.0.1", *config), port


def retained(broker, topic):
    return subscribe.simple(topic, hostname="127.0.0.1", port=broker.port).payload


@pytest.mark.parametrize("scheme", ["mqtts", "ws", "wss"])
def test_transports(start_mosquitto, pem, live, scheme):
    config = ["protocol websockets"] if scheme != "mqtts" else []
    broker, port = second_listener(start_mosquitto, *config, pem=pem if scheme != "ws" else None)
    trust = {"ca_file": str(pem / "ca.pem")} if scheme != "ws" else {}
    live.start(f"{scheme}://127.0.0.1:{port}", **trust)
    broker.publish("p/a", [PAIR] * 1500 + [PAIR | {"pad": "x" * 10_000}])
    assert live.after(1501).total.n == 1501


def test_a_certificate_is_verified_by_default(start_mosquitto, pem, live):
    _, port = second_listener(start_mosquitto, pem=pem)
    with pytest.raises(InputError, match=r"not trusted.*--ca-file"):
        live.start(f"mqtts://127.0.0.1:{port}")
    with pytest.raises(InputError, match=r"not trusted.*mismatch"):
        live.start(f"mqtts://localhost:{port}", ca_file=str(pem / "ca.pem"))


def test_client_certificates(start_mosquitto, pem, live):
    broker, port = second_listener(start_mosquitto, "require_certificate true", pem=pem)
    url, trust = f"mqtts://127.0.0.1:{port}", str(pem / "ca.pem")
    with pytest.raises(InputError, match="wants a client certificate"):
        live.start(url, ca_file=trust)
    live.start(url, ca_file=trust, cert_file=f"{pem}/client.pem", key_file=f"{pem}/client.key")
    broker.publish("p/a", [PAIR])
    assert live.after(1).total.n == 1


@pytest.mark.parametrize("version", VERSIONS)
def test_passwords(locked_mosquitto, live, tmp_path, monkeypatch, version):
    url = locked_mosquitto.url
    with pytest.raises(InputError, match="refused a client with no user name"):
        live.start(url, mqtt_version=version)
    monkeypatch.setenv("STREAMMETRICS_MQTT_USERNAME", "ml")
    monkeypatch.setenv("STREAMMETRICS_MQTT_PASSWORD", "wrong")
    with pytest.raises(InputError, match="refused user 'ml'"):
        live.start(url, mqtt_version=version)
    (file := tmp_path / "password").write_bytes(b"open-sesame\r\n")
    monitor = live.start(url, password_file=str(file), mqtt_version=version)
    assert monitor.connection.state == "live"


def test_a_refused_subscription_ends_the_monitor(relay, live):
    relay.to_client = lambda data: data[:-1] + b"\x87" if data[0] == 0x90 else data
    with pytest.raises(InputError, match=r"refused the subscription to 'p/#' \(not authorized\)"):
        live.start(relay.url)


@pytest.mark.parametrize("politely", [True, False])
def test_a_broker_without_mqtt_5_gets_3_1_1(mosquitto, relay, live, politely):
    def refuse_version_5(data):
        if b"MQTT\x05" not in data:
            return data
        if politely:
            relay.answer(b"\x20\x02\x00\x01")
        relay.cut()
        return b""

    relay.to_broker = refuse_version_5
    assert live.start(relay.url).connection.detail == "MQTT 3.1.1"
    mosquitto.publish("p/a", [PAIR])
    assert live.after(1).total.n == 1


def test_an_absent_broker_is_waited_for(mosquitto, live, caplog):
    mosquitto.stop()
    monitor = live.start(mosquitto.url, ready=False)
    wait_for(lambda: monitor.connection.detail == "connection refused")
    mosquitto.start()
    wait_for(lambda: monitor.connection.state == "live")
    assert caplog.text.count("connection refused") == 1


@pytest.mark.parametrize("version", VERSIONS)
def test_retained_messages_count_once(mosquitto, live, version):
    mosquitto.publish("p/before", [PAIR], retain=True)
    live.start(mosquitto.url, mqtt_version=version)
    mosquitto.publish("p/during", [PAIR, PAIR], retain=True)
    live.after(3)
    live.stop()
    mosquitto.publish("p/between", [PAIR], retain=True)
    live.start(mosquitto.url, mqtt_version=version)
    assert live.settled(mosquitto).total.n == 4
    live.stop()
    mosquitto.stop()
    mosquitto.start()
    live.start(mosquitto.url, mqtt_version=version, client_id="with no session")
    assert live.settled(mosquitto).total.n == 4


def test_overlapping_subscriptions_count_once(mosquitto, live):
    live.start(mosquitto.url, topic=["p/+", "+/a", "p/a"])
    for topic in ("p/a", "p/b", "q/a", "q/unasked"):
        mosquitto.publish(topic, [PAIR])
    view = live.settled(mosquitto)
    assert (view.total.n, view.messages.received) == (3, 4)


def test_a_corrected_topic_replaces_the_mistyped_one(mosquitto, live):
    live.start(mosquitto.url, topic="+/a")
    live.start(mosquitto.url, topic="p/#")
    mosquitto.publish("p/a", [PAIR])
    assert live.settled(mosquitto).total.n == 1


def test_no_message_stops_the_stream(mosquitto, live):
    properties = Properties(PacketTypes.PUBLISH)
    properties.UserProperty = [("trace", "x" * 20_000), ("trace", "\ufeff")]
    live.start(mosquitto.url)
    mosquitto.publish("p/a", [PAIR], properties=properties)
    mosquitto.publish("p/a", [b" " * (20 << 20), b"[" * 100_000, b"", b"\xff\xfe", PAIR])
    view = live.after(6)
    assert view.total.n == 2
    assert {reason.reason.removeprefix("the message ") for reason in view.rejections} == {
        "is over 1 MiB",
        "is nested over 64 levels deep",
        "is empty",
        "is not UTF-8 text",
    }
    assert live.start(mosquitto.url).view().messages == view.messages


def test_results_and_status_are_published_and_not_read_back(mosquitto, relay, live):
    live.start(relay.url, topic="#", publish="results")
    mosquitto.publish("p/a", [PAIR] * 3)
    wait_for(lambda: json.loads(retained(mosquitto, "results/default"))["total"]["n"] == 3)
    with mosquitto.listening("results/default/status") as statuses:
        relay.cut()  # the broker then announces the monitor's end for it
        wait_for(lambda: statuses[-2:] == [b"offline", b"online"])
    assert live.settled(mosquitto).messages.received == 4
    live.stop()
    assert retained(mosquitto, "results/default/status") == b"offline"
    assert json.loads(retained(mosquitto, "results/default"))["messages"]["received"] == 4


def test_an_alert_outlasts_a_cut_connection(mosquitto, relay, live):
    lost = []
    live.start(relay.url, alert="accuracy < 0.9")
    relay.to_broker = lambda data: lost.append(data) or b"" if b"/alerts" in data else data
    mosquitto.publish("p/a", [{"y": 0, "s": 0.9}] * 200)
    wait_for(lambda: lost)
    with mosquitto.listening("streammetrics/default/alerts") as alerts:
        relay.cut()
        assert json.loads(wait_for(lambda: alerts)[0])["state"] == "firing"
