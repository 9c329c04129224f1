"""The metrics that one pass feeds."""

import math
from typing import Any

import streammetrics as sm

from ..decode import Role
from ..decode.scoring import Field, feed, take
from ..errors import InputError
from ..options import Options
from .batch import RowBatch
from .excerpt import Excerpt
from .results import Results

MAX_WINDOWS = 100_000
"""Over all groups. Each holds a suite."""
MAX_SPAN = 10**9


class Scoreboard:
    """A metric for each model, each challenger's pair, and each of several `--by` fields."""

    def __init__(self, options: Options, excerpt: bool) -> None:
        self._options = options
        self._excerpt = Excerpt(options) if excerpt else None
        self._timed = options.window is not None and options.window_size is None
        self._models: dict[str, sm.Metric] = {}
        self._pairs: dict[str, Any] = {}
        self._alone: dict[tuple[str, str], Any] = {}

    def add(self, batch: RowBatch) -> None:
        for model, prediction in batch.predictions.items():
            if model not in self._models:
                self._models[model] = self._new_metric()
            batch.refuse(
                feed(self._models[model], batch.fields | {"pred": prediction}, batch.labelled)
            )
        if len(batch.predictions) > 1:
            self._add_pairs(batch)
        if len(batch.by) > 1:
            self._add_alone(batch)
        if self._excerpt:
            self._excerpt.add(batch)
        if self._timed:
            self._check_windows()

    def results(self) -> Results:
        results = Results(self._models)
        results.pairs = {name: pair.snapshot() for name, pair in self._pairs.items()}
        results.excerpt = self._excerpt
        for (model, field), groups in self._alone.items():
            named = {f"{field}={key}": groups[key].snapshot() for key in sorted(groups, key=str)}
            results.alone.setdefault(model, {}).update(named)
        return results

    def _new_metric(self) -> sm.Metric:
        options = self._options
        if self._timed and options.window:
            # A log may hold any time, in any order: no row is too old, and none too new.
            windows = sm.Tumbling(
                options.suite(),
                options.window,
                timezone=options.timezone,
                keep=MAX_SPAN,
                max_skew=math.inf,
            )
            return options.grouped(windows)
        return options.grouped(self._latest(options.suite()))

    def _latest(self, metric: sm.Metric) -> sm.Metric:
        """`metric` over the last rows, if the window is a number of them."""
        return metric if self._timed else self._options.windowed(metric)

    def _add_pairs(self, batch: RowBatch) -> None:
        """A verdict is on the rows of the overall figures, which may be each group's last."""
        options, labelled = self._options, batch.labelled
        rows = slice(None) if labelled.all() else labelled
        by_group = bool(options.window_size and options.by)
        roles: dict[Role, str] = {"true": "y_true", "weight": "w"}
        roles |= {"key": "key"} if by_group else {}
        shared = {roles[r]: take(f.values, rows) for r, f in batch.fields.items() if r in roles}
        champion, *others = (take(field.values, rows) for field in batch.predictions.values())
        for name, challenger in zip(list(batch.predictions)[1:], others, strict=True):
            if name not in self._pairs:
                pair = self._latest(sm.Paired(options.suite()))
                self._pairs[name] = options.grouped(pair) if by_group else pair
            self._pairs[name].update_valid(y_pred=(champion, challenger), **shared)

    def _add_alone(self, batch: RowBatch) -> None:
        for name, keys in batch.by.items():
            fields: dict[Role, Field] = batch.fields | {
                "key": batch.fields["key"]._replace(values=keys)
            }
            fields.pop("time", None)
            for model, prediction in batch.predictions.items():
                if (model, name) not in self._alone:
                    self._alone[model, name] = self._options.grouped(
                        self._latest(self._options.suite())
                    )
                feed(self._alone[model, name], fields | {"pred": prediction}, batch.labelled)

    def _check_windows(self) -> None:
        for metric in self._models.values():
            if isinstance(metric, sm.Wrapper) and metric.late:
                raise InputError(
                    f"the times lie over {MAX_SPAN:,} windows apart; "
                    "look for a wrong time, or pass a longer --window"
                )
            parts: Any = metric.values() if isinstance(metric, sm.GroupBy) else [metric]
            if sum(len(part.windows()) for part in parts) > MAX_WINDOWS:
                raise InputError(f"there are over {MAX_WINDOWS:,} windows; pass a longer --window")
