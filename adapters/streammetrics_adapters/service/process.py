"""Running monitors side by side, each in a thread, with one HTTP server for all."""

import logging
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from ..errors import InputError
from ..monitor.monitor import Monitor
from ..monitor.stream import Stream
from ..mqtt.broker import read_secret
from ..server.access import TOKEN
from ..server.app import serve
from .config import DEFAULT_HTTP, Config

log = logging.getLogger("streammetrics")


@dataclass(frozen=True)
class Service:
    monitors: Sequence[Monitor]
    url: str
    stop: threading.Event
    """Set it to stop the monitors. One that cannot go on sets it too."""


@contextmanager
def running(config: Config) -> Iterator[Service]:
    """Run the monitors during the block. What stopped one early is raised at its end."""
    stop = threading.Event()
    failures: list[BaseException] = []

    def run(stream: Stream) -> None:
        try:
            stream.run()
        except BaseException as error:
            failures.append(error)
            stop.set()

    with ExitStack() as serving:
        with ExitStack() as unless_started:
            streams = []
            for settings in config.monitors:
                streams.append(Stream(settings, stop))
                unless_started.callback(streams[-1].keeper.close)
            monitors = [stream.monitor for stream in streams]
            url = _serve(serving, monitors, config)
            unless_started.pop_all()
        threads = {s: threading.Thread(target=run, args=[s], daemon=True) for s in streams}
        for thread in threads.values():
            thread.start()
        try:
            yield Service(monitors, url, stop)
        finally:
            stop.set()
            for stream, thread in threads.items():
                thread.join(0.2)
                while thread.is_alive() and not stream.dialling:
                    thread.join(0.05)
    if failures:
        raise failures[0]


def _serve(stack: ExitStack, monitors: Sequence[Monitor], config: Config) -> str:
    token = read_secret(config.token_file) if config.token_file else os.getenv(TOKEN)
    try:
        return stack.enter_context(serve(monitors, config.http or DEFAULT_HTTP, token))
    except InputError:
        if config.http:
            raise
    log.warning("%s is taken, so the page is on another port; choose one with --http", DEFAULT_HTTP)
    return stack.enter_context(serve(monitors, "127.0.0.1:0", token))
