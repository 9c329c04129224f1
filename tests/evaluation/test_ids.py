"""A second file of labels, joined by id."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from streammetrics_adapters.decode import BinaryValues
from streammetrics_adapters.decode.labels import read_id
from streammetrics_adapters.evaluation.ids import Directory, RepeatFilter, read_ids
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


def test_the_first_prediction_and_the_last_label_count_and_a_label_scores_every_group():
    write("labels", "id,y\na,9\nb,2\na,1\na,1\n")
    text = "id,model,p\na,old,0\na,new,1\nb,old,\nb,old,1\na,old,50\n"
    ran = evaluate(text, f"{REGRESSION} {JOINED} --by model")
    groups = ran.figures["groups"]
    assert [(group["n"], group["mae"]) for group in groups.values()] == [(1, 0), (2, 1)]
    assert "Left out 1 row with the id of an earlier one." in ran.err
    assert "Left out 2 labels with the id of a later one; 1 differed from it." in ran.err


@pytest.mark.usefixtures("batches")
def test_a_later_row_corrects_a_label_and_replaces_a_default_one():
    rows = "".join(f"other{i},0,0.1\n" for i in range(30))
    text = f"id,y,p\na,,0.9\nb,0,0.9\nc,1,0.9\n{rows}a,1,0.1\nb,1,0.1\nc,,0.1\n"
    ran = evaluate(text, f"{BINARY} --id id --default-label 0")
    assert (ran.figures["n"], ran.figures["accuracy"]) == (33, 1)
    assert "Replaced 1 label with a later one." in ran.err


def test_an_id_has_a_label_in_each_group_where_rows_hold_both():
    text = "id,site,y,p\n1,a,5,5\n1,b,7,7\n1,b,7,7\n"
    figures = evaluate(text, f"{REGRESSION} --id id --by site").figures
    assert (figures["n"], figures["mae"]) == (2, 0)


_READINGS = st.tuples(st.integers(0, 2), st.integers(0, 30))


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(_READINGS, min_size=1, max_size=25), st.sets(_READINGS, max_size=25))
def test_a_forecast_takes_the_nearest_actual_and_of_two_the_earlier(actuals, forecasts):
    latest = {reading: y for y, reading in enumerate(actuals)}
    expected = {}
    for meter, time in forecasts | {actuals[0]}:
        near = [(abs(t - time), t) for m, t in latest if m == meter and abs(t - time) <= 3]
        expected[meter, time] = latest[meter, min(near)[1]] if near else None
    rows = (f"{y},{m},2024-03-01T10:00:{t:02}Z\n" for y, (m, t) in enumerate(actuals))
    write("labels", "y,meter,at\n" + "".join(rows))
    rows = (f"{m},{1_709_287_200 + t},{y or 0}\n" for (m, t), y in expected.items())
    flags = f"{REGRESSION} --labels labels --id meter,at --match-within 3s --skip-bad"
    figures = evaluate("meter,at,p\n" + "".join(rows), flags).figures
    assert (figures["n"], figures["mae"]) == (sum(y is not None for y in expected.values()), 0)


def test_matching_in_time_needs_a_time():
    write("labels", "id,y\n7,1\n")
    assert (
        "needs a time" in evaluate("id,p\n7,1\n", f"{REGRESSION} {JOINED} --match-within 1m").error
    )


@pytest.mark.usefixtures("batches")
def test_models_named_by_a_field_are_scored_on_the_ids_that_they_share():
    rng = np.random.default_rng(0)
    wide = pd.DataFrame({"id": range(60), "y": rng.integers(0, 2, 60), "site": ["a", "b"] * 30})
    wide = wide.assign(old=rng.random(60), new=rng.random(60))
    long = wide.melt(["id", "y", "site"], var_name="model", value_name="p")[3:-4]
    long = pd.concat([long[:1], long[1:].sample(frac=1, random_state=0)])
    ran = evaluate(long.to_csv(), f"{BINARY} --id id --model model --by site")
    flags = "--task binary --true y --pred old --pred new --by site"
    expected = evaluate(wide[3:-4].to_csv(), flags).figures
    assert list(ran.figures) == ["old", "new"]
    for name, figures in ran.figures.items():
        assert figures["groups"]["a"] == pytest.approx(expected[name]["groups"]["a"])
    assert ran.err == "Left out 7 rows whose id not every model predicted.\n"


def test_models_that_share_no_id_are_groups():
    text = "id,m,y,p\n1,a,1,1\n2,b,1,1\n"
    assert "pass --by m" in evaluate(text, f"{BINARY} --id id --model m").error
    assert "needs --id" in evaluate(text, f"{BINARY} --model m").error


def test_a_file_that_only_lists_ids():
    write("labels", "Payment ID,Reason\na,stolen\nc,\n")
    text = "id,p\na,0.9\nb,0.8\nc,0.1\nd,0.1\ne,0.1\n"
    flags = f"{BINARY} {JOINED} --label-id payment_id"
    figures = evaluate(text, f"{flags} --label 1 --default-label 0").figures
    assert (figures["n"], figures["precision"], figures["recall"]) == (5, 0.5, 0.5)
    assert "only lists ids, pass --label" in evaluate(text, flags).error
    assert "--default-label" in evaluate(text, f"{flags} --label 1").error
    assert "(got 'x')" in evaluate(text, f"{flags} --label x --default-label 0").error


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
        ("id,y\n8,1\n007,maybe\n", "labels, line 3: 'y' is neither"),
    ],
)
def test_mistakes(labels, message):
    write("labels", labels)
    assert message in evaluate("id,p\n007,0.5\n", f"{BINARY} {JOINED}").error


@given(
    st.lists(
        st.text("ab0.:\0é ", min_size=1, max_size=20).filter(lambda id: id.strip(" \0")), min_size=1
    )
)
def test_ids_have_one_hash_if_and_only_if_they_read_the_same(ids):
    def hashes(raw):
        return read_ids(BinaryValues(), {"id": raw}, len(raw)).values.tolist()

    together = hashes(pa.array(["skipped", *ids])[1:])
    assert together == hashes(ids) == [hashes(pa.array([id]))[0] for id in ids]
    read = list(map(read_id, ids))
    assert len(set(together)) == len(set(read)) == len(set(zip(together, read, strict=True)))


@given(st.lists(st.lists(st.integers(0, 200), max_size=40)))
def test_the_second_pass_lets_each_id_through_once(batches):
    batches = [np.array(batch, np.uint64) << 56 for batch in [*batches, [7, 7]]]
    first = RepeatFilter()
    assert all(first.passes(batch).all() for batch in batches)
    second, known = RepeatFilter(first.found()), set()
    for batch in batches:
        expected = [id not in known and not known.add(id) for id in batch.tolist()]
        assert second.passes(batch).tolist() == expected


@given(st.sets(st.integers(0, 2**64 - 1), min_size=1), st.lists(st.integers(0, 2**64 - 1)))
def test_a_directory_finds_what_is_there(present, others):
    ordered, asked = np.array(sorted(present), np.uint64), np.array([*present, *others], np.uint64)
    found = ordered[Directory(ordered).locate(asked)] == asked
    assert found.tolist() == [id in present for id in asked.tolist()]
