from contextlib import ExitStack

import pytest

from streammetrics_adapters.monitor.settings import Settings
from streammetrics_adapters.options import build
from streammetrics_adapters.service.config import Config
from streammetrics_adapters.service.process import running
from tests.brokers import wait_for
from tests.sources.memory import Feed
from tests.sources.relay import Relay

BINARY = {"topic": "p/#", "task": "binary", "true": "y", "pred": "s"}


class Live:
    """Runs one monitor at a time in this process, on the test's one state."""

    def __init__(self, folder):
        self.folder, self.stack = folder, ExitStack()

    def start(self, broker, *, ready=True, **options):
        """Raises what the monitor raises, if that is before it is live."""
        self.stop()
        settings = build(Settings, BINARY | {"broker": broker, "state": str(self.folder)} | options)
        service = self.stack.enter_context(running(Config([settings], "127.0.0.1:0")))
        (self.monitor,) = service.monitors
        if ready:
            wait_for(lambda: self.monitor.connection.state == "live" or service.stop.is_set())
            if service.stop.is_set():
                self.stop()
        return self.monitor

    def after(self, received):
        """The view once so many messages have been received."""
        wait_for(lambda: self.monitor.view().messages.received >= received)
        return self.monitor.view()

    def settled(self, broker):
        """The view once all that the broker holds has come, and then a message to reject."""
        rejected = self.monitor.view().messages.rejected
        broker.publish("p/end", [b"the end"])
        wait_for(lambda: self.monitor.view().messages.rejected > rejected)
        return self.monitor.view()

    def stop(self):
        self.stack.close()


@pytest.fixture
def live(tmp_path):
    runner = Live(tmp_path)
    yield runner
    runner.stop()


@pytest.fixture
def relay(mosquitto):
    with Relay(mosquitto.port) as started:
        yield started


@pytest.fixture
def start_feed():
    """Make a `Feed`. Ask for this after the broker, so that it stops first."""
    made = []
    yield lambda: made.append(Feed()) or made[-1]
    for each in made:
        each.stop()


@pytest.fixture
def feed(start_feed):
    return start_feed()
