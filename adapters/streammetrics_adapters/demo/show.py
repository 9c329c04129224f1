"""What the person who runs the demo sees: its story, the live figures and a report."""

import math
import signal
import sys
from contextlib import nullcontext

from streammetrics.metrics.tables import figure

from ..monitor import api
from ..monitor.status import Watched
from ..report import sampling
from ..terminal import display, print_report
from .plant import LABEL_DELAY, MODELS, SENSORS
from .stage import RULES, Stage

INTRODUCTION = f"""\
Two river models judge the parts made at four sites by their {" and ".join(SENSORS)}:
'{MODELS[0]}' is in service, and '{MODELS[1]}' challenges it. Their scores go over MQTT, and
the truth follows {LABEL_DELAY} s later. One monitor watches both, with these alerts:
{", ".join(RULES)}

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
    """Play the story, under the monitor's live table or, where that cannot be, with a log."""
    service, terminal = stage.service, sys.stdout.isatty()
    with display(service.monitors, service.url) if terminal and table else nullcontext():
        async for step in stage.play(seconds):
            if step.news:
                print(step.news, flush=True)
            if not terminal and step.second and step.second % 3 == 0:
                print(f"{step.second:3.0f} s  {_progress(stage)}", flush=True)


def _progress(stage: Stage) -> str:
    [view] = [monitor.view() for monitor in stage.service.monitors]
    firing = [alert.text for alert in view.alerting.alerts if alert.state == "firing"]
    line = f"F1 {figure(view.shown['f1'].get())}, {api.state(view)}"
    return f"{line}: {'; '.join(firing)}" if firing else line


def findings(monitor: Watched) -> list[str]:
    """What the monitor has found out by itself: the alerts that fire, and where the loss lies."""
    view = monitor.view()
    lines = [f"Alert: {alert.text}" for alert in view.alerting.alerts if alert.state == "firing"]
    for segment in sampling.diagnosis(monitor, view, None, None).segments[:1] if lines else ():
        lines.append(
            f"Cause: the {segment.n:,} recent parts with {segment.name}. Their loss is "
            f"{figure(segment.loss)}, against {figure(segment.loss_elsewhere)} for the others."
        )
    return lines


def _report(stage: Stage) -> None:
    [monitor] = stage.service.monitors
    view = monitor.view()
    challengers = {name: monitor.model(name) for name in view.models[1:]}
    models = {MODELS[0]: view.shown} | {n: m for n, m in challengers.items() if m is not None}
    print(f"\nFinal report, of the last {monitor.settings.window} whose labels have come\n")
    print_report(models, notes=findings(monitor), contests=view.contests)
