import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streammetrics_adapters.decode import Samples
from streammetrics_adapters.join.pairing import Counts, Pairing

IDS = st.sampled_from(["1", "01", 'a"\\', "a\0b", "a\0c", "é😀", "null"])
PREDICTIONS = st.lists(st.tuples(IDS, st.sampled_from(["old", "new"]), st.floats(-1e99, 1e99)))
LABELS = st.lists(st.tuples(IDS, st.sampled_from([0, 1, "", 0.1])))


def add(pairing, now, predictions=(), labels=()):
    ids, keys, preds = ([row[i] for row in predictions] for i in range(3))
    label_ids, truths = ([row[i] for row in labels] for i in range(2))
    return pairing.add(
        now,
        Samples(range(len(ids)), [], pred=preds, key=keys, id=ids),
        Samples(range(len(truths)), [], true=truths, id=label_ids),
    )


@pytest.fixture
def db():
    with closing(sqlite3.connect(":memory:")) as connection:
        yield connection


@given(st.lists(st.tuples(PREDICTIONS, LABELS), max_size=4))
def test_the_first_of_each_half_pair_up_in_any_order(batches):
    predicted, labelled, pairs = {}, {}, []
    with closing(sqlite3.connect(":memory:")) as db:
        pairing = Pairing(db, 10)
        for predictions, labels in batches:
            pairs += add(pairing, 0, predictions, labels).pairs
            predicted = {(id, key): p for id, key, p in reversed(predictions)} | predicted
            labelled = dict(reversed(labels)) | labelled
        expected = [(labelled[i], p, 1, 0, k) for (i, k), p in predicted.items() if i in labelled]
        assert sorted(pairs, key=repr) == sorted(expected, key=repr)
        halves = sum(len(predictions) + len(labels) for predictions, labels in batches)
        assert pairing.counts.duplicate == halves - len(predicted) - len(labelled)
        pending = len(predicted) - len(pairs) + len(labelled.keys() - {i for i, _ in predicted})
        assert pairing.counts.pending == pending

        pairing.expire(10)
        assert (pairing.counts.pending, pairing.counts.expired) == (0, pending)
        assert db.execute("SELECT * FROM ids UNION SELECT * FROM arrivals").fetchall() == []


def test_each_prediction_waits_its_own_time(db):
    pairing = Pairing(db, 10)
    add(pairing, 0, [("a", "old", 0.1)])
    add(pairing, 5, [("a", "new", 0.2)])
    assert not pairing.is_due(9.9)
    pairing.expire(10)
    outcome = add(pairing, 12, labels=[("a", 1)])
    assert (outcome.pairs, outcome.delays) == ([(1, 0.2, 1, 5, "new")], [7])
    assert pairing.counts == Counts(predictions=2, labelled=1, expired=1)


def test_a_default_label_ends_the_wait_and_a_later_label_is_checked_against_it(db):
    pairing = Pairing(db, 10, default_label=0)
    add(pairing, 0, [("a", "", 0.1), ("b", "", 0.2)], [("b", 1), ("c", 1)])
    assert pairing.expire(10).pairs == [(0, 0.1, 1, 0, "")]
    outcome = add(pairing, 11, labels=[("a", 1)])
    assert (outcome.pairs, outcome.conflicts) == ([], [("a", 0, 1)])
    assert not pairing.expire(20).pairs
    assert pairing.counts == Counts(2, 1, 1, expired=1, duplicate=1, conflicting=1)
    assert db.execute("SELECT * FROM ids").fetchall() == []
