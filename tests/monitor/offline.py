"""A monitor with its real store, fed by hand instead of by a broker."""

import json
import time

from streammetrics_adapters.monitor.figures import Received
from streammetrics_adapters.monitor.keeper import Keeper
from streammetrics_adapters.monitor.monitor import Monitor
from streammetrics_adapters.monitor.settings import Settings
from streammetrics_adapters.mqtt.session import Batch
from streammetrics_adapters.options import build

BINARY = {"topic": "p/#", "task": "binary", "true": "y", "pred": "s"}
JOINED = {"id": "id", "label_topic": "l"}


class Offline(Monitor):
    def __init__(self, folder, **options):
        settings = build(Settings, BINARY | {"state": str(folder)} | options)
        self.keeper = Keeper(settings, lambda topic, payload: None)
        super().__init__(settings, self.keeper, "mqtt://broker")

    def take(self, entry):
        self.keeper.record(entry)
        self.keeper.apply(entry)

    def send(self, topic, payloads, now=None):
        bodies = [p if isinstance(p, bytes) else json.dumps(p).encode() for p in payloads]
        count = len(bodies)
        batch = Batch(bytes(count), [0] * count, [topic] * count, bodies)
        self.take(Received(now or time.time(), batch))
        return self.view()

    def crash(self):
        """End with no last snapshot."""
        self.keeper.close()
