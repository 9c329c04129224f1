import json

from paho.mqtt import client as paho

from streammetrics_adapters.monitor.settings import Settings
from streammetrics_adapters.options import build
from streammetrics_adapters.service.config import Config
from streammetrics_adapters.service.process import running
from tests.brokers import wait_for


def test_an_alert_is_published_once_and_ends_after_a_restart(mosquitto, tmp_path):
    table = {"broker": mosquitto.url, "state": str(tmp_path), "topic": "#", "window": 100}
    table |= {"task": "binary", "true": "y", "pred": "p", "alert": "accuracy < 0.9"}
    config, told, subscribed = Config([build(Settings, table)], "127.0.0.1:0"), [], []
    listener = paho.Client(paho.CallbackAPIVersion.VERSION2)
    listener.on_message = lambda _, __, message: told.append(json.loads(message.payload)["state"])
    listener.on_subscribe = lambda *_: subscribed.append(True)
    listener.connect("127.0.0.1", mosquitto.port)
    listener.subscribe("streammetrics/default/alerts", 1)
    wait_for(lambda: listener.loop(0.01) or subscribed)

    for score, before, last in [(0.1, "ok", "firing"), (0.9, "firing", "resolved")]:
        with running(config) as service:
            [monitor] = service.monitors
            wait_for(lambda monitor=monitor: monitor.connection.state == "live")
            assert monitor.view().alerting.state == before
            mosquitto.publish("ml", [{"y": 1, "p": score}] * 100)
            wait_for(lambda last=last: listener.loop(0.01) or last in told)
            assert monitor.view().messages.rejected == 0
    listener.disconnect()
    assert told == ["firing", "resolved"]
