"""A monitor's alerts: its rules, what they watch, and telling people.

supervisor            the entry point, which the monitor calls four times a second
subject, view         what it is given at each check, and what it shows
options, conditions   the options, and the parsing of rules
rules                 the next verdict of a rule, with the help of:
  silence, rejections   the senders that have stopped, and the share of bad records
  learning, live        each figure's usual noise, and whether a window is of live data
statuses, wording     each alert's state, the events of its changes, and their text
mutes                 the alerts that nobody is told of for now
notifier              saves the events, and then passes them on to:
  eventlog              the log, which MQTT publishes from
  incidents             the grouping of alerts into messages for people
  delivery, channels    the retrying queue, and the webhook and Apprise
saved                 the stored formats
"""

from .options import AlertOptions
from .subject import Subject
from .supervisor import Supervisor
from .view import AlertingView, Event

__all__ = ["AlertOptions", "AlertingView", "Event", "Subject", "Supervisor"]
