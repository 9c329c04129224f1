"""What the person who runs the demo sees: its story, the live figures and a report."""

import math
import signal
import sys
from contextlib import nullcontext

from streammetrics.metrics.tables import figure

from ..monitor import api
from ..terminal import display, print_report
from .plant import LABEL_DELAY
from .stage import RULE, Stage

INTRODUCTION = f"""\
Two river models judge the parts made at four sites, and publish their scores
over MQTT. The truth follows {LABEL_DELAY} s later, on a topic of its own. Each model has a
monitor, with the alert '{RULE}' overall and for each site.

Training the models…"""


async def show(stage: Stage, seconds: int) -> None:
    """Report after `seconds`, or at Ctrl-C. A terminal then sees the story go on."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stage.interrupt())
    broker = stage.service.monitors[0].connection.broker
    print(f"The messages: {broker}, under {stage.run}/#")
    if not sys.stdout.isatty():  # or else it heads the live table
        print(f"The page: {stage.service.url}")
    print(flush=True)
    await _narrate(stage, seconds)
    _report(stage)
    if sys.stdout.isatty() and not stage.over:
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
        f"{view.name}: F1 {figure(view.window['f1'].get())}, {api.state(view):8}" for view in views
    ).rstrip()


def _report(stage: Stage) -> None:
    views, notes = [monitor.view() for monitor in stage.service.monitors], []
    for monitor in stage.service.monitors:
        groups = sorted(monitor.groups(), key=lambda site: site.name)
        sites = ", ".join(f"{site.name} {site.values['f1']:.2f}" for site in groups)
        notes.append(f"{monitor.name}, recent F1: {sites}")
    for view in views:
        firing = [alert for alert in view.alerting.alerts if alert.state == "firing"]
        notes += [f"{view.name}, alert firing: {alert.text}" for alert in firing]
    print("\nFinal report, of all the parts whose labels have come\n")
    print_report({view.name: view.total for view in views}, notes=notes)
