"""A running monitor in words: its state, what is wrong or awaited, and the stream's health."""

from typing import TYPE_CHECKING

from streammetrics.metrics.tables import amount, figure

from .. import text
from ..breakdown import headline
from ..errors import brief
from ..monitor.api import state
from ..monitor.status import View
from . import tables
from .content import Card, Cell, Notice, Table, Tile

if TYPE_CHECKING:
    from ..monitor.settings import Settings

ALERTS_SHOWN = 4


def window(settings: "Settings") -> str:
    size = settings.window_size
    return f"last {text.counted(size, 'sample') if size else settings.window}"


def card(view: View, settings: "Settings") -> Card:
    held = text.counted(view.window.n, "sample")
    notes = [
        f"the last {held}" if settings.window_size else f"{held} in the {window(settings)}",
        f"{amount(view.total.n)} in all, {_rate(view)} messages/s",
    ]
    tiles = tables.tiles(view.window, headline(view.window), view.alerting.estimate)
    return Card(text.name(view.name), state(view), notes, tiles, _notices(view, settings))


def group_states(view: View) -> dict[str, str]:
    """The worst state of each group that has an alert."""
    return {a.group: a.state for a in reversed(view.alerting.alerts) if a.group is not None}


def health(view: View) -> list[Tile]:
    messages, labels = view.messages, view.labelling
    quiet = round(view.time - (view.last_message or view.time))
    shown = [
        Tile("Messages/s", _rate(view)),
        Tile(
            "Received",
            amount(messages.received),
            [f"last {text.duration(quiet)} ago" if quiet > 0 else ""],
        ),
        Tile("Rejected", amount(messages.rejected)),
    ]
    if labels or messages.duplicate:
        conflicting = f"{messages.conflicting:,} conflicting"
        shown.append(Tile("Duplicates", amount(messages.duplicate), [conflicting]))
    if labels:
        slowest = f"95% within {text.duration(labels.p95_delay)}"
        early = f"{text.counted(labels.waiting_labels, 'label')} unmatched"
        shown += [
            Tile(
                "Label coverage", text.percent(labels.coverage), [f"{labels.defaulted:,} defaulted"]
            ),
            Tile("Median label delay", text.duration(labels.median_delay), [slowest]),
            Tile(
                "Awaiting a label",
                amount(labels.waiting_predictions),
                [early] if labels.waiting_labels else [],
            ),
            Tile("Expired", amount(messages.expired)),
        ]
    if view.alerting.drift is not None:
        shown.append(Tile("Drift", figure(view.alerting.drift)))
    return shown


def rejections(view: View) -> Table:
    rows: list[list[Cell]] = [
        [tables.words(r.reason), tables.count(r.count), *map(tables.words, (r.topic, r.example))]
        for r in view.rejections
    ]
    return Table(["Reason", "Count", "Topic", "Latest example"], rows)


def _rate(view: View) -> str:
    return f"{view.rate:.1f}" if 0 < view.rate < 10 else f"{view.rate:,.0f}"


def _notices(view: View, settings: "Settings") -> list[Notice]:
    connection, notices = view.connection, []
    if connection.state != "live":
        cause = f": {connection.detail}" if connection.detail else ""
        words = f"{connection.state.capitalize()} ({connection.broker}){cause}"
        notices.append(Notice("offline", words, connection.since))
    elif not view.window.n:
        notices.append(Notice("waiting", _awaited(view, settings)))
    alerts = [alert for alert in view.alerting.alerts if alert.state != "ok"]
    # What may be chance gets one line at most, lest the card cry wolf.
    shown = min(sum(alert.state == "firing" for alert in alerts) + 1, ALERTS_SHOWN)
    for alert in alerts[:shown]:
        link = {"monitor": view.name, "group": alert.group or "", "metric": alert.rule.split()[0]}
        notices.append(Notice(alert.state, alert.text, alert.since, link))
    if rest := alerts[shown:]:
        notices.append(Notice(rest[0].state, f"and {len(rest):,} more"))
    notices += [Notice("note", notice.text, notice.since) for notice in view.notices]
    return [Notice(n.state, text.name(n.text, 400), n.since, n.link) for n in notices]


def _awaited(view: View, settings: "Settings") -> str:
    topics, labels = ", ".join(settings.topic), view.labelling
    if labels and labels.waiting_predictions:
        waiting = text.counted(labels.waiting_predictions, "prediction")
        words = f"Waiting for labels on {', '.join(settings.label_topic)}, for {waiting}."
        if labels.waiting_labels:
            words += f" {text.counted(labels.waiting_labels, 'label')} matched no id."
    elif view.total.n:
        words = f"Nothing was scored in the {window(settings)}. Waiting for more on {topics}."
    else:
        fields = settings.pred if settings.label_topic else [*settings.pred, settings.true]
        words = f"Waiting for predictions on {topics}, with {' and '.join(map(brief, fields))}."
    if view.rejections and not view.total.n:
        words += f" Rejected {amount(view.messages.rejected)}: {view.rejections[0].reason}"
    return words
