"""How the items of an iterator reach a metric.

`Feed._take` reads an item of any shape and explains what is wrong with it, but is slow. The items
of a stream are usually alike, so it generates a fast loop for the shape that it saw. From then on
it gets only the items that the loop cannot read.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import Any

import numpy as np

import streammetrics as sm

from ..breakdown import layers
from ..decode import Fields, Record, Samples
from ..errors import brief
from ..tasks import values_for
from . import shortcuts

_NO_PAIRS = (Mapping, Set, str, bytes)


class Feed:
    """Gives items to `metric`. The options are those of `consume`."""

    def __init__(
        self,
        metric: sm.Metric,
        style: shortcuts.Style,
        *,
        true: str | None = None,
        pred: str | Sequence[str] | None = None,
        weight: str | None = None,
        time: str | None = None,
        by: str | Sequence[str] | None = None,
        skipped: Counter[str] | None = None,
    ) -> None:
        check_wiring(metric, time, by, skipped)
        self.metric, self.style, self.skipped = metric, style, skipped
        self.fields: Fields | None = None
        self._next_index: int | None = 0
        self._next_attempt = 0
        if true is not None and pred is not None:
            values = values_for(metric)
            self.fields = Fields(
                values, true=true, pred=pred, weight=weight, time=time, by=by, bounded=False
            )
            check_models(metric, len(self.fields.models))
        elif true or pred or weight or time or by:
            raise TypeError("to read the fields of records, pass both true= and pred=")
        self._use(shortcuts.NO_SHAPE_YET if self.fields else shortcuts.for_pairs(_as_tuple))

    def runs(self, items: Any) -> Iterator[Any]:
        """The runs of the loop. Each ends with the items, or after one that the loop cannot read.

        The caller must finish a run, by iterating over it or awaiting it, before the next.
        """
        while (index := self._next_index) is not None:
            self._next_index = None
            yield self._loop(items, index)

    def _use(self, shortcut: shortcuts.Shortcut) -> None:
        self._loop = shortcut.loop(self.metric.update, self._take, self.style)

    def _take(self, index: int, item: Any) -> None:
        """Count the item, or skip it, or raise `InvalidSample`."""
        try:
            if self.fields is None:
                self.metric.update(*_as_tuple(item))
            else:
                self._take_record(self.fields, index, item)
        except sm.InvalidSample as error:
            if self.skipped is None:
                raise error.at(index) from None
            count_refusals(self.skipped, [error.reason])
        self._next_index = index + 1

    def _take_record(self, fields: Fields, index: int, item: Any) -> None:
        record, topics = (item.payload, [item.topic]) if type(item) is Record else (item, [])
        samples = fields.read([record], topics)
        if self.skipped is not None:
            refused = self.metric.update_valid(**arguments(samples))
            count_refusals(self.skipped, [rejection.reason for rejection in samples.rejected])
            count_refusals(self.skipped, [fields.rejection(error, 0).reason for error in refused])
        elif samples.rejected:
            raise sm.InvalidSample(str(samples.rejected[0]))
        else:
            self.metric.update_many(**arguments(samples))
        # Where the shape keeps changing, a new shortcut for each item would only add to its cost.
        if len(samples) == 1 and index >= self._next_attempt:
            self._next_attempt = index + 16
            if shortcut := shortcuts.for_records(fields, item):
                self._use(shortcut)


def check_wiring(metric: sm.Metric, time: object, by: object, skipped: object) -> None:
    """Refuse options that do not go with the metric, before any sample is blamed for it."""
    if not isinstance(metric, sm.Metric):
        raise TypeError(f"expected a metric, such as streammetrics.MAE(), not {brief(metric)}")
    if not (skipped is None or isinstance(skipped, Counter)):
        raise TypeError("skipped= takes a collections.Counter, which counts bad samples by reason")
    kinds = set(map(type, layers(metric)))
    if bool(by) != (sm.GroupBy in kinds):
        raise TypeError("by= and GroupBy go together: by= names the field that has the group")
    if time is not None and not {sm.Sliding, sm.Tumbling, sm.Fading} & kinds:
        raise TypeError("time= is unused: wrap the metric in Sliding, Tumbling or Fading")


def check_models(metric: sm.Metric, count: int) -> None:
    """`count` is the number of models that `pred=` names."""
    if count != 1 + isinstance(layers(metric)[-1], sm.Paired):
        raise TypeError('pred= names one model, or two for Paired, as in pred=["old", "new"]')


def arguments(samples: Samples) -> dict[str, Any]:
    """The samples as the arguments of `update_many` and `update_valid`."""
    stamps = {"t": samples.time, "key": samples.key}
    given = {name: column for name, column in stamps.items() if column is not None}
    pred = (samples.pred, *samples.others.values()) if samples.others else samples.pred
    return {"y_true": samples.true, "y_pred": pred, "w": samples.weight, **given}


def count_refusals(skipped: Counter[str], reasons: Iterable[str] | Mapping[str, int]) -> None:
    """Add to `skipped`, which tells at most 100 reasons apart, so that it stays small."""
    for reason, count in Counter(reasons).items():
        skipped[reason if reason in skipped or len(skipped) < 100 else "other reasons"] += count


def _as_tuple(item: Any) -> tuple[Any, ...]:
    if type(item) is np.ndarray:
        item = item.tolist()
    if type(item) is list or not isinstance(item, _NO_PAIRS):
        try:
            if len(parts := tuple(item)) in (2, 3):
                return parts
        except TypeError:
            pass
    raise sm.InvalidSample(
        f"{brief(item)} is not (y_true, y_pred) or (y_true, y_pred, w); "
        "for records, name their fields with true= and pred="
    )
