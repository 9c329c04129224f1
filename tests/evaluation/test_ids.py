"""A second file of labels, joined by id."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streammetrics_adapters.decode import Values
from streammetrics_adapters.decode.labels import read_id
from streammetrics_adapters.evaluation.ids import Seen, read_ids
from tests.evaluation.running import BINARY, REGRESSION, evaluate, write

JOINED = "--labels labels --id id"


@pytest.mark.usefixtures("batches")
def test_equals_the_file_that_has_both():
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"id": range(300), "y": rng.integers(0, 2, 300), "p": rng.random(300)})
    log[20:].sample(frac=1, random_state=0)[["id", "y"]].to_parquet("labels")
    ran = evaluate(log[:-5][["id", "p"]].to_csv(), f"{BINARY} {JOINED}")
    assert ran.figures == pytest.approx(evaluate(log[20:-5].to_csv(), BINARY).figures)
    assert ran.err == "Left out 20 rows with no label.\nLeft out 5 labels with no prediction.\n"


def test_an_id_of_several_fields_under_other_names_and_spellings():
    write("labels", "meter;at;y\n7.0;2024-03-01 11:00:00+01:00;5\n8;2024-03-01 10:00;9\n")
    text = "device,for,p\n7,2024-03-01T10:00:00Z,3\n"
    flags = f"{REGRESSION} --labels labels --id device,for --label-id meter,at"
    assert evaluate(text, flags).figures["mae"] == 2


def test_repeats_count_once_and_a_label_scores_every_group():
    write("labels", "id,y\na,1\nb,2\na,1\na,9\n")
    text = "id,model,p\na,old,0\na,new,1\nb,old,\nb,old,1\na,old,50\n"
    ran = evaluate(text, f"{REGRESSION} {JOINED} --by model")
    groups = ran.figures["groups"]
    assert [(group["n"], group["mae"]) for group in groups.values()] == [(1, 0), (2, 1)]
    assert "Left out 1 row with the id of an earlier one." in ran.err
    assert "Left out 2 labels with the id of an earlier one; 1 contradicted it." in ran.err


def test_a_default_label():
    write("labels", "id,y\na,fraud\n")
    flags = f"{BINARY} {JOINED} --positive fraud --default-label ok"
    ran = evaluate("id,p\na,0.9\nb,0.8\nc,0.1\n", flags)
    assert (ran.figures["n"], ran.figures["precision"]) == (3, 0.5)
    assert ran.err == "Gave 2 rows the default label 'ok'.\n"


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("id,y\n7,1\n", "the labels have '7' and the predictions have '007'"),
        ("id,y\n", "holds no label"),
        ("id,y\n007,1\n,1\n", "labels, line 3: 'id' is empty"),
        ("id,y\n8,1\n007,maybe\n", "labels, line 3: 'y': 'maybe' is neither"),
    ],
)
def test_mistakes(labels, message):
    write("labels", labels)
    assert message in evaluate("id,p\n007,0.5\n", f"{BINARY} {JOINED}").error


@given(st.lists(st.text("ab0.:\0é ", min_size=1, max_size=20).filter(str.strip), min_size=1))
def test_ids_have_one_hash_if_and_only_if_they_read_the_same(ids):
    def hashes(raw):
        return read_ids(Values("binary"), {"id": raw}).values.tolist()

    together = hashes(pa.array(["skipped", *ids])[1:])
    assert together == hashes(ids) == [hashes(pa.array([id]))[0] for id in ids]
    read = list(map(read_id, ids))
    assert len(set(together)) == len(set(read)) == len(set(zip(together, read, strict=True)))


@given(st.lists(st.lists(st.integers(0, 200), max_size=40)))
def test_seen_is_a_set(batches):
    seen, known = Seen(), set()
    for batch in batches:
        expected = [id not in known and not known.add(id) for id in batch]
        assert seen.add(np.array(batch, np.uint64)).tolist() == expected
