"""What one monitor is told, by flags or by `monitors.toml`."""

import math
import re
from pathlib import Path
from typing import Annotated, Any, Literal

import streammetrics as sm

from ..alerts.options import AlertOptions
from ..errors import InputError, brief
from ..join.pairing import DEFAULT_WAIT
from ..mqtt.broker import PASSWORD, Access, Broker
from ..mqtt.topics import check_filter
from ..options import option
from ..records.store import check_name, state_folder

# The stored figures mean what these made them mean. The others may change between runs.
_MEANING = (
    *("task", "topic", "label_topic", "true", "pred", "weight", "time", "by", "id", "label_id"),
    *("positive", "threshold", "predictions", "default_label", "max_groups", "max_classes"),
    "timezone",
)
_OF_LABELS = ("true", "label_topic", "label_id", "default_label", "wait")


def _monitor(help: str, metavar: str) -> Any:
    return option(help, metavar, "Monitor")


def _broker(help: str, metavar: str) -> Any:
    return option(help, metavar, "Broker")


class Settings(AlertOptions, kw_only=True, frozen=True):
    """One monitor."""

    broker: str = ""
    topic: Annotated[list[str], _monitor("Where predictions arrive; + and # match.", "TOPIC")]
    label_topic: Annotated[list[str], _monitor("Where labels arrive, if apart.", "TOPIC")] = []  # noqa: RUF012
    wait: Annotated[str, _monitor("How long an id waits for its other half.", "SPAN")] = (
        DEFAULT_WAIT
    )
    name: Annotated[str, _monitor("Names the monitor, and its state.", "NAME")] = "default"
    state: Annotated[
        str | None, _monitor("Where states are kept, if not ~/.local/state/streammetrics.", "DIR")
    ] = None
    publish: Annotated[
        str | None, _monitor("Keep results and status, retained, under this topic.", "TOPIC")
    ] = None
    username: Annotated[str | None, _broker(f"Its password goes in {PASSWORD}.", "USER")] = None
    password_file: Annotated[str | None, _broker("Or in this file.", "FILE")] = None
    ca_file: Annotated[str | None, _broker("Trust this CA, not the system's.", "FILE")] = None
    cert_file: Annotated[str | None, _broker("A client certificate.", "FILE")] = None
    key_file: Annotated[str | None, _broker("Its key, if in a file of its own.", "FILE")] = None
    client_id: Annotated[str | None, _broker("For brokers that prescribe one.", "ID")] = None
    mqtt_version: Annotated[
        Literal["5", "3.1.1"] | None, _broker("5 or 3.1.1, if not the newest it has.", "VERSION")
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_name(self.name)
        if not self.topic:
            raise InputError("give a --topic")
        for topic in self.topic + self.label_topic:
            check_filter(topic)
        if self.label_topic and not self.id:
            raise InputError(
                "--label-topic needs --id, the field that a label shares with its prediction"
            )
        if not self.label_topic and (self.label_id or self.default_label is not None):
            raise InputError("--label-id and --default-label go with --label-topic")
        if self.publish is not None and not re.fullmatch(r"[^+#\0]*[^+#\0/]", self.publish):
            raise InputError(f"--publish {brief(self.publish)} must be a topic such as results/ml")
        sm.seconds(self.wait, "--wait")
        self.fields(self.values())

    def __repr__(self) -> str:
        return f"<Settings of {self.name!r}>"  # the broker's address and the webhook may be secret

    @property
    def folder(self) -> Path:
        return state_folder(self.state, self.name)

    @property
    def window_seconds(self) -> float:
        """Infinite for a window of samples, which time does not move."""
        return math.inf if self.window_size else sm.seconds(self.window)

    @property
    def wait_seconds(self) -> float:
        return sm.seconds(self.wait)

    @property
    def results_topic(self) -> str | None:
        return self.publish and f"{self.publish}/{self.name}"

    @property
    def status_topic(self) -> str | None:
        return self.publish and f"{self.results_topic}/status"

    def outgoing(self) -> set[str | None]:
        """The topics that the monitor publishes on, and so does not read."""
        return {
            self.results_topic,
            self.status_topic,
            self.alert_topic.replace("{name}", self.name),
        }

    def connect_to(self) -> Broker:
        if not self.broker:
            raise InputError(f'{self.name} has no broker; add a line like broker = "mqtt://HOST"')
        access = (self.username, self.password_file, self.ca_file, self.cert_file, self.key_file)
        return Broker(self.broker, Access(*access))

    def meaning(self) -> dict[str, Any]:
        """The settings that must stay the same for as long as a state is kept."""
        meaning = {name: getattr(self, name) for name in _MEANING}
        # The wait is then part of what a label means: "no chargeback in 60 days".
        meaning["wait"] = None if self.default_label is None else f"{self.wait_seconds / 86400:g}d"
        return meaning | {name: sorted(set(meaning[name])) for name in ("topic", "label_topic")}

    def check_meaning(self, stored: dict[str, Any], has_labels: bool) -> None:
        differences = [
            f"--{name.replace('_', '-')} was {_shown(stored.get(name))} and is now {_shown(value)}"
            for name, value in self.meaning().items()
            if stored.get(name) != value and (has_labels or name not in _OF_LABELS)
        ]
        if differences:
            raise InputError(
                f"the figures in {self.folder} were made with other settings: "
                f"{'; '.join(differences)}. Change that back to go on, or start afresh with "
                "another --name or by deleting that folder"
            )


def _shown(value: Any) -> str:
    if value is None or value == []:
        return "not given"
    return ", ".join(map(brief, value)) if isinstance(value, list) else brief(value)
