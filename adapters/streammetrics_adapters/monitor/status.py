"""What others may read of a monitor. Everything handed out is a copy, safe in any thread."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal, Protocol

import msgspec

import streammetrics as sm

from ..alerts.view import AlertingView

if TYPE_CHECKING:
    from .settings import Settings

State = Literal["connecting", "live", "stalled", "stopped"]
"""`live` is connected and subscribed. `stalled` is unable to store, and so taking nothing."""


class Messages(msgspec.Struct):
    """Counts since the monitor's state was made. A message that is an array is received once."""

    received: int = 0
    rejected: int = 0
    duplicate: int = 0
    """Predictions and labels whose id had been seen."""
    pending: int = 0
    """Predictions and labels that now wait for their other half."""
    expired: int = 0
    conflicting: int = 0
    """The duplicates that were labels, and contradicted the first."""
    redelivered: int = 0
    """Sent again by the broker and skipped. They are in no other count."""


class Reason(msgspec.Struct, frozen=True):
    """One cause of rejections, with its latest example: a stranger's text, to be shown as text."""

    reason: str
    count: int
    topic: str
    example: str
    time: float


class Labelling(msgspec.Struct, frozen=True):
    """How labels keep up with predictions, where they come apart."""

    predictions: int
    labelled: int
    defaulted: int
    waiting_predictions: int
    waiting_labels: int
    coverage: float
    """The share of predictions that got a real label; NaN before the first."""
    median_delay: float
    """Seconds from a prediction to its label, over the latest pairs; NaN before the first."""
    p95_delay: float


class Notice(msgspec.Struct, frozen=True):
    """Something that the operator should know, such as a lost session."""

    text: str
    since: float
    fault: bool = False
    """Whether it means that the monitor is not working, so that its figures are not current."""


class Connection(msgspec.Struct, frozen=True):
    state: State
    since: float
    broker: str
    """The address, without credentials."""
    detail: str = ""
    """Why the state is not `live`, or else the version of MQTT."""


class Contest(msgspec.Struct, frozen=True):
    """A challenger against the champion, on the samples that both predicted."""

    champion: str
    challenger: str
    key: str
    """The metric that `verdict` goes by."""
    verdict: Literal["better", "worse", "unknown"]
    n: int
    differences: Mapping[str, float]
    """The challenger's value minus the champion's, by key."""
    intervals: Mapping[str, tuple[float, float]]
    verdicts: Mapping[str, Literal["better", "worse", "unknown"]]


class Storage(msgspec.Struct, frozen=True):
    """The records that a monitor holds."""

    records: int = 0
    bytes: int = 0
    oldest: float | None = None
    """When the oldest record that is still kept arrived."""
    expired: int = 0
    """How many records have been removed by `--retain` or `--max-disk`."""


class View(msgspec.Struct, frozen=True):
    """A monitor at one moment."""

    name: str
    time: float
    total: sm.Suite
    window: sm.Suite
    messages: Messages
    rejections: tuple[Reason, ...]
    """The commonest first."""
    rate: float
    """Messages a second, over the last ten seconds."""
    last_message: float | None
    labelling: Labelling | None
    connection: Connection
    notices: tuple[Notice, ...]
    group_count: int
    alerting: AlertingView
    as_of: float | None = None
    """Where the window ends: now or, if labels come apart, at the newest mature time."""
    corrected: sm.Suite | None = None
    """The window, weighted for coverage, if the chance of a label depends on the score."""
    rebuilding: float | None = None
    """The share that is done, while figures are being computed again from the records."""
    storage: Storage = Storage()
    contests: tuple[Contest, ...] = ()

    @property
    def shown(self) -> sm.Suite:
        """The figures that cards, charts and rules go by."""
        return self.window if self.corrected is None else self.corrected


class Group(msgspec.Struct, frozen=True):
    """One group's window, as of `time`."""

    name: str
    time: float
    values: Mapping[str, float]
    intervals: Mapping[str, tuple[float, float]]


class Period(msgspec.Struct, frozen=True):
    """The samples whose predictions were made from `start` up to `end`."""

    start: float
    end: float
    values: Mapping[str, float]
    intervals: Mapping[str, tuple[float, float]]
    mature: bool = True
    """False while many of the period's labels are still to come."""
    corrected: bool = False
    """Whether the values are weighted for coverage."""
    outdated: bool = False
    """Whether it is older than the records, and was computed under other options than today's."""


class Watched(Protocol):
    """A monitor, as the page, Prometheus and the terminal see it."""

    @property
    def name(self) -> str: ...

    @property
    def settings(self) -> "Settings": ...

    @property
    def connection(self) -> Connection: ...

    def view(self) -> View: ...

    def groups(self, keys: Sequence[str] | None = None) -> list[Group]:
        """Every group, with at least `keys`. Of many, some are seconds old, to spare the stream."""

    def group(self, name: str) -> sm.Suite | None:
        """One group's window, up to date."""

    def extent(self) -> tuple[float, float] | None:
        """From the start of history's first period to the end of its last."""

    def history(
        self, group: str | None = None, *, since: float | None = None, step: float | None = None
    ) -> list[Period]:
        """The periods that hold samples, oldest first. Older ones are longer; none under `step`."""
