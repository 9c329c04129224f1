"""A running metric over Structured Streaming."""

import os
import struct
from collections import Counter
from pathlib import Path
from typing import Generic, Unpack

import msgspec
from pyspark.sql import DataFrame

import streammetrics as sm

from .frames import ColumnOptions, M, check_columns, evaluate

MAGIC = b"\x89SMK"
VERSION = 1

_HEADER = struct.Struct("<4sH")


class _Stored(msgspec.Struct):
    query: str | None
    batch: int
    state: bytes
    skipped: dict[str, int]


class Sink(Generic[M]):
    """For `writeStream.foreachBatch`: a running `metric`, kept in the file `path` on the driver.

    `metric` is the pattern; read `sink.metric`. The options are those of `evaluate`. The file is
    replaced whole after each batch, with that batch's number, so a replayed batch counts once.
    """

    def __init__(
        self, metric: M, path: str | os.PathLike[str], **columns: Unpack[ColumnOptions]
    ) -> None:
        check_columns(metric, columns)
        self.path, self._columns = Path(path), columns
        self.metric = metric.empty()
        self._query: str | None = None
        self._batch = -1
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if self.path.exists():
            self._load()

    def __call__(self, df: DataFrame, batch: int) -> None:
        query = df.sparkSession.sparkContext.getLocalProperty("sql.streaming.queryId")
        if self._batch >= 0 and (query != self._query or not 0 <= batch - self._batch <= 1):
            raise ValueError(
                f"{self.path} ends at batch {self._batch} of query {self._query}, but this is "
                f"batch {batch} of {query}; keep the file and the checkpoint together"
            )
        if batch == self._batch:
            # A query with state, such as a join, commits that state only as its batch is read.
            df.write.format("noop").mode("overwrite").save()
            return
        columns = self._columns.copy()
        skipped = columns.get("skipped")
        counts = columns["skipped"] = None if skipped is None else skipped.copy()
        # Nothing changes here before the file has, so a batch that fails can come again.
        metric = evaluate(df, self.metric.copy(), **columns)
        self._store(_Stored(query, batch, metric.to_bytes(), counts or {}))
        self.metric, self._query, self._batch = metric, query, batch
        if skipped is not None and counts:
            skipped |= counts

    def _store(self, stored: _Stored) -> None:
        draft = self.path.with_name(f"{self.path.name}.new")
        with draft.open("wb") as file:
            file.write(_HEADER.pack(MAGIC, VERSION) + msgspec.msgpack.encode(stored))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self.path)
        if os.name == "posix":  # the new name must be on disk before Spark commits the batch
            folder = os.open(self.path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)

    def _load(self) -> None:
        data = self.path.read_bytes()
        if not data.startswith(_HEADER.pack(MAGIC, VERSION)):
            raise sm.DecodeError(f"{self.path} is not a sink's file of format version {VERSION}")
        try:
            stored = msgspec.msgpack.decode(data[_HEADER.size :], type=_Stored)
            self.metric.merge(sm.from_bytes(stored.state))
        except sm.MergeError as error:
            raise sm.MergeError(f"{self.path} holds another metric: {error}") from None
        except ValueError as error:
            raise sm.DecodeError(f"{self.path} is damaged: {error}") from None
        self._query, self._batch = stored.query, stored.batch
        if (skipped := self._columns.get("skipped")) is not None:
            skipped |= Counter(stored.skipped)
