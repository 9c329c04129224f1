"""Running monitors side by side, each with its sources, and one HTTP server for all."""

import logging
import re
import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

from ..errors import InputError, brief
from ..monitor.core import Core
from ..monitor.settings import Settings
from ..mqtt.broker import read_secret
from ..server.access import WRITE_TOKEN, Tokens
from ..server.app import serve
from ..sources.source import Inlet, MessageSource
from .config import DEFAULT_HTTP, Config
from .mqtt import mqtt_source

SOURCES: list[Callable[[Settings], Callable[[Inlet], MessageSource] | None]] = [mqtt_source]
"""The sources that fetch messages. HTTP requests and Python calls submit theirs unasked.

Each entry checks a monitor's settings before its folder is opened, and may raise `InputError`. It
gives None if they do not ask for that source, and else a function that makes it for an `Inlet`.
"""

_POLL_SECONDS = 0.1

log = logging.getLogger("streammetrics")


@dataclass(frozen=True)
class Service:
    monitors: Sequence[Core]
    url: str
    stop: threading.Event
    """Set it to stop the monitors. It is also set once none of them can go on."""


class Runner:
    """One monitor, and a thread for each of its sources."""

    def __init__(self, settings: Settings) -> None:
        openers = [opener for configure in SOURCES if (opener := configure(settings))]
        self.core = Core(settings)
        self.failure: Exception | None = None
        self._stop = threading.Event()
        try:
            self.sources = [opener(self.core) for opener in openers]
        except BaseException:
            self.core.close()
            raise
        self._threads = [
            threading.Thread(target=self._run, args=[source], name="source", daemon=True)
            for source in self.sources
        ]

    def start(self, page_url: str) -> None:
        if self.core.supervisor:
            self.core.supervisor.page_url = page_url
        self.core.start()
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stop.set()

    def close(self) -> None:
        self.stop()
        for source, thread in zip(self.sources, self._threads, strict=True):
            while thread.is_alive() and not source.dialling:
                thread.join(0.05)
        self.core.close()

    def _run(self, source: MessageSource) -> None:
        try:
            source.run(self._stop)
        except Exception as error:
            reason = str(error) if isinstance(error, InputError) else brief(error)
            self.core.report("refused", self.core.connection.broker, reason)
            self.failure = error


@contextmanager
def running(config: Config) -> Iterator[Service]:
    """Run the monitors during the block. If all of them failed, its end raises why."""
    files = config.token_file, config.write_token_file
    tokens = Tokens(*(read_secret(file) if file else None for file in files))
    with ExitStack() as stack:
        runners = [stack.enter_context(closing(Runner(each))) for each in config.monitors]
        monitors = [runner.core for runner in runners]
        service = Service(monitors, _serve(stack, monitors, config, tokens), threading.Event())
        for runner in runners:
            stack.callback(runner.stop)  # all at once, before any is waited for
            runner.start(config.public_url or _from_elsewhere(service.url))
            if not (runner.sources or tokens.write):
                name = runner.core.name
                log.warning(
                    "%s: with no broker, it takes nothing until %s is set", name, WRITE_TOKEN
                )
        watcher = threading.Thread(target=_look_after, args=(runners, monitors, service.stop))
        watcher.start()
        try:
            yield service
        finally:
            service.stop.set()
            watcher.join()
    failures = [runner.failure for runner in runners if runner.failure]
    if failures and len(failures) == len(runners):
        raise failures[0]


def _look_after(runners: list[Runner], monitors: list[Core], stop: threading.Event) -> None:
    """Close the monitors that are removed, and log those that fail while others go on."""
    working = list(runners)
    while not stop.wait(_POLL_SECONDS):
        for runner in [each for each in runners if each.core.removed.is_set()]:
            log.info("%s: stopping, because it is being removed", runner.core.name)
            runners.remove(runner)
            monitors.remove(runner.core)
            runner.close()
        failed = [runner for runner in working if runner.failure]
        working = [runner for runner in working if runner in runners and runner not in failed]
        for runner in failed if len(runners) > 1 else ():
            log.error("%s has stopped listening: %s", runner.core.name, runner.failure)
        if not working:
            stop.set()


def _serve(stack: ExitStack, monitors: Sequence[Core], config: Config, tokens: Tokens) -> str:
    def on(address: str) -> str:
        return stack.enter_context(serve(monitors, address, tokens.read, tokens.write))

    try:
        return on(config.http or DEFAULT_HTTP)
    except InputError:
        if config.http or tokens.write:  # writers would send their records to someone else
            raise
    log.warning("%s is taken, so the page is on another port; choose one with --http", DEFAULT_HTTP)
    return on("127.0.0.1:0")


def _from_elsewhere(url: str) -> str:
    """The address for links in alerts. A server that listens everywhere goes by the host's name."""
    return re.sub(r"(?<=//)(0\.0\.0\.0|\[::\])", socket.gethostname(), url)
