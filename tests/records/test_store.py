"""The store, against plain arrays that go through the same changes."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest

from streammetrics_adapters.records import chunks, codec, store
from streammetrics_adapters.records.chunks import Status
from streammetrics_adapters.records.frame import Frame, column


@pytest.mark.parametrize(
    "values",
    [["a", "", "é\0", "d"], ["a", "b\nc", "", "d"], ["a", None, "c", "d"], [0.5, 1, 2, 3]],
    ids=repr,
)
@pytest.mark.parametrize("distinct", [False, True])
def test_a_column_is_decoded_whole_or_in_part(values, distinct):
    data = codec.encode(column(values), distinct)
    assert codec.decode(data).tolist() == values
    assert codec.decode(data, np.array([0, 1, 3])).tolist() == [*values[:2], values[3]]


@pytest.mark.parametrize("cache", [1, 20_000, 1e9])
def test_labels_in_random_order_keep_the_records_and_their_summaries_right(monkeypatch, cache):
    for module in (chunks, store):
        monkeypatch.setattr(module, "CHUNK_ROWS", 64)
    monkeypatch.setattr(store, "_CACHE_BYTES", cache)
    rng, n = np.random.default_rng(0), 1000
    ids, times, labels = column([f"tx-{i}" for i in range(n)]), rng.random(n), np.full(n, np.nan)
    statuses = np.full(n, Status.WAITING, np.uint8)
    with closing(sqlite3.connect(":memory:")) as db:
        store.RecordStore.create(db)
        records = store.RecordStore(db, pytest.fail)
        new = {"id": ids, "time": times, "arrival": times, "status": statuses.copy()}
        positions = records.append(Frame(new))
        records.remove(1, np.arange(64) < 10)
        for batch in np.array_split(rng.permutation(np.arange(10, n)), [5, 30, 60, 500, 510]):
            rows = np.sort(batch)
            found = records.get(positions[rows])
            assert found["id"].tolist() == ids[rows].tolist()
            assert found["time"].tolist() == times[rows].tolist()
            statuses[rows], labels[rows] = Status.LABELLED, rng.random(len(rows))
            records.update(positions[rows], {"status": statuses[rows], "label": labels[rows]})
            records.flush()
            for each in (records, store.RecordStore(db, pytest.fail)):
                np.testing.assert_array_equal(each.get(positions)["label"], labels[10:])
                labelled = np.count_nonzero(statuses == Status.LABELLED)
                assert each.counts[Status.WAITING] == n - 10 - labelled
                assert sum(chunk.unfiled for chunk in each.chunks.values()) == labelled
                since = min(chunk.waiting_since for chunk in each.chunks.values())
                assert since <= times[10:][statuses[10:] == Status.WAITING].min(initial=np.inf)
        assert since == np.inf
