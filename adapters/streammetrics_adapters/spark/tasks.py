"""The executors' side of `evaluate`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import pyarrow as pa

import streammetrics as sm

from ..decode import ClassValues, Label, Role
from ..decode.refusals import Empty
from ..decode.scoring import Refusal, feed, read_field
from ..iterators.feed import count_refusals
from ..tasks import values_for


class Part(msgspec.Struct):
    """What a task gives. An error travels as data: raised, it would be retried and then buried."""

    state: bytes = b""
    skipped: dict[str, int] = {}
    error: str = ""
    unmergeable: bool = False

    def batch(self) -> pa.RecordBatch:
        return pa.record_batch({"part": [msgspec.msgpack.encode(self)]})


@dataclass
class Job:
    """What runs on the executors. `names` has the role and name of each selected column."""

    empty: bytes
    names: list[tuple[Role, str]]
    spellings: list[Label] | None
    skip: bool

    def score(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        metric, skipped = sm.from_bytes(self.empty), Counter[str]()
        values = values_for(metric)
        if isinstance(values, ClassValues) and self.spellings is not None:
            values = replace(values, known=self.spellings)
        for batch in filter(len, batches):
            by_role: dict[Role, dict[str, Any]] = {}
            for (role, name), raw in zip(self.names, batch.columns, strict=True):
                by_role.setdefault(role, {})[name] = raw
            fields = {role: read_field(values, role, raw) for role, raw in by_role.items()}
            true, pred = fields["true"], fields["pred"]
            refusals = feed(metric, fields, ~(true.empty | pred.empty))
            for field, rows in ((true, true.empty), (pred, pred.empty & ~true.empty)):
                refusals += [Refusal(int(row), field.name, Empty()) for row in rows.nonzero()[0]]
            if refusals and not self.skip:
                named = {name: raw for role in by_role.values() for name, raw in role.items()}
                yield Part(error=refusals[0].describe(named)).batch()
                return
            count_refusals(skipped, [refusal.reason for refusal in refusals])
        yield Part(metric.to_bytes(), skipped).batch()

    def merge(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        metric, skipped = sm.from_bytes(self.empty), Counter[str]()
        for data in (data for batch in batches for data in batch["part"]):
            part = msgspec.msgpack.decode(data.as_py(), type=Part)
            try:
                if not part.error:
                    metric.merge(sm.from_bytes(part.state))
            except sm.MergeError as error:
                part = Part(error=str(error), unmergeable=True)
            if part.error:
                yield part.batch()
                return
            count_refusals(skipped, part.skipped)
        yield Part(metric.to_bytes(), skipped).batch()
