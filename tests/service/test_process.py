from streammetrics_adapters.monitor.settings import Settings
from streammetrics_adapters.service import process
from streammetrics_adapters.service.config import Config
from streammetrics_adapters.sources.source import Kind, MessageBatch
from tests.brokers import wait_for


class Toy:
    dialling = False

    def __init__(self, inlet):
        self._inlet = inlet

    def run(self, stop):
        self._inlet.submit(MessageBatch(["toy"], [b'{"y": 1, "s": 0.9}'], {"toy": Kind.PREDICTION}))
        stop.wait()


def test_a_new_source_is_one_class_and_one_entry(tmp_path, monkeypatch):
    monkeypatch.setattr(process, "SOURCES", [*process.SOURCES, lambda settings: Toy])
    settings = Settings(task="binary", true="y", pred=["s"], state=str(tmp_path))
    with process.running(Config([settings], "127.0.0.1:0")) as service:
        wait_for(lambda: service.monitors[0].view().total.n == 1)
