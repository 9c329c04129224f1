"""Real monitors that get their messages from a test instead of a broker."""

import contextlib
import json
import tempfile
import time
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np

from streammetrics_adapters.monitor.figures import Received
from streammetrics_adapters.monitor.keeper import Keeper
from streammetrics_adapters.monitor.monitor import Monitor
from streammetrics_adapters.monitor.settings import Settings
from streammetrics_adapters.mqtt.session import Batch
from streammetrics_adapters.options import build

MARKUP = '</script><b id="bold">$x$</b> [red]"\\\x1b[2J'
"""Text that HTML, plotly, rich, Prometheus and a terminal would each read as their own."""
SHOWN = MARKUP.replace("\x1b", "\\x1b")


class Fed(Monitor):
    def __init__(self, **options):
        self.folder = tempfile.TemporaryDirectory()
        given = {"topic": "models", "task": "binary", "true": "y", "pred": "p", **options}
        settings = build(Settings, given | {"state": self.folder.name})
        self.keeper = Keeper(settings, lambda *_: None)
        super().__init__(settings, self.keeper, "mqtt://localhost:1883")
        self.report("live")

    def send(self, records, topic="models"):
        payloads = [r if isinstance(r, bytes) else json.dumps(r).encode() for r in records]
        n = len(payloads)
        self.keeper.apply(Received(time.time(), Batch(bytes(n), [0] * n, [topic] * n, payloads)))
        self.keeper.do_chores(expire=True)
        return self

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.keeper.close()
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
