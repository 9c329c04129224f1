"""An inlet that keeps everything in memory, and an MQTT source that feeds it from a thread."""

import threading

from streammetrics_adapters.mqtt.broker import Broker
from streammetrics_adapters.sources.mqtt import MqttOptions, MqttSource
from streammetrics_adapters.sources.source import Receipt
from tests.brokers import wait_for


class MemoryInlet:
    def __init__(self):
        self.messages, self.kinds, self.alerts, self.notices, self.faults = [], {}, {}, {}, set()
        self.stored, self.values = [], {}
        self.redelivered = self.uncertain = 0
        self.state = self.detail = self.backlog = None
        self.outbox = self

    @property
    def payloads(self):
        return [payload for _, payload in self.messages]

    def submit(self, batch):
        self.stored = [*([] if batch.supersedes else self.stored), batch.checkpoint]
        self.redelivered += batch.redelivered
        self.uncertain += batch.uncertain
        self.kinds |= batch.kinds
        self.messages += zip(batch.topics, batch.payloads, strict=True)
        return Receipt(len(batch.topics), [])

    def checkpoints(self):
        return self.stored

    def save(self, name, data):
        self.values[name] = data

    def saved(self, name):
        return self.values.get(name)

    def report(self, state, address, detail="", backlog=False):
        self.detail, self.backlog, self.state = detail, backlog, state

    def notice(self, kind, text, fault=False):
        self.faults = self.faults - {kind} | ({kind} if fault and text else set())
        self.notices = {k: v for k, v in (self.notices | {kind: text}).items() if v}

    def said(self, words):
        return any(words in text for text in self.notices.values())

    def status(self):
        count = len(self.messages)
        return {"state": "live", "messages": {"received": count}, "window": {"n": count}}

    def waiting(self):
        return list(self.alerts.copy().items())

    def done(self, ids):
        for id in ids:
            self.alerts.pop(id, None)


class Feed:
    """Runs one source at a time on the one inlet."""

    def __init__(self):
        self.inlet, self._thread, self._error = MemoryInlet(), None, None

    def start(self, url, topics=("p/#",), **options):
        """Raises what the source raises, if that is before it is live."""
        self.stop()
        self._stop, self.options = (
            threading.Event(),
            MqttOptions("m", Broker(url), topics, **options),
        )
        self.source = MqttSource(self.options, self.inlet)
        self._thread = threading.Thread(target=self._run)
        self._thread.start()
        wait_for(lambda: self.inlet.state == "live" or not self._thread.is_alive())
        if self.inlet.state != "live":
            self.stop()
        return self.inlet

    def _run(self):
        try:
            self.source.run(self._stop)
        except Exception as error:
            self._error = error

    def after(self, count):
        wait_for(lambda: len(self.inlet.messages) >= count)
        return self.inlet

    def settled(self, broker, topic="p/end"):
        """The payloads, once all that the broker holds has come."""
        end = b"end %d" % len(self.inlet.messages)
        broker.publish(topic, [end])
        wait_for(lambda: end in self.inlet.payloads)
        return [payload for payload in self.inlet.payloads if not payload.startswith(b"end")]

    def stop(self):
        if self._thread:
            self._stop.set()
            self._thread.join()
        error, self._thread, self._error = self._error, None, None
        if error:
            raise error
