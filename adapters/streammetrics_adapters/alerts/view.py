"""What the page, the API and the notifications say about alerts. All of it is read-only."""

import math
from typing import Literal

import msgspec

from streammetrics.monitoring import State


class AlertView(msgspec.Struct, frozen=True, kw_only=True):
    """One rule, for the whole stream or for one group or topic."""

    rule: str
    group: str | None
    state: State
    value: float | None
    since: float | None
    """When it began to fire."""
    text: str


class Event(msgspec.Struct, frozen=True, kw_only=True):
    """An alert began or ended. As JSON, this is the MQTT message and the webhook's body."""

    version: int = 1
    id: str
    """The same on every delivery, so that a receiver can drop repeats."""
    monitor: str
    rule: str
    group: str | None
    state: Literal["firing", "resolved"]
    value: float | None
    time: float
    text: str

    @property
    def headline(self) -> str:
        return f"{self.monitor}: alert {self.state}: {self.text}"


class ChangePoint(msgspec.Struct, frozen=True):
    """The mean `loss` moved from `before` to `after` at about `time`."""

    time: float
    loss: str
    before: float
    after: float


class Point(msgspec.Struct, frozen=True):
    """What the window of predictions showed at `time`, without their labels."""

    time: float
    estimate: dict[str, float | None]
    drift: float | None


class AlertingView(msgspec.Struct, frozen=True, kw_only=True):
    state: State = "ok"
    """The worst state of any alert."""
    alerts: list[AlertView] = []
    """Worst first. A group is listed only while it is not ok."""
    events: list[Event] = []
    """Newest first."""
    estimate: dict[str, float | None] = {}
    drift: float | None = None
    trail: list[Point] = []
    change_points: list[ChangePoint] = []


def defined(value: float) -> float | None:
    return value if math.isfinite(value) else None
