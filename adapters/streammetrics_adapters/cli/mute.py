"""`streammetrics mute`."""

import time
from typing import Annotated

from typer import Option

import streammetrics as sm

from ..errors import InputError, brief
from ..text import moment
from . import say
from .records import GroupName, Name, StateRoot


def command(
    span: Annotated[
        str, Option("--for", metavar="SPAN", help="How long, such as 4h; 0 lifts the mute.")
    ],
    name: Name = "default",
    rule: Annotated[
        str | None, Option(metavar="RULE", help="Only this rule ('f1 < 0.8'), or those on f1.")
    ] = None,
    group: GroupName = None,
    state: StateRoot = None,
) -> None:
    """Tell nobody of a monitor's alerts for a while. The monitor may be running.

    Muted alerts still show on the page. One that is still firing when the time is over is sent.
    """
    from ..alerts.mutes import KnownRules, spelling
    from ..monitor import control
    from ..records.database import existing_folder
    from ..signals.storage import decode

    try:
        seconds = 0.0 if span.strip() == "0" else sm.seconds(span, "--for", least=0)
    except ValueError as error:
        raise InputError(str(error)) from None
    folder = existing_folder(state, name)
    if rule and (known := decode("rules", control.saved(folder, "alerts.rules"), KnownRules)):
        rule = spelling(rule, known.names, control.last_settings(folder))
    until = time.time() + seconds if seconds else 0.0
    control.request(folder, "mute", {"rule": rule, "group": group, "until": until})
    what = "all alerts" if rule is None else f"the alerts of {brief(rule)}"
    what += "" if group is None else f" for {brief(group)}"
    ending = f"are muted until {moment(round(until))} UTC" if seconds else "are no longer muted"
    say(f"{name}: {what} {ending}")
