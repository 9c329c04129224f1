"""The executors' side of `evaluate`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa

import streammetrics as sm

from ..breakdown import layers
from ..decode import BadValue, ClassValues, Label, Path, Role, Values
from ..decode.arrow import python_values, read_column
from ..decode.refusals import Empty
from ..decode.scoring import Field, Refusal, feed, read_field
from ..decode.selection import Selection
from ..iterators.feed import count_refusals
from ..tasks import values_for


class Partial(msgspec.Struct):
    """One partition's result. An error travels as data, since Spark would retry a raised one."""

    state: bytes = b""
    skipped: dict[str, int] = {}
    error: str = ""
    unmergeable: bool = False

    def batch(self) -> pa.RecordBatch:
        return pa.record_batch({"part": [msgspec.msgpack.encode(self)]})


class Selected(NamedTuple):
    """A wanted field: `name` as the user gave it, and its `path` in the selected columns."""

    role: Role
    name: str
    path: str


@dataclass
class Job:
    """What runs on the executors. `empty` is the metric, and `skip` says to go on at a bad row."""

    empty: bytes
    wanted: list[Selected]
    skip: bool
    spellings: list[Label] | None = None

    @property
    def pair(self) -> list[Selected]:
        """The truth and the predictions, which are the first fields."""
        return [field for field in self.wanted if field.role in ("true", "pred")]

    def spell(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """The labels in a partition's truths and predictions."""
        values = values_for(sm.from_bytes(self.empty))
        assert isinstance(values, ClassValues)
        for batch in filter(len, batches):
            columns, _ = _pick(batch, self.pair)
            for (role, _, _), raw in zip(self.wanted, columns, strict=False):
                read_column(values, role, raw)
        labels = [msgspec.msgpack.encode(label) for label in set(values.labels.values())]
        yield pa.record_batch({"label": pa.array(labels, pa.binary())})

    def score(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        metric, skipped = sm.from_bytes(self.empty), Counter[str]()
        values = values_for(metric)
        if isinstance(values, ClassValues) and self.spellings is not None:
            values = replace(values, known=self.spellings)
        for batch in filter(len, batches):
            columns, unread = _pick(batch, self.wanted)
            by_role: dict[Role, dict[str, Any]] = {}
            for (role, name, _), raw in zip(self.wanted, columns, strict=True):
                by_role.setdefault(role, {})[name] = raw
            refusals = _feed(metric, values, by_role) if len(columns[0]) else []
            if (unread or refusals) and not self.skip:
                named = {name: raw for role in by_role.values() for name, raw in role.items()}
                yield Partial(error=unread[0] if unread else refusals[0].describe(named)).batch()
                return
            count_refusals(skipped, [*unread, *(refusal.reason for refusal in refusals)])
        yield Partial(metric.to_bytes(), skipped).batch()

    def merge(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        metric, skipped = sm.from_bytes(self.empty), Counter[str]()
        for data in (data for batch in batches for data in batch["part"]):
            part = msgspec.msgpack.decode(data.as_py(), type=Partial)
            try:
                if not part.error:
                    metric.merge(sm.from_bytes(part.state))
            except sm.MergeError as error:
                part = Partial(error=str(error), unmergeable=True)
            if part.error:
                yield part.batch()
                return
            count_refusals(skipped, part.skipped)
        yield Partial(metric.to_bytes(), skipped).batch()


def _pick(batch: pa.RecordBatch, wanted: list[Selected]) -> tuple[list[Any], list[str]]:
    """Each field's raw column, and the reason for each row that holds no sample."""
    if [field.path for field in wanted] == batch.schema.names:
        return batch.columns, []
    rows = zip(*map(python_values, batch.columns), strict=True)
    records = [dict(zip(batch.schema.names, row, strict=True)) for row in rows]
    paths = [Path(field.path) for field in wanted]
    pair = [field.path for field in wanted if field.role in ("true", "pred")]
    refused: dict[int, BadValue] = {}
    picked = Selection(paths, paired=pair).pick(records, (), refused)
    return picked.columns, [f"the row {error}" for error in refused.values()]


def _feed(metric: sm.Metric, values: Values, raw: dict[Role, dict[str, Any]]) -> list[Refusal]:
    fields: dict[Role, Field]
    fields = {role: read_field(values, role, raw[role]) for role in raw if role != "pred"}
    if isinstance(layers(metric)[-1], sm.Paired):
        a, b = (read_field(values, "pred", dict([column])) for column in raw["pred"].items())
        both = (a.values, b.values), a.empty | b.empty, a.refusals + b.refusals
        fields["pred"] = Field(f"{a.name},{b.name}", *both, a.unlisted or b.unlisted)
    else:
        fields["pred"] = read_field(values, "pred", raw["pred"])
    true, pred = fields["true"], fields["pred"]
    refusals = feed(metric, fields, ~(true.empty | pred.empty))
    for field, rows in ((true, true.empty), (pred, pred.empty & ~true.empty)):
        refusals += [Refusal(int(row), field.name, Empty()) for row in rows.nonzero()[0]]
    return refusals
