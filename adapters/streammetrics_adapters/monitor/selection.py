"""Choosing records by their time, group, id or value."""

import math

import msgspec
import numpy as np

from ..records.chunks import is_prediction
from ..records.frame import ID, LABEL, PRED, TIME, Frame, Mask
from .scoring import Scorer


class RecordFilter(msgspec.Struct, frozen=True, kw_only=True):
    """The predictions that meet all the conditions that are given."""

    since: float = -math.inf
    until: float = math.inf
    group: str | None = None
    ids: tuple[str, ...] = ()
    value: float | None = None
    """A number that the truth or the prediction equals, such as a sensor's code for a fault."""
    wrong: bool = False

    @property
    def is_span(self) -> bool:
        """Whether it selects by time alone."""
        return self == RecordFilter(since=self.since, until=self.until)

    def rows(self, scorer: Scorer, records: Frame) -> Mask:
        times, viewed = records[TIME], scorer.view(records)
        rows: Mask = is_prediction(records) & (self.since <= times) & (times < self.until)
        if self.group is not None:
            rows &= scorer.in_group(viewed, self.group)
        if self.ids:
            rows &= np.fromiter(
                map(set(self.ids).__contains__, records[ID].tolist()), bool, len(records)
            )
        if self.value is not None:
            rows &= (viewed[LABEL] == self.value) | (viewed[PRED] == self.value)
        if self.wrong:
            rows &= scorer.is_sample(records)
            rows[rows] = scorer.loss(viewed.take(rows)) > 0
        return rows
