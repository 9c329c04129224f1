"""`streammetrics demo`."""

import asyncio
import math
import signal
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Annotated

import typer
from aiomqtt import MqttError

from streammetrics.metrics.tables import figure

from ..demo import plant
from ..demo.stage import RULE, Stage, staged
from ..mqtt.broker import Broker
from ..page import cards
from ..service.config import DEFAULT_HTTP
from ..terminal import display, print_report
from .watch import logging_to_stderr

INTRODUCTION = f"""\
Two river models judge the parts made at four sites, and publish scores over MQTT.
The truth follows {plant.LABEL_DELAY} s later, on a topic of its own.
Each model has a monitor with the alert '{RULE}', overall and for each site.
Training the models…
"""


def command(
    broker: Annotated[
        str | None,
        typer.Option(metavar="URL", help="A broker of your own, such as mqtt://localhost."),
    ] = None,
    http: Annotated[
        str | None,
        typer.Option(
            metavar="HOST:PORT", help=f"Where to serve the page. Default: {DEFAULT_HTTP}."
        ),
    ] = None,
    seconds: Annotated[
        int, typer.Option(metavar="N", min=1, help="When to print the report.")
    ] = 30,
) -> None:
    """Watch two models over MQTT, until a sensor sticks and the alert fires.

    After the report it goes on until Ctrl-C at a terminal, and otherwise exits.
    """
    address = Broker(broker) if broker else "the demo's broker"
    print(INTRODUCTION, flush=True)
    try:
        with logging_to_stderr():
            asyncio.run(_show(plant.steps(), broker, http, seconds))
    except MqttError as error:
        raise ConnectionError(f"no connection to {address}: {error}") from None


async def _show(
    story: Iterator[plant.Step], url: str | None, http: str | None, seconds: int
) -> None:
    async with staged(story, url, http) as stage:
        stop = stage.service.stop
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stop.set())
        print(f"\nOpen the page at {stage.service.url}\n", flush=True)
        await _narrate(stage, seconds)
        _report(stage)
        if sys.stdout.isatty() and not stop.is_set():
            print(f"\nUntil Ctrl-C, the story goes on at {stage.service.url}")
            await _narrate(stage, math.inf, table=False)


async def _narrate(stage: Stage, seconds: float, table: bool = True) -> None:
    """Play the story, under the monitors' live table or, where that cannot be, with a log."""
    service, terminal = stage.service, sys.stdout.isatty()
    with display(service.monitors, service.url) if terminal and table else nullcontext():
        async for step in stage.play(seconds):
            if step.news:
                print(step.news, flush=True)
            if not terminal and step.second and step.second % 3 == 0:
                print(f"{step.second:3.0f} s  {_progress(stage)}", flush=True)


def _progress(stage: Stage) -> str:
    views = [monitor.view() for monitor in stage.service.monitors]
    return "  ".join(
        f"{view.name}: F1 {figure(view.window['f1'].get())}, {cards.state(view):8}"
        for view in views
    ).rstrip()


def _report(stage: Stage) -> None:
    views, notes = [monitor.view() for monitor in stage.service.monitors], []
    for monitor in stage.service.monitors:
        groups = sorted(monitor.groups(), key=lambda site: site.name)
        sites = ", ".join(f"{site.name} {site.values['f1']:.2f}" for site in groups)
        notes.append(f"{monitor.name}, F1 in the {cards.window(monitor.settings)}: {sites}")
    for view in views:
        firing = [alert for alert in view.alerting.alerts if alert.state == "firing"]
        notes += [f"{view.name}, alert firing: {alert.text}" for alert in firing]
    print("\nFinal report, of all the parts whose labels have come\n")
    print_report({view.name: view.total for view in views}, notes=notes)
