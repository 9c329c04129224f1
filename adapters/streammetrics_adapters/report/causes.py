"""From a fall to its cause: the segments that explain the added loss, and their worst samples."""

import heapq
import io
import math
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import quote

import msgspec

from .. import text
from ..records.frame import BY, FEATURE, GROUP, ID, LABEL, PRED, TIME, Frame, as_objects
from ..signals import segments
from ..signals.search import Selector
from ..signals.segments import LOSS, Segment
from ..tasks import Task
from . import tables
from .content import Cell, Listing
from .spreadsheet import write_csv

WORST_LISTED = 100

_HEADINGS = {ID: "Id", LABEL: "Truth", PRED: "Prediction", LOSS: "Loss", TIME: "Time (UTC)"}


class Diagnosis:
    """Where the loss of some labelled samples lies. With `before`, where it has grown since."""

    def __init__(
        self, samples: Frame, task: Task, before: Frame | None = None, model: str = ""
    ) -> None:
        self._model = text.name(model, 40) or "the model"
        self.samples, self._task = segments.labelled_sample([samples], task), task
        self._before = segments.labelled_sample([before], task) if before else None
        self.searchable = any(c.startswith((BY, FEATURE, GROUP)) for c in self.samples.columns)
        self.segments: Sequence[Segment] = []
        if self.searchable:
            self.segments = segments.explain(self.samples, self._before)

    def listing(self) -> Listing:
        loss = text.heading(self._task.loss_name)
        rows = [
            [
                # The row goes by its field, since a range's ends move from one update to the next.
                Cell(segment.name, segment.field, link={"segment": segment.key}),
                tables.count(segment.n),
                *map(tables.number, (segment.loss, segment.loss_elsewhere)),
                tables.share(segment.explained),
            ]
            for segment in self.segments
        ]
        columns = ["Segment", "Samples", loss, "Elsewhere", "Added loss"]
        searched = text.counted(len(self.samples), "sample")
        change = "got worse since the reference" if self._before else "does worse than the rest"
        if rows:
            note = f"Where {self._model} {change}, among {searched}."
        else:
            note = f"Among {searched}, no group or feature {change} by more than chance explains."
        order = "Added loss is a share of all the loss; the most comes first." if rows else ""
        return Listing("Segments", note, 2, columns, rows, order)

    def worst(self, key: str | None) -> Listing:
        """The largest losses in the segment with that key, or among all samples if it is None."""
        found = segments.worst([self.samples], self._task, key, WORST_LISTED)
        others = [name for name in found.columns if name.startswith((BY, FEATURE))]
        names = [name for name in _HEADINGS if name in found and found.has(name).any()] + others
        columns = [_HEADINGS.get(name) or text.name(name.partition(":")[2], 40) for name in names]
        rows = list(zip(*(_values(found, name) for name in names), strict=True))
        cells = [list(map(_cell, row)) for row in rows]
        if TIME in names:  # sorted and aligned as a number, so that it is never wrapped
            for row, time in zip(cells, found[TIME].tolist(), strict=True):
                row[names.index(TIME)].value = time
        note, order = ("", "The largest loss first.") if rows else ("There are no mistakes.", "")
        listing = Listing("Worst samples", note, 6, columns, cells, order, anchor="segment")
        listing.scope = _segment_name(key) if key else ""
        if rows:
            file = io.StringIO()
            write_csv([columns, *rows], file)
            address = f"data:text/csv;charset=utf-8,{quote(file.getvalue(), errors='replace')}"
            listing.links = [("Download these", address)]
        return listing

    def report(self) -> Iterator[Listing]:
        """The segments, and for each its worst samples, which a report shows after a click."""
        if self.searchable:
            yield self.listing()
        for segment in self.segments:
            listing = self.worst(segment.key)
            listing.only_with = {"segment": segment.key}
            yield listing


def _segment_name(key: str) -> str:
    """The name comes from the key, since a chosen segment may have left the list by now."""
    bounds = msgspec.json.decode(key, type=Selector)._asdict()
    return Segment(**bounds, n=0, share=0, loss=0, loss_elsewhere=0, explained=0).name


def _values(frame: Frame, name: str) -> list[Any]:
    values = as_objects(frame[name]).tolist()
    return [t and text.moment(t) for t in values] if name == TIME else values


def _cell(value: Any) -> Cell:
    if value is None:
        return Cell(text.DASH, math.nan)
    if isinstance(value, float):
        return Cell(
            f"{value:.0f}" if value % 1 == 0 and abs(value) < 1e16 else f"{value:.6g}", value
        )
    if isinstance(value, dict):  # scores by class or label, or forecasts by quantile
        largest = heapq.nlargest(3, value, key=value.__getitem__)
        parts = [
            str(key) if set(value.values()) == {1} else f"{key}: {value[key]:.4g}"
            for key in largest
        ]
        return tables.words(", ".join(parts + ["…"] * (len(value) > 3)))
    return tables.words(str(value))
