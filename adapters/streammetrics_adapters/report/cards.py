"""A running monitor in words: its state, its headline metrics, and what is wrong or awaited."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import streammetrics as sm
from streammetrics.metrics.tables import amount, figure

from .. import text
from ..alerts.view import AlertView
from ..breakdown import headline
from ..errors import brief
from ..monitor import api
from ..monitor.status import View
from . import tables, verdicts
from .content import Callout, Card, Link, Tile

if TYPE_CHECKING:
    from ..monitor.settings import Settings

ALERTS_SHOWN = 4
QUIET = 60
"""After this many seconds without a message, a stream is no longer called live."""
CORRECTED = "corrected for label coverage"

_BROKEN = ("offline", "failing")


def window_end(view: View) -> float | None:
    """Where the window ends, unless that is now."""
    return view.as_of if view.as_of is not None and view.time - view.as_of >= 1 else None


def window_name(view: View, settings: "Settings") -> str:
    """Such as "last 1h". If there is a `window_end`, whoever draws it adds "up to" and that."""
    if size := settings.window_size:
        return f"last {text.counted(size, 'sample')}"
    return f"last {settings.window}" if window_end(view) is None else str(settings.window)


def card(view: View, settings: "Settings") -> Card:
    remarks = {key: ["corrected"] * (view.corrected is not None) for key in view.shown.members}
    for key, value in view.alerting.estimate.items():
        if value is not None and key in remarks:
            remarks[key].append(_estimate(value, view.alerting.estimate_intervals.get(key)))
    notes = [_held(view.window.n, view, settings), f"{amount(view.total.n)} in all, {_pace(view)}"]
    notes += [f"values of {text.name(name, 40)}, the champion" for name in view.models[:1]]
    waiting = [] if view.window.n or _is_broken(view) else [_awaited(view, settings)]
    notices = [*_faults(view), *waiting, *_alerts(view, view.alerting.alerts)]
    notices += [*map(verdicts.verdict, view.contests), *_notes(view)]
    tiles = tables.tiles(view.shown, headline(view.shown), remarks)
    return _card(view, text.name(view.name), api.state(view), notes, tiles, notices)


def group_card(
    view: View, settings: "Settings", group: str, suite: sm.Suite, total: bool = False
) -> Card:
    """The card of one group, whose window or `total` is `suite`."""
    alerts = [alert for alert in view.alerting.alerts if alert.group == group]
    state = api.state(view) if _is_broken(view) else alerts[0].state if alerts else ""
    held = f"{text.counted(suite.n, 'sample')} in all" if total else _held(suite.n, view, settings)
    notes = [held, f"a group of {text.name(view.name)}", *filter(None, [_age(view)])]
    corrected = view.corrected is not None and not total
    tiles = tables.tiles(
        suite, headline(suite), dict.fromkeys(suite.members, ["corrected"] * corrected)
    )
    back = Callout("", "← Back to all groups", link={"monitor": view.name, "group": ""})
    shown = _card(
        view, text.name(group), state, notes, tiles, [*_faults(view), *_alerts(view, alerts), back]
    )
    shown.until = None if total else shown.until
    return shown


def status(views: Sequence[View]) -> Callout:
    """How the worst stream stands, for the page's header."""
    if not views:
        return Callout("waiting", "no monitors")
    ranked = [(*_stream_state(view), view.name) for view in views]
    _, state, words, name = min(ranked)
    named = len({each[:3] for each in ranked}) > 1
    return Callout(state, f"{text.name(name, 24)}: {words}" if named else words)


def group_states(view: View) -> dict[str, str]:
    """The worst state of each group that has an alert."""
    return {a.group: a.state for a in reversed(view.alerting.alerts) if a.group is not None}


def alert_link(view: View, alert: AlertView) -> Link:
    """The choices that show what an alert is about."""
    # Other alerts have a topic or a challenger in the place of a group.
    of_group = not (alert.key.startswith("verdict") or " per topic" in alert.rule)
    return dict.fromkeys(["since", "until", "segment"], "") | {
        "monitor": view.name,
        "group": alert.group if of_group and alert.group else "",
        "metric": alert.key,
        "feature": feature_of(alert.key),
    }


def feature_of(key: str) -> str:
    """The feature that a rule's key is about, if any.

    >>> feature_of("drift(vibration)"), feature_of("f1")
    ('vibration', '')
    """
    match = re.fullmatch(r"(?:drift|missing)\((.+)\)", key)
    return match[1] if match else ""


def rate(view: View) -> str:
    return f"{view.rate:.1f}" if 0 < view.rate < 10 else f"{view.rate:,.0f}"


def _card(
    view: View,
    title: str,
    state: str,
    notes: Sequence[str],
    tiles: Sequence[Tile],
    notices: Sequence[Callout],
) -> Card:
    for notice in notices:
        notice.text = text.name(notice.text, 400)
    return Card(title, state, notes, tiles, notices, window_end(view), stale=_is_broken(view))


