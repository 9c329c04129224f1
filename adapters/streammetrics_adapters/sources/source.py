"""What a monitor and its sources promise each other. The monitor knows no transport."""

import enum
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

from ..decode import Rejection

State = Literal["connecting", "live", "stalled", "refused", "stopped"]
"""`stalled` is unable to store. `refused` is turned away by the other side, for good."""


class Kind(enum.Flag):
    """What the messages on a topic hold. With both flags, each message may be either."""

    PREDICTION = enum.auto()
    LABEL = enum.auto()


@dataclass(slots=True)
class MessageBatch:
    """Messages that arrived together."""

    topics: Sequence[str]
    payloads: Sequence[Any]
    """The bytes of each message or, if `decoded`, the value that it holds."""
    kinds: Mapping[str, Kind]
    """What each of the topics carries."""
    decoded: bool = False
    checkpoint: bytes = b""
    """The source's own note, which is stored in the same transaction as the batch."""
    supersedes: bool = False
    """Whether `checkpoint` replaces all earlier ones."""
    redelivered: int = 0
    """How many messages the source left out because they had been stored before."""
    uncertain: int = 0
    """How many messages the source could not tell from a redelivery."""


class Receipt(NamedTuple):
    """How many records of a batch were stored, and why each of the others was not."""

    accepted: int
    rejected: list[Rejection]


class Stalled(OSError):
    """The monitor cannot store anything at present. Nothing of the batch was kept."""


class Outbox(Protocol):
    """Alerts that wait to be published. Any thread may call these methods."""

    def waiting(self) -> list[tuple[str, bytes]]:
        """The id and the payload of each, oldest first."""

    def done(self, ids: Sequence[str]) -> None:
        """Forget these, because they were delivered or can never be."""


class Inlet(Protocol):
    """A monitor, as its sources see it. Any thread may call these methods."""

    @property
    def outbox(self) -> Outbox: ...

    def submit(self, batch: MessageBatch) -> Receipt:
        """When this returns, the batch is on the disk and may be acknowledged. Raises `Stalled`."""

    def checkpoints(self) -> list[bytes]:
        """The stored checkpoints, oldest first, from the latest that superseded the others."""

    def save(self, name: str, data: bytes) -> None:
        """Store a small value under a name, at once. Raises `Stalled`."""

    def saved(self, name: str) -> bytes | None: ...

    def report(self, state: State, address: str, detail: str = "", backlog: bool = False) -> None:
        """Say how the connection stands. No wait ends unless it is live with no `backlog`."""

    def notice(self, kind: str, text: str | None, fault: bool = False) -> None:
        """Tell the user something, or withdraw it with None. A `fault` means figures are amiss."""

    def status(self) -> dict[str, Any]:
        """The monitor as the API shows it."""


class MessageSource(Protocol):
    """Fetches messages and submits them to an `Inlet`, in a thread that the service gives it."""

    dialling: bool
    """True while it waits for a connection, so that a stop need not wait for `run` to return."""

    def run(self, stop: threading.Event) -> None:
        """Return once `stop` is set. Raise `InputError` if the other side refuses for good."""
