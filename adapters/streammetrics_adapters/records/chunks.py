"""The status of a record, and the summary of a chunk of records."""

import enum
import math

import msgspec

from .frame import Frame, Mask

POSITION, STATUS = "position", "status"
FILED = "filed"
"""This column is 1 where a labelled record has been added to the stored history."""
CHUNK_ROWS = 4096
ROW_BITS = 12
"""A position is the chunk's number, followed by so many bits for the row."""
CHUNK_CELLS = 1 << 16
"""A chunk is also full at so many predicted values, since a prediction may list many classes."""


class Status(enum.IntEnum):
    """A record's stage in the join. The numbers are stored, and their order matters."""

    LABELLED = 0
    DEFAULTED = 1
    """A prediction that was given `--default-label` when its wait was over."""
    WAITING = 2
    EXPIRED = 3
    """A prediction whose wait is over. It still takes a label for as long as it is kept."""
    REFUSED = 4
    """A labelled prediction that the metrics cannot take, such as one of a class too many."""
    EARLY = 5
    """A label that came before its prediction, and waits for it."""
    MATCHED = 6
    """An early label whose prediction has come. Other groups may yet predict the same id."""
    UNMATCHED = 7
    """An early label whose wait is over."""
    COUNTED = 8
    """Only the id of a sample from before records were kept, so that repeats are recognised."""


def is_scored(records: Frame) -> Mask:
    return records[STATUS] <= Status.DEFAULTED


def is_prediction(records: Frame) -> Mask:
    return records[STATUS] <= Status.REFUSED


def is_waiting(records: Frame) -> Mask:
    mask: Mask = (records[STATUS] == Status.WAITING) | (records[STATUS] == Status.EARLY)
    return mask


def is_unfiled(records: Frame) -> Mask:
    mask: Mask = is_scored(records) & (records[FILED] != 1)
    return mask


class Chunk(msgspec.Struct, array_like=True, gc=False):
    """The summary of up to `CHUNK_ROWS` records that are stored together."""

    number: int
    first: float = math.inf
    last: float = -math.inf
    """The times of its oldest prediction and of its newest."""
    begun: float = 0.0
    arrived: float = 0.0
    """When its first record arrived, and its last."""
    waiting_since: float = math.inf
    """No record that still waits for its other half is older than this."""
    counts: tuple[int, ...] = (0,) * len(Status)
    """How many of its records have each status."""
    unfiled: int = 0
    """How many of its labelled records the stored history lacks."""
    appended: int = 0
    cells: int = 0
    """The number of rows that were appended, and the number of predicted values in them."""

    @property
    def scored(self) -> int:
        return self.counts[Status.LABELLED] + self.counts[Status.DEFAULTED]

    @property
    def predictions(self) -> int:
        return sum(self.counts[: Status.EARLY])

    @property
    def full(self) -> bool:
        return self.appended >= CHUNK_ROWS or self.cells >= CHUNK_CELLS
