"""Making records of the columns in the journal's entries: each gets its model and its time."""

import math
from collections.abc import Callable, Sequence
from itertools import chain, groupby
from typing import Any

import numpy as np

from ..errors import brief
from ..records.frame import ARRIVAL, GROUP, PRED, TIME, Array, Frame, column, concatenate
from .archive import Archive
from .intake import FURTHER, MODEL, Entry, Rejected
from .scoring import MAX_MODELS

MAX_SKEW = 300.0
"""A sender's clock may be ahead by so many seconds before it is called wrong."""
_YEAR_1990 = 631_152_000
"""An earlier time is that of a clock which was never set."""
_TOO_OLD = "Some were older than the window when they came, as in a backlog, and fill the past."
_IMPOSSIBLE = "Some are dated in the future or before 1990, and go by their arrival."


class RecordAssembler:
    """`reject` gets the predictions of models past the limit.

    `on_wrong_clock` gets an explanation, a number of records, and the group of each.
    """

    def __init__(
        self,
        archive: Archive,
        reject: Callable[[float, Sequence[Rejected]], None],
        on_wrong_clock: Callable[[float, str, int, Sequence[str]], None],
    ) -> None:
        self._archive, self._reject, self._on_wrong_clock = archive, reject, on_wrong_clock

    def records(self, entries: Sequence[Entry]) -> Frame:
        """One frame for entries that are all live or all imported."""
        frames = []
        parts = [(entry.time, part) for entry in entries for part in entry.parts]
        # Many small batches with the same columns are joined as lists, which is quicker.
        for names, alike in groupby(parts, lambda part: tuple(part[1])):
            arrivals, run = zip(*alike, strict=True)
            columns = {n: column(list(chain.from_iterable(p[n] for p in run))) for n in names}
            columns[ARRIVAL] = np.repeat(arrivals, [len(part[names[0]]) for part in run])
            frames.append(self._by_model(arrivals[-1], columns))
        return self._dated(concatenate(frames), entries[-1].time, live=not entries[0].imported)

    def _by_model(self, now: float, columns: dict[str, Array]) -> Frame:
        """Put each prediction in the column of its model."""
        archive, models = self._archive, self._archive.meta.models
        for name in [name for name in columns if name.startswith(FURTHER)]:
            columns[models[name.removeprefix(FURTHER)]] = columns.pop(name)
        if PRED not in columns:
            return Frame(columns)
        predictions, names = columns.pop(PRED), columns.pop(MODEL, None)
        if names is None:
            return Frame(columns | {archive.scorer.champion: predictions})
        taken = np.zeros(len(names), bool)
        for name in dict.fromkeys(names.tolist()):
            if name in models or len(models) < MAX_MODELS:
                archive.register_model(name)
                taken |= (own := names == name)
                blank: Any = None if predictions.dtype == object else math.nan
                columns[models[name]] = np.where(own, predictions, blank)
        if not taken.all():
            reason = f"{archive.settings.model!r} names over {MAX_MODELS} models"
            example = brief(names[~taken][-1])
            self._reject(now, [Rejected(reason, int((~taken).sum()), "", example, "")])
        return Frame(columns).take(taken)

    def _dated(self, records: Frame, now: float, live: bool) -> Frame:
        """Give each record its time: its own if that is plausible, and else its arrival."""
        arrivals, times = records[ARRIVAL], records[TIME]
        if TIME not in records:
            return records.having({TIME: arrivals})
        if live:
            window, unset = self._archive.settings.window_seconds, times < _YEAR_1990
            oldest = arrivals - max(window if math.isfinite(window) else 3600, MAX_SKEW)
            self._report(now, _TOO_OLD, records.take(~unset & (times < oldest)))
            self._report(now, _IMPOSSIBLE, records.take(unset | (times > arrivals + MAX_SKEW)))
            times = np.where(unset, arrivals, times)
        return records.having({TIME: np.fmin(times, arrivals)})

    def _report(self, now: float, explanation: str, records: Frame) -> None:
        if len(records):
            viewed = self._archive.scorer.view(records)
            groups = viewed[GROUP].tolist() if GROUP in viewed else []
            self._on_wrong_clock(now, explanation, len(records), groups)
