"""What the MQTT source is told."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...mqtt.broker import Broker
from ...mqtt.connection import Version


@dataclass(frozen=True)
class MqttOptions:
    name: str
    """The monitor's name, for the log."""
    broker: Broker
    topics: Sequence[str]
    label_topics: Sequence[str] = ()
    client_id: str | None = None
    """By default, one is made up and stored."""
    version: Version | None = None
    results_topic: str | None = None
    status_topic: str | None = None
    alert_topic: str | None = None
    wait_seconds: float = 0.0
    """How long a prediction waits for its label. A backlog may hold that up for as long again."""
