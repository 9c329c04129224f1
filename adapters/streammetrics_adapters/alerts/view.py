"""What the page, the API and the notifications say about alerts. All of it is read-only."""

from typing import Literal

import msgspec

from streammetrics.monitoring import State

from ..signals.view import ChangePoint, FeatureReading, Point, ReferenceView

__all__ = ["AlertView", "AlertingView", "Event", "Mute", "Point"]


class AlertView(msgspec.Struct, frozen=True, kw_only=True):
    """One rule, for the whole stream or for one group or topic."""

    rule: str
    group: str | None
    state: State
    value: float | None
    since: float | None
    """When it began to fire."""
    text: str
    key: str = ""
    """What the rule watches, such as `f1` or `drift(vibration)`."""
    muted_until: float | None = None


class Event(msgspec.Struct, frozen=True, kw_only=True):
    """An alert began or ended. As JSON, this is the MQTT message."""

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
    muted: bool | msgspec.UnsetType = msgspec.UNSET
    """Set on an event that is only in the log, because its alert was muted."""

    @property
    def headline(self) -> str:
        return f"{self.monitor}: alert {self.state}: {self.text}"


class Mute(msgspec.Struct, frozen=True):
    """Nobody is told of these alerts before `until`. None stands for every rule or group."""

    rule: str | None
    group: str | None
    until: float


class AlertingView(msgspec.Struct, frozen=True, kw_only=True):
    state: State = "ok"
    """The worst state of any alert."""
    alerts: list[AlertView] = []
    """All of them, worst first. A group is listed only while it is not ok."""
    events: list[Event] = []
    """The newest few, newest first."""
    mutes: list[Mute] = []
    estimate: dict[str, float | None] = {}
    estimate_intervals: dict[str, tuple[float | None, float | None]] = {}
    drift: float | None = None
    positive_share: float | None = None
    features: dict[str, FeatureReading] = {}
    reference: ReferenceView = ReferenceView()
    trail: list[Point] = []
    change_points: list[ChangePoint] = []
