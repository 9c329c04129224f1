"""What others may read of a monitor. Everything handed out is a copy, safe in any thread."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Protocol

import msgspec

import streammetrics as sm

from ..alerts.view import AlertingView
from ..breakdown import Contest
from ..decode.refusals import with_value
from ..records.frame import Frame, Records
from ..sources.source import State

if TYPE_CHECKING:
    from ..alerts import Supervisor
    from .scoring import Scorer
    from .settings import Settings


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
    """Labels that replaced a different one."""
    redelivered: int = 0
    """Sent again by the broker and skipped. They are in no other count."""
    uncertain: int = 0
    """Messages that the source could not tell from a redelivery."""
    wrong_clock: int = 0
    """Samples whose time was in the future, or already older than the window, when they came."""


class Reason(msgspec.Struct, frozen=True):
    """One cause of rejections, with its latest example: a stranger's text, to be shown as text."""

    reason: str
    count: int
    topic: str
    example: str
    time: float
    hint: str = ""
    """Advice that comes from the data, such as the field that was probably meant."""

    def __str__(self) -> str:
        text = with_value(self.reason, self.example) if self.example else self.reason
        return f"{text}; {self.hint}" if self.hint else text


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
    """Seconds from a prediction to its label; NaN before the first."""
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


class Storage(msgspec.Struct, frozen=True):
    """The records that a monitor holds."""

    records: int = 0
    bytes: int = 0
    oldest: float | None = None
    """When the oldest prediction that is still kept was made."""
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
    models: tuple[str, ...] = ()
    """The champion and then the challengers, if there are any."""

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
    field: str | None = None
    """With several `--by`, the one field that this group goes by; None if it goes by all."""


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

    def groups(self, keys: Sequence[str] | None = None, hurry: bool = False) -> list[Group]:
        """Every group, with at least `keys`. Of many, some are seconds old, to spare the stream.

        In a `hurry`, those that there was no time to compute are left out.
        """

    def group(self, name: str, *, total: bool = False) -> sm.Suite | None:
        """One group's window as it is shown, up to date; or its labelled pairs of all time."""

    def model(self, name: str, *, group: str | None = None, total: bool = False) -> sm.Suite | None:
        """The same for a challenger. It has no total for a group."""

    def extent(self) -> tuple[float, float] | None:
        """From the start of history's first period to the end of its last."""

    def history(
        self,
        group: str | None = None,
        *,
        since: float | None = None,
        until: float | None = None,
        step: float | str | None = None,
        keys: Sequence[str] | None = None,
        model: str | None = None,
        seconds: float = ...,
    ) -> list[Period]:
        """The periods that hold samples, oldest first. Older ones are longer; none under `step`.

        Those that `seconds` of CPU time do not reach, going from the newest, have only "n".
        """

    def samples(
        self,
        *,
        group: str | None = None,
        since: float | None = None,
        until: float | None = None,
        wrong: bool = False,
        limit: int = 100_000,
    ) -> Frame:
        """The newest labelled records that meet these conditions, oldest first."""

    @property
    def scorer(self) -> "Scorer": ...

    @property
    def records(self) -> Records: ...

    @property
    def supervisor(self) -> "Supervisor | None": ...
