"""Real monitors that get their messages from a test instead of a broker."""

import contextlib
import json
import tempfile
import time
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np

from streammetrics_adapters.monitor.core import Core
from streammetrics_adapters.monitor.settings import Settings
from streammetrics_adapters.options import build
from streammetrics_adapters.sources.mqtt import MqttOptions
from streammetrics_adapters.sources.mqtt.routing import Router
from streammetrics_adapters.sources.source import MessageBatch

MARKUP = '</script><b id="bold">$x$</b> [red]"\\\x1b[2J'
"""Text that HTML, plotly, rich, Prometheus and a terminal would each read as their own."""
SHOWN = MARKUP.replace("\x1b", "\\x1b")


class Fed(Core):
    """It has no thread: all that is due is done after each `send`."""

    def __init__(self, **options):
        self.folder = None if "state" in options else tempfile.TemporaryDirectory()
        given = {"topic": "models", "task": "binary", "true": "y", "pred": "p", **options}
        given.setdefault("state", self.folder and self.folder.name)
        super().__init__(build(Settings, given))
        self.report("live", "mqtt://localhost:1883")

    def send(self, records, topic="models", settle=True):
        payloads = [r if isinstance(r, bytes) else json.dumps(r).encode() for r in records]
        router = Router(
            MqttOptions(self.name, None, self.settings.topic, self.settings.label_topic)
        )
        kind = router.route(topic.encode())[1]
        self.receipt = self.submit(MessageBatch([topic] * len(payloads), payloads, {topic: kind}))
        if settle:
            self.settle()
        return self

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.close()
        if self.folder:
            self.folder.cleanup()


def scored(n, site="north", *, noise=1.0, seed=0):
    """Records of a binary model from the last ten minutes. More noise makes it worse."""
    random = np.random.default_rng(seed)
    y = random.integers(0, 2, n)
    p = 1 / (1 + np.exp(-random.normal(4 * y - 2, noise)))
    t = time.time() - random.uniform(0, 600, n)
    columns = zip(y.tolist(), p.round(3).tolist(), t.tolist(), strict=True)
    return [{"y": y, "p": p, "t": t, "site": site} for y, p, t in columns]


def column(records, field):
    return [record[field] for record in records]


def ask(url, path="/", method="GET", **headers):
    """The answer of the server at `url`, with its body in `text`."""
    with contextlib.closing(HTTPConnection(urlsplit(url).netloc, timeout=30)) as connection:
        connection.request(method, path, headers=headers)
        answer = connection.getresponse()
        answer.text = answer.read().decode()
        return answer
