"""Storing what has happened to the alerts, and then telling of it."""

import logging
from collections.abc import Sequence
from itertools import islice

from ..signals.storage import NamedValues
from .channels import AppriseChannel, Channel, WebhookChannel
from .conditions import Condition
from .delivery import Delivery
from .eventlog import EventLog, EventOutbox
from .incidents import Incidents, Message
from .mutes import Mutes
from .options import AlertOptions
from .saved import SavedAlerts
from .statuses import AlertStatuses
from .subject import Subject
from .view import Event

EVENTS_SHOWN = 50

log = logging.getLogger("streammetrics.alerts")


class Notifier:
    """Saves events before it sends them, so one that is repeated after a crash keeps its id."""

    def __init__(
        self,
        options: AlertOptions,
        conditions: Sequence[Condition],
        statuses: AlertStatuses,
        mutes: Mutes,
        storage: NamedValues,
        saved: SavedAlerts,
    ) -> None:
        self._statuses, self._mutes, self._storage = statuses, mutes, storage
        self._log = EventLog(storage, saved.event_count, saved.unpaged)
        # A monitor's settings extend these options, and with no broker nothing takes the events.
        published = bool(options.alert_topic and getattr(options, "broker", True))
        self.outbox = EventOutbox(storage, self._log, published)
        self.incidents = Incidents(conditions, saved.incidents)
        self.incidents.page_url = saved.page_url
        self.recent = self.log(None, EVENTS_SHOWN)
        channels: dict[str, Channel] = {
            f"notify {position}": AppriseChannel(url, position)
            for position, url in enumerate(options.notify, 1)
        }
        if options.webhook:
            channels["webhook"] = WebhookChannel(options.webhook)
        self._deliveries = {
            name: Delivery(channel, saved.waiting.get(name, ()))
            for name, channel in channels.items()
        }
        self._events: list[Event] = []
        self._messages: list[Message] = []
        self._finished = 0

    def notify(self, subject: Subject) -> list[Event]:
        """Save and send the new events, and return them. If saving fails, they wait."""
        statuses, now = self._statuses, self._statuses.now
        self._take_events()
        self._messages += self.incidents.due(
            now,
            statuses.elapsed,
            lambda condition, group: self._mutes.until(condition, group, now) is not None,
            subject.mistakes if self._deliveries else lambda group: (),
        )
        return self.save()

    def _take_events(self) -> None:
        events, self._statuses.events = self._statuses.events, []
        self._events += events
        for event in events:
            if not event.muted:
                self.incidents.add(event, self._statuses.elapsed)

    def save(self, force: bool = False) -> list[Event]:
        self._take_events()
        statuses, events, messages = self._statuses, self._events, self._messages
        self.outbox.save()
        finished = sum(delivery.finished for delivery in self._deliveries.values())
        if not (force or events or messages or statuses.unsaved or finished != self._finished):
            return []
        count, unpaged = state = self._log.extended(events)
        saved = SavedAlerts(
            elapsed=statuses.elapsed,
            statuses=statuses.to_store(),
            event_count=count,
            unpaged=unpaged,
            incidents=self.incidents.rules,
            waiting={name: d.waiting() + messages for name, d in self._deliveries.items()},
            mutes=self._mutes.all,
            page_url=self.incidents.page_url,
        )
        self._storage.put("alerts", saved)
        self._log.commit(state)
        self._events, self._messages, self._finished, statuses.unsaved = [], [], finished, False
        self.outbox.add(events, count)
        self.recent = [*reversed(events[-EVENTS_SHOWN:]), *self.recent][:EVENTS_SHOWN]
        for event in events:
            alarming = event.state == "firing" and not event.muted
            note = " (muted)" if event.muted else ""
            log.log(logging.WARNING if alarming else logging.INFO, "%s%s", event.headline, note)
        for delivery in self._deliveries.values():
            for message in messages:
                delivery.send(message)
        return events

    def log(self, since: float | None, limit: int | None) -> list[Event]:
        events = (event for _, event in self._log.newest_first())
        # After a wrong clock the times are not in order, so the search does not stop early.
        return list(islice((e for e in events if since is None or e.time >= since), limit))

    def close(self) -> None:
        for delivery in self._deliveries.values():
            delivery.close()
        self.save()
