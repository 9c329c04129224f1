"""The panels on a monitor's stream: what became of the messages, and its alerts."""

import math
from collections.abc import Iterator

from streammetrics.metrics.tables import amount, figure

from .. import text
from ..monitor.status import View
from . import cards, tables
from .content import Callout, Facts, Listing, Log, Panel, Tile


def panels(view: View) -> Iterator[Panel]:
    alerts = [alert for alert in view.alerting.alerts if alert.state != "ok"]
    if len(alerts) > cards.ALERTS_SHOWN:
        rows = [
            [
                tables.words(alert.group or "all", alert.state, cards.alert_link(view, alert)),
                tables.words(alert.rule, "muted" if alert.muted_until else ""),
                tables.number(math.nan if alert.value is None else alert.value),
            ]
            for alert in alerts
        ]
        note = f"{text.counted(len(alerts), 'alert')}."
        yield Listing("Alerts", note, 3, ["Group", "Rule", "Value"], rows, "Worst first.")
    if events := view.alerting.events:
        notices = [Callout(event.state, text.name(event.text, 400), event.time) for event in events]
        yield Log("Alert log", "Newest first.", 3, notices)
    source = ", ".join(filter(None, [view.connection.broker, view.connection.state]))
    yield Facts("Stream", f"{source}.", 6, health(view))
    if view.rejections:
        rows = [
            [
                tables.words(r.reason),
                tables.count(r.count),
                *map(tables.words, (r.topic, r.example)),
            ]
            for r in view.rejections
        ]
        columns = ["Reason", "Count", "Topic", "Latest example"]
        yield Listing("Rejected messages", "", 6, columns, rows, "The commonest reasons first.")


def health(view: View) -> list[Tile]:
    messages, labels, storage = view.messages, view.labelling, view.storage
    quiet = round(view.time - (view.last_message or view.time))
    last = [f"last {text.duration(quiet)} ago"] if quiet > 0 else []
    shown = [
        Tile("Messages/s", cards.rate(view)),
        Tile("Received", amount(messages.received), last),
        Tile("Rejected", amount(messages.rejected)),
    ]
    if labels or messages.duplicate:
        conflicting = f"{messages.conflicting:,} conflicting"
        shown.append(Tile("Duplicates", amount(messages.duplicate), [conflicting]))
    if labels:
        defaulted = f"{labels.defaulted:,} defaulted"
        slowest = f"95% within {text.duration(labels.p95_delay)}"
        early = [f"{text.counted(labels.waiting_labels, 'label')} unmatched"]
        shown += [
            Tile("Label coverage", text.percent(labels.coverage), [defaulted]),
            Tile("Median label delay", text.duration(labels.median_delay), [slowest]),
            Tile(
                "Awaiting a label",
                amount(labels.waiting_predictions),
                early * bool(labels.waiting_labels),
            ),
            Tile("Expired unpaired", amount(messages.expired)),
        ]
    if messages.wrong_clock:
        shown.append(
            Tile("Wrong clock", amount(messages.wrong_clock), ["dated far ahead or behind"])
        )
    if messages.uncertain:
        shown.append(Tile("Uncertain", amount(messages.uncertain), ["may have been sent twice"]))
    if view.alerting.drift is not None:
        shown.append(Tile("Drift", figure(view.alerting.drift)))
    kept = [text.size(storage.bytes)]
    if storage.oldest is not None:
        kept.append(f"going back {text.duration(max(round(view.time - storage.oldest), 1))}")
    shown.append(Tile("Records kept", amount(storage.records), kept))
    if storage.expired:
        shown.append(Tile("Records expired", amount(storage.expired), ["by age or disk space"]))
    return shown
