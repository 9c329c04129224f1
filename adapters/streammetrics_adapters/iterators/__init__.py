"""Feeding a metric from any iterable, plain or asynchronous.

Each item is counted before the next is asked for, so the metric is current even on a slow stream.
"""

from collections import Counter
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator, Sequence
from itertools import chain
from typing import TypedDict, TypeVar, Unpack

import streammetrics as sm

from .feed import Feed
from .shortcuts import Style

T = TypeVar("T")
M = TypeVar("M", bound=sm.Metric)


class FeedOptions(TypedDict, total=False):
    """The fields of each item, and what to do with a bad one; see `consume`."""

    true: str | None
    pred: str | Sequence[str] | None
    weight: str | None
    time: str | None
    by: str | Sequence[str] | None
    skipped: Counter[str] | None


def consume(items: Iterable[object], metric: M, **options: Unpack[FeedOptions]) -> M:
    """Feed all `items` to `metric`, and return it.

    An item is `(y_true, y_pred)` or `(y_true, y_pred, w)`. With `true=` and `pred=` it is a record
    (a mapping, a sequence or an object), and they name its fields, as do `weight=`, `time=` for
    windows and `by=` for groups.

    A bad item raises `InvalidSample` and changes nothing; those before it stay counted. Pass a
    `Counter` as `skipped=` to go on instead: it counts the bad ones by reason.

    >>> consume([(3, 2.5), (5, 5.5)], sm.MAE())
    MAE(): 0.5 (n=2)
    >>> rows = [{"y": "3", "model": {"out": 2.0}}, {"y": None, "model": {"out": 1.0}}]
    >>> skipped = Counter()
    >>> consume(rows, sm.MAE(), true="y", pred="model.out", skipped=skipped), skipped
    (MAE(): 1 (n=1), Counter({"'y' is empty": 1}))
    """
    for _ in Feed(metric, Style(asynchronous=False, yields=False), **options).runs(_rows(items)):
        pass
    return metric


def track(items: Iterable[T], metric: sm.Metric, **options: Unpack[FeedOptions]) -> Iterator[T]:
    """Yield each item, a skipped one too, once `metric` has it. The options are `consume`'s.

    >>> mae = sm.MAE()
    >>> [mae.get() for _ in track([(1, 2), (1, 4)], mae)]
    [1.0, 2.0]
    """
    feed = Feed(metric, Style(asynchronous=False, yields=True), **options)
    return chain.from_iterable(feed.runs(_rows(items)))


async def aconsume(items: AsyncIterable[object], metric: M, **options: Unpack[FeedOptions]) -> M:
    """`consume` for an asynchronous iterable."""
    for run in Feed(metric, Style(asynchronous=True, yields=False), **options).runs(aiter(items)):
        await run
    return metric


async def atrack(
    items: AsyncIterable[T], metric: sm.Metric, **options: Unpack[FeedOptions]
) -> AsyncIterator[T]:
    """`track` for an asynchronous iterable."""
    for run in Feed(metric, Style(asynchronous=True, yields=True), **options).runs(aiter(items)):
        async for item in run:
            yield item


def _rows(items: Iterable[T]) -> Iterator[T]:
    if hasattr(items, "columns"):
        raise TypeError("for a table, pass its columns to metric.update_many")
    return iter(items)
