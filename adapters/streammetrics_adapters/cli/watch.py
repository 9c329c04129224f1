"""`streammetrics watch`."""

import functools
import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import typer

from ..errors import InputError
from ..logs import RepeatLimiter
from ..monitor.settings import Settings
from ..options import flags, option
from ..service.config import DEFAULT_HTTP, Config, read_config
from . import say

if TYPE_CHECKING:
    from ..service.process import Service

log = logging.getLogger("streammetrics")


@flags
def _from_flags(
    source: Annotated[
        str,
        typer.Argument(
            metavar="[BROKER|FILE]",
            help="mqtt://HOST:PORT, or a monitors.toml. With neither, records come over HTTP.",
            show_default=False,
        ),
    ] = "",
    *,
    options: Settings | None,
    http: Annotated[
        str | None,
        option(f"Where to serve the page and the API. Default: {DEFAULT_HTTP}.", "HOST:PORT"),
    ] = None,
    token_file: Annotated[
        str | None,
        option("The token that readers must show, if not in STREAMMETRICS_HTTP_TOKEN.", "FILE"),
    ] = None,
    write_token_file: Annotated[
        str | None,
        option("The token that lets a POST in, if not in STREAMMETRICS_WRITE_TOKEN.", "FILE"),
    ] = None,
    public_url: Annotated[
        str | None, option("The page's address for links in alerts, as behind a proxy.", "URL")
    ] = None,
) -> None:
    """Monitor a model over MQTT or HTTP, until stopped. Nothing is lost over a restart.

    streammetrics watch mqtt://localhost --topic 'models/+' --task binary --true label --pred score

    With a file, flags go for all of its monitors.
    """
    if not options:
        needed = f"{'--topic, ' if source else ''}--task, --true and --pred"
        raise InputError(f"missing {needed}; `streammetrics inspect` suggests them")
    if source and not (options.topic or options.label_topic):
        raise InputError("missing --topic; `streammetrics inspect` shows what the broker carries")
    settings = msgspec.structs.replace(options, broker=source)
    _watch(Config([settings], http, token_file, write_token_file, public_url))


@functools.wraps(_from_flags)
def command(source: str, **arguments: Any) -> None:
    if source == "-":
        raise InputError(
            "watch does not read standard input; use `streammetrics eval -`, or leave the - out "
            "and POST the records"
        )
    if "://" not in source and (source.lower().endswith(".toml") or Path(source).is_file()):
        given = {name: value for name, value in arguments.items() if value not in (None, [])}
        _watch(read_config(Path(source), given))
    else:
        _from_flags(source=source, **arguments)


def _watch(config: Config) -> None:
    from ..service.process import running
    from ..terminal import display

    with logging_to_stderr(), ExitStack() as shown, running(config) as service:
        if not sys.stdout.isatty():
            log.info("the page is at %s", service.url)
        # It outlasts the monitors, so that it ends on their final figures.
        shown.enter_context(display(service.monitors, service.url))
        until_signalled(service)


def until_signalled(service: "Service") -> None:
    """Wait for Ctrl-C or SIGTERM. A second one ends the process at once, which loses nothing."""
    signals = signal.SIGINT, signal.SIGTERM
    before = [signal.signal(number, signal.default_int_handler) for number in signals]
    try:
        while not service.stop.wait(1):  # on Windows, an endless wait is deaf to Ctrl-C
            pass
    except KeyboardInterrupt:
        before = [signal.SIG_DFL] * len(signals)
    finally:
        for number, handler in zip(signals, before, strict=True):
            signal.signal(number, handler)


class _Say(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            cause = f": {record.exc_info[1]!r}" if record.exc_info else ""
            say(record.getMessage().rstrip() + cause)
        except OSError:  # a log on the disk that is full must not stop the monitor
            self.handleError(record)


@contextmanager
def logging_to_stderr() -> Iterator[None]:
    loggers = [log, logging.getLogger("uvicorn"), logging.getLogger("asyncio")]
    handler = _Say()
    handler.addFilter(RepeatLimiter())
    for logger in loggers:
        logger.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeHandler(handler)
