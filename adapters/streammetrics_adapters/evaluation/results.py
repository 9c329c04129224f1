"""What an evaluation, or a merge of several, found."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import msgspec

import streammetrics as sm

from ..breakdown import UNDEFINED, Breakdown, Contest, contest

if TYPE_CHECKING:
    from .excerpt import Excerpt


class Results(dict[str, sm.Metric]):
    """The metric of each model, corrected for coverage where need be. The first is the champion."""

    def __init__(self, models: Mapping[str, sm.Metric]) -> None:
        super().__init__(models)
        self.pairs: dict[str, Any] = {}
        """By challenger, the `Paired` of the champion and it."""
        self.alone: dict[str, dict[str, sm.Metric]] = {}
        """By model, the groups of each of several grouping fields, named like `site=north`."""
        self.uncorrected: Results | None = None
        """Of the labelled pairs as they are, if the models' metrics are corrected."""
        self.undefined: dict[str, frozenset[str]] = {}
        """By model, the keys that depend on predictions of which none has a label."""
        self.notes: list[str] = []
        self.method: dict[str, str] = {}
        """How the figures were made, for the HTML report."""
        self.excerpt: Excerpt | None = None

    def merge(self, other: "Results") -> "Results":
        """Take in the results of the same models on other rows."""
        for name, metric in self.items():
            metric.merge(other[name])
        for name, keys in other.undefined.items():
            self.undefined[name] = keys.union(self.undefined.get(name, ()))
        if self.pairs.keys() == other.pairs.keys():
            for name, pair in self.pairs.items():
                pair.merge(other.pairs[name])
        else:
            self.pairs = {}
            self.notes = ["There is no verdict, because the states do not all name one champion."]
        return self

    def contests(self) -> list[Contest]:
        """The verdict on each challenger."""
        return [self._contest(challenger) for challenger in self.pairs]

    def _contest(self, challenger: str) -> Contest:
        found = contest(next(iter(self)), challenger, self.pairs[challenger])
        if not self.undefined:
            return found
        return msgspec.structs.replace(  # a difference depends on every band of one of the models
            found,
            verdict="unknown",
            verdicts=dict.fromkeys(found.verdicts, "unknown"),
            differences=dict.fromkeys(found.differences, math.nan),
            intervals=dict.fromkeys(found.intervals, UNDEFINED),
        )

    def breakdowns(self) -> dict[str, Breakdown]:
        parts = {name: Breakdown(metric) for name, metric in self.items()}
        for name, part in parts.items():
            part.alone = dict(self.alone.get(name, {}))
            if keys := self.undefined.get(name):
                from ..coverage import blanked

                part.whole = blanked(part.whole, keys)
                cells: Any
                for cells in (part.groups, part.windows, part.alone):
                    cells.update({where: blanked(cell, keys) for where, cell in cells.items()})
        return parts
