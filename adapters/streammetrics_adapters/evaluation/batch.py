"""A batch of rows once its values are read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import streammetrics as sm

from ..decode import Role
from ..decode.arrow import Array
from ..decode.numbers import DecimalMark
from ..decode.samples import objects
from ..decode.scoring import Field, Mask, Refusal, feed
from .keys import Keys


@dataclass
class RowBatch:
    fields: dict[Role, Field]
    """The truth, and any weight, time, group key and model."""
    predictions: dict[str, Field]
    """By model. The first is the champion."""
    predicted: Mask
    """The rows that every model predicted, less repeats and those that are known to be bad."""
    by: dict[str, Keys] = field(default_factory=dict)
    """Each grouping field alone."""
    written: dict[str, Any] = field(default_factory=dict)
    """The features and the parts of the id, as the file has them. Only a sample is ever read."""
    decimal: DecimalMark | None = None
    ids: Array | None = None
    """The hash of each row's id and group."""
    refusals: list[Refusal] = field(default_factory=list)

    @property
    def labelled(self) -> Mask:
        """The rows to score."""
        return self.predicted & ~self.fields["true"].empty

    def refuse(self, refusals: list[Refusal]) -> None:
        if refusals:
            self.refusals += refusals
            self.predicted[[refusal.row for refusal in refusals]] = False

    def screen(self, suite: sm.Metric) -> None:
        """Refuse each row that `suite` would refuse for any model, so that no model counts it."""
        shared = {role: self.fields[role] for role in self.fields if role in ("true", "weight")}
        for prediction in self.predictions.values():
            self.refuse(feed(suite.empty(), shared | {"pred": prediction}, self.labelled))


def by_row(values: Any) -> Array:
    """One value for each row: columns for each class become mappings."""
    if not isinstance(values, Mapping):
        return np.asarray(values)
    rows = zip(*(column.tolist() for column in values.values()), strict=True)
    return objects([dict(zip(values, row, strict=True)) for row in rows])