def _estimate(value: float, interval: tuple[float | None, float | None] | None) -> str:
    low, high = interval or (None, None)
    if low is None or high is None:
        return f"estimate {figure(value)}"
    return f"estimate {value:.2f} ± {max(high - value, value - low, 0.01):.2f}"


def _is_broken(view: View) -> bool:
    return view.connection.state != "live" or any(notice.fault for notice in view.notices)


def _held(n: int, view: View, settings: "Settings") -> str:
    held = text.counted(n, "sample")
    return (
        f"the last {held}"
        if settings.window_size
        else f"{held} in the {window_name(view, settings)}"
    )


def _silence(view: View) -> float:
    return 0.0 if view.last_message is None else max(view.time - view.last_message, 0.0)


def _age(view: View) -> str:
    """How old the newest message is, if that matters."""
    if view.last_message is None or (_silence(view) < QUIET and not _is_broken(view)):
        return ""
    return f"last message {text.duration(max(round(_silence(view)), 1))} ago"


def _pace(view: View) -> str:
    return _age(view) or f"{rate(view)} messages/s"


def _stream_state(view: View) -> tuple[int, str, str]:
    """A rank, with the worst lowest, and a state and its words."""
    if view.connection.state != "live":
        words = {"connecting": "not connected", "stalled": "unable to store"}
        return 0, "offline", words.get(view.connection.state, view.connection.state)
    if any(notice.fault for notice in view.notices):
        return 1, "failing", "not working"
    if view.last_message is None:
        return 3, "waiting", "no messages yet"
    if _silence(view) >= QUIET:
        return 2, "waiting", f"no message for {text.duration(round(_silence(view) / 60) * 60)}"
    return 4, "ok", "live"


def _faults(view: View) -> Iterator[Callout]:
    connection = view.connection
    if connection.state != "live":
        broker = f" ({connection.broker})" if connection.broker else ""
        cause = f": {connection.detail}" if connection.detail else ""
        yield Callout(
            "offline", f"{connection.state.capitalize()}{broker}{cause}", connection.since
        )
    yield from (Callout("failing", n.text, n.since) for n in view.notices if n.fault)
    if view.rebuilding is not None:
        words = f"Computing the metrics again from the records: {view.rebuilding:.0%} done."
        yield Callout("rebuilding", f"{words} New messages are still counted.")


def _alerts(view: View, alerts: Sequence[AlertView]) -> Iterator[Callout]:
    alerts = [alert for alert in alerts if alert.state != "ok"]
    # Alerts that may be chance get one line between them, so that real ones stand out.
    shown = min(sum(alert.state == "firing" for alert in alerts) + 1, ALERTS_SHOWN)
    for alert in alerts[:shown]:
        words = f"{alert.text} (muted)" if alert.muted_until else alert.text
        yield Callout(alert.state, words, alert.since, alert_link(view, alert))
    if rest := alerts[shown:]:
        yield Callout(rest[0].state, f"and {len(rest):,} more")


def _notes(view: View) -> Iterator[Callout]:
    if view.corrected is not None:
        key = headline(view.window)[0]
        yield Callout(
            "corrected",
            "Some scores get a label more often than others, so each sample is weighted to make up "
            f"for that. The labelled samples alone give {text.heading(key)} "
            f"{figure(view.window[key].get())}.",
        )
    for mute in view.alerting.mutes[:ALERTS_SHOWN]:
        rule = f"alerts of {brief(mute.rule)}" if mute.rule else "alerts"
        whose = f" for {mute.group}" if mute.group else ""
        left = text.duration(max(round(mute.until - view.time), 1))
        yield Callout("muted", f"Nobody is told of {rule}{whose} for another {left}.")
    if more := view.alerting.mutes[ALERTS_SHOWN:]:
        yield Callout("muted", f"and {len(more):,} more")
    yield from (Callout("note", n.text, n.since) for n in view.notices if not n.fault)


def _awaited(view: View, settings: "Settings") -> Callout:
    def on(topics: Sequence[str]) -> str:
        return f" on {', '.join(topics)}" if topics else ""

    labels = view.labelling
    if labels and labels.waiting_predictions:
        waiting = text.counted(labels.waiting_predictions, "prediction")
        words = f"Waiting for labels{on(settings.label_topic)}, for {waiting}."
        if labels.waiting_labels:
            words += f" {text.counted(labels.waiting_labels, 'label')} matched no id."
    elif view.total.n:
        words = f"Nothing was scored in this window. Waiting for more{on(settings.topic)}."
    else:
        fields = settings.pred if labels else [*settings.pred, settings.true]
        named = " and ".join(map(brief, fields))
        words = f"Waiting for predictions{on(settings.topic)}, with {named}."
    if view.rejections and not view.total.n:
        words += f" Rejected {amount(view.messages.rejected)}: {view.rejections[0].reason}"
    return Callout("waiting", words)
