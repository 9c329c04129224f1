"""The driver's side of `evaluate`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NotRequired, TypedDict, TypeVar, Unpack

import msgspec
from pyspark.sql import Column, DataFrame

import streammetrics as sm

from ..breakdown import layers
from ..decode import ClassValues, Label, Role
from ..decode.fields import split_models
from ..iterators.feed import check_models, check_wiring, count_refusals
from ..tasks import values_for
from .executors import Job, Partial, Selected
from .paths import resolve

M = TypeVar("M", bound=sm.Metric)

_MAX_SPELLINGS = 10_000
_PARTS = "part binary"


class ColumnOptions(TypedDict):
    """Each is a path, such as "result.score", or an expression. See `evaluate`."""

    true: str | Column
    pred: str | Column | Sequence[str | Column]
    weight: NotRequired[str | Column | None]
    time: NotRequired[str | Column | None]
    by: NotRequired[str | Column | Sequence[str | Column] | None]
    skipped: NotRequired[Counter[str] | None]


def evaluate(df: DataFrame, metric: M, **columns: Unpack[ColumnOptions]) -> M:
    """Feed all rows of `df` to `metric`, and return it. No row reaches the driver.

    `true=` and `pred=` name the columns, as do `weight=`, `time=` for windows and `by=` for groups.
    A bad row, such as one with a null, raises `InvalidSample` and leaves `metric` as it was. Pass
    a `Counter` as `skipped=` to go on instead: it counts the bad rows by reason.
    """
    check_columns(metric, columns)
    if df.isStreaming:
        raise TypeError("for a stream, pass a Sink to writeStream.foreachBatch")
    pred = columns["pred"]
    spread = split_models(values_for(metric), pred).popitem()[1] if isinstance(pred, str) else []
    wanted, selected = _select(df, columns, spread)
    skipped = columns.get("skipped")
    job = Job(metric.empty().to_bytes(), wanted, skipped is not None)
    job = replace(job, spellings=_spellings(selected, metric, job))
    # One task merges the parts, so the driver gets one state however many partitions there are.
    parts = selected.mapInArrow(job.score, _PARTS).repartition(1).mapInArrow(job.merge, _PARTS)
    for (data,) in parts.collect():
        part = msgspec.msgpack.decode(data, type=Partial)
        if part.error:
            raise (sm.MergeError if part.unmergeable else sm.InvalidSample)(part.error)
        metric.merge(sm.from_bytes(part.state))
        if skipped is not None:
            count_refusals(skipped, part.skipped)
    return metric


def check_columns(metric: sm.Metric, columns: ColumnOptions) -> None:
    if unknown := columns.keys() - ColumnOptions.__annotations__.keys():
        raise TypeError(f"there is no option {unknown.pop()}=")
    if columns.get("true") is None or columns.get("pred") is None:
        raise TypeError("pass both true= and pred=")
    grouped = bool(_listed(columns.get("by")))
    check_wiring(metric, columns.get("time"), grouped, columns.get("skipped"))
    check_models(metric, len(_listed(columns["pred"])))
    for layer in layers(metric):
        counts = isinstance(layer, sm.Fading) and not isinstance(layer.half_life, str)
        if counts or isinstance(layer, sm.Rolling):
            raise TypeError(
                "a DataFrame's rows have no order, so there are no last ones; "
                "use Sliding, Tumbling or Fading with a length of time"
            )


def _listed(given: Any) -> list[str | Column]:
    return [] if given is None else [given] if isinstance(given, str | Column) else list(given)


def _select(
    df: DataFrame, columns: ColumnOptions, spread: list[str]
) -> tuple[list[Selected], DataFrame]:
    """Only the wanted columns, the truth and the prediction first, in types that Arrow carries."""
    roles: dict[Role, str]
    roles = {"true": "true", "pred": "pred", "weight": "weight", "time": "time", "key": "by"}
    named: dict[str, Any] = {**columns, "pred": spread or columns["pred"]}
    given = [(role, c) for role, option in roles.items() for c in _listed(named.get(option))]
    expressions, rests = zip(*(resolve(df, column) for _, column in given), strict=True)
    selected = df.select(*expressions)
    wanted = [
        Selected(role, column if isinstance(column, str) else name, f"c{i}{rests[i]}")
        for i, ((role, column), name) in enumerate(zip(given, selected.columns, strict=True))
    ]
    selected = selected.toDF(*(f"c{i}" for i in range(len(given))))
    for field in selected.schema:
        if field.dataType.simpleString() == "vector":
            from pyspark.ml.functions import vector_to_array

            selected = selected.withColumn(field.name, vector_to_array(selected[field.name]))
    return wanted, selected


def _spellings(selected: DataFrame, metric: sm.Metric, job: Job) -> list[Label] | None:
    """The classes, if they are text. Each partition must call "Cat" and "cat" by the same name."""
    values = values_for(metric)
    if not isinstance(values, ClassValues) or values.known is None:
        return None
    pair = selected.select(selected.columns[: len(job.pair)])
    found = set()
    if "string" in pair.schema.simpleString() or pair.schema.simpleString().count("struct<") > 1:
        spelled = pair.mapInArrow(job.spell, "label binary").distinct().limit(_MAX_SPELLINGS)
        found = {msgspec.msgpack.decode(label) for (label,) in spelled.collect()}
    return [*values.known, *sorted(found, key=lambda label: (type(label) is not str, str(label)))]
