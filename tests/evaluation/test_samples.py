"""Files and request bodies as a monitor takes them."""

import gzip
from pathlib import Path

import pandas as pd
import pytest

from streammetrics_adapters.errors import InputError
from streammetrics_adapters.options import Options
from streammetrics_adapters.sources.files.folders import sources
from streammetrics_adapters.sources.files.inputs import Body
from streammetrics_adapters.sources.files.samples import read_samples

OPTIONS = Options(task="regression", true="y", pred=["p"], id=["id"], feature=["heat"])


def read(*given):
    fields = OPTIONS.fields(OPTIONS.values())
    batches = list(read_samples(given, fields))
    assert fields.values.decimal is None
    return batches


def test_a_body_settles_its_own_conventions_and_names_its_bad_lines():
    (batch,) = read(Body(b"Report\nID;y;p\na;1.500;0,5\n\nb;x;1\nc;1\nd;2;3\n"))
    samples = batch.samples
    assert (samples.id, samples.true, samples.position) == (["a", "d"], [1500, 2], [3, 7])
    assert samples.features == {"heat": [None, None]}
    assert list(map(batch.describe, samples.rejected)) == [
        "the body, line 5: 'y' is not a number (got 'x')",
        "the body, line 6: it has 2 fields and the header has 3 (got 'c;1')",
    ]


def test_every_format_gives_the_same_samples():
    log = pd.DataFrame({"id": [7, 8], "y": [1.5, 2], "p": [1, 3], "heat": [20.5, None]})
    log.to_parquet("log")
    bodies = log.to_csv(), log.to_json(orient="records", lines=True)
    batches = read(*sources([Path("log")]), *(Body(body.encode()) for body in bodies))
    found = [(b.samples.id, b.samples.true, b.samples.pred, b.samples.features) for b in batches]
    assert found == [(["7", "8"], [1.5, 2], [1, 3], {"heat": [20.5, None]})] * 3


def test_a_row_of_totals_is_rejected():
    (batch,) = read(Body(b"id,y,p\n" + b"a,1.5,2.5\n" * 5 + b"all,7.5,12.5\n"))
    assert (len(batch.samples), batch.samples.rejected[0].position) == (5, 7)


def test_a_body_is_never_unpacked():
    with pytest.raises(InputError, match="the body is not utf-8 text"):
        read(Body(gzip.compress(b"id,y,p\na,1,1\n")))
