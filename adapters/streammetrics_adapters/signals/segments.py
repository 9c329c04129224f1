"""Finding the segments of some samples that explain their added loss.

A segment is a group, a category of a feature, a range of one, or the samples that lack one.
"""

import math
from collections.abc import Iterable

import msgspec
import numpy as np

from ..errors import InputError, brief
from ..records.frame import (
    BY,
    FEATURE,
    GROUP,
    LABEL,
    PRED,
    TIME,
    WEIGHT,
    Array,
    Frame,
    Mask,
    concatenate,
)
from ..tasks import Task
from ..text import name
from .bins import numbers
from .search import Selector, dot, find_segment

LOSS = "loss"
# A segment that adds less than this share of what the largest adds is not worth a reader's time.
_LEAST_WORTH = 0.05


class Segment(msgspec.Struct, frozen=True, kw_only=True):
    """The samples whose `column` is from `low` to `high`, or `category`, or else missing."""

    column: str
    low: float | None = None
    high: float | None = None
    category: str | float | bool | None = None
    n: int
    share: float
    """Of all the samples."""
    loss: float
    loss_elsewhere: float
    explained: float
    """The loss that the segment adds, as a share of all the samples' loss."""

    @property
    def field(self) -> str:
        return self.column.removeprefix(FEATURE).removeprefix(BY)

    @property
    def name(self) -> str:
        field = name(self.field, 60)
        if self.low is None or self.high is None:
            missing = self.category is None
            return f"{field} missing" if missing else f"{field} = {name(self.category, 60)}"
        if self.low == self.high:
            return f"{field} = {self.low:.12g}"
        # Times and serial numbers need many digits to tell the ends apart.
        spread = math.log10(max(abs(self.low), abs(self.high)) / (self.high - self.low))
        digits = 3 + max(math.floor(spread), 0)
        low, high = (float(f"{end:.{digits}g}") for end in (self.low, self.high))
        return f"{field} {low:.15g} to {high:.15g}"

    @property
    def key(self) -> str:
        """Text from which `worst` can select these samples again."""
        return msgspec.json.encode(self._selector).decode()

    @property
    def _selector(self) -> Selector:
        return Selector(self.column, self.low, self.high, self.category)

    def select(self, frame: Frame) -> Mask:
        return self._selector.select(frame)


def explain(samples: Frame, before: Frame | None = None, limit: int = 5) -> list[Segment]:
    """The segments whose loss is higher than chance explains, those that add most first.

    The frames need the column `LOSS`. With `before`, a segment must also add more loss than it
    did there, which leaves out those that were always hard. Where nothing is wrong, the list is
    empty at least 19 times in 20.
    """
    if TIME in samples:
        samples = samples.take(samples[TIME].argsort(kind="stable"))
    samples = samples.take(np.isfinite(samples[LOSS]))
    before = before.take(np.isfinite(before[LOSS])) if before else None
    fields = [column for column in samples.columns if column.startswith(BY)]
    columns = [column for column in samples.columns if column.startswith(FEATURE)] + fields
    if GROUP in samples and len(fields) != 1:
        columns.append(GROUP)
    found: list[Segment] = []
    rest = samples
    while len(found) < limit and (selector := find_segment(rest, before, columns, LOSS)):
        inside = selector.select(rest)
        added = _added_loss(rest, inside)
        if before:
            was_inside = selector.select(before)
            scale = _weights(rest).sum() / _weights(before).sum()
            added -= max(_added_loss(before, was_inside), 0) * scale
            before = before.take(~was_inside)
        found.append(_describe(selector, samples, added))
        rest = rest.take(~inside)
    found.sort(key=lambda segment: -segment.explained)
    return [s for s in found if s.explained > _LEAST_WORTH * max(found[0].explained, 0)]


def _weights(frame: Frame) -> Array:
    return np.nan_to_num(numbers(frame[WEIGHT]), nan=1.0)


def _mean_loss(frame: Frame, rows: Mask) -> float:
    weights = _weights(frame)[rows]
    return float(dot(weights, frame[LOSS][rows]) / weights.sum()) if weights.sum() else 0.0


def _added_loss(frame: Frame, inside: Mask) -> float:
    """How much less loss there would be if the segment did as well as the other samples."""
    if inside.all():
        return 0.0
    gap = _mean_loss(frame, inside) - _mean_loss(frame, ~inside)
    return gap * float(_weights(frame)[inside].sum())


def _describe(selector: Selector, samples: Frame, added: float) -> Segment:
    inside, total = selector.select(samples), dot(_weights(samples), samples[LOSS])
    return Segment(
        **selector._asdict(),
        n=int(inside.sum()),
        share=float(inside.mean()),
        loss=_mean_loss(samples, inside),
        loss_elsewhere=_mean_loss(samples, ~inside),
        explained=float(added / total) if total else 0.0,
    )


def _with_loss(frame: Frame, task: Task) -> Frame:
    if LOSS in frame:
        return frame
    frame = frame.take(frame.has(LABEL) & frame.has(PRED))
    return frame.having({LOSS: task.loss(frame[LABEL], frame[PRED]) if frame else np.empty(0)})


def labelled_sample(frames: Iterable[Frame], task: Task, limit: int = 50_000) -> Frame:
    """The labelled records with their `LOSS`, or `limit` of them at random. The order is kept."""
    random = np.random.default_rng(0)
    parts: list[Frame] = []
    priorities, cutoff = [np.empty(0)], 1.0

    def thinned() -> tuple[Frame, Array]:
        whole, drawn = concatenate(parts), np.concatenate(priorities)
        rows = np.sort(drawn.argsort()[:limit])
        return whole.take(rows), drawn[rows]

    for frame in frames:
        drawn = random.random(len(frame))
        wanted = drawn < cutoff
        if LOSS not in frame:
            wanted &= frame.has(LABEL) & frame.has(PRED)
        parts.append(_with_loss(frame.take(wanted), task))
        priorities.append(drawn[wanted])
        if sum(map(len, parts)) > 2 * limit:
            whole, drawn = thinned()
            parts, priorities, cutoff = [whole], [drawn], drawn.max()
    return thinned()[0]


def worst(frames: Iterable[Frame], task: Task, key: str | None = None, limit: int = 100) -> Frame:
    """The mistakes with the largest `LOSS` in the segment of that `key`, or in all the records.

    Among equal losses the newest come first.
    """
    try:
        selector = None if key is None else msgspec.json.decode(key, type=Selector)
    except ValueError:
        raise InputError(f"{brief(key)} names no segment") from None
    found = Frame({})
    for frame in frames:
        frame = _with_loss(frame.take(selector.select(frame)) if selector else frame, task)
        found = concatenate([found, frame.take(frame[LOSS] > 0)])
        found = found.take(np.lexsort((-np.nan_to_num(found[TIME]), -found[LOSS]))[:limit])
    return found
