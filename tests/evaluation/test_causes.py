"""What a report says besides the metrics: how it was made, and where the errors are."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from streammetrics_adapters.evaluation import excerpt
from streammetrics_adapters.evaluation.sampling import RowSample
from tests.evaluation.running import REGRESSION, evaluate, run

rng = np.random.default_rng(0)
LOG = pd.DataFrame({"y": rng.normal(size=3000), "heat": rng.uniform(0, 100, 3000)})
LOG = LOG.assign(id=LOG.index + 7000, w=2, tool=rng.choice(["a", "b", None], 3000))
LOG["p"] = LOG.y + rng.normal(size=3000) * np.where(LOG.heat > 80, 6, 1)
FLAGS = f"{REGRESSION} --feature tool,heat"


@pytest.mark.parametrize("saved", ["to_parquet", "to_csv"])
def test_the_range_of_a_feature_that_has_the_errors_is_named(saved, monkeypatch):
    monkeypatch.setattr(excerpt, "MAX_ROWS", 2000)
    first = evaluate(getattr(LOG, saved)(), FLAGS).figures["segments"][0]
    assert (first["field"], first["low"]) == ("heat", pytest.approx(80, abs=4))
    assert first["name"] in run(f"eval log {FLAGS}").out
    assert evaluate(getattr(LOG[LOG.heat < 80], saved)(), FLAGS).figures["segments"] == []


def test_the_report_says_how_it_was_made_and_shows_the_worst_samples():
    LOG.assign(y=LOG.y.mask(LOG.index < 5)).to_csv("log")
    assert run(f"eval log {FLAGS} --id id --weight w -o report.html").status == 0
    content = re.search(
        'type="application/json">(.*?)</script>', Path("report.html").read_text("utf-8")
    )
    panels = {panel["title"]: json.dumps(panel) for panel in json.loads(content[1])["panels"][::-1]}
    assert "2,995 scored, 5 left out" in panels["How this report was made"]
    assert "Weights" in panels["How this report was made"]
    assert str(LOG.id[(LOG.y - LOG.p).abs().idxmax()]) in panels["Worst samples"]
    assert "Errors against predictions" in panels


def test_every_row_has_the_same_chance_of_being_in_the_sample():
    sample = RowSample(4000)
    for start in range(0, 100_000, 2500):
        rows = np.arange(start, start + 2500)
        sample.add(rows % 10 > 0, lambda chosen, rows=rows: {"row": rows[chosen]})
    kept = sample.columns()["row"]
    assert 2000 <= len(set(kept)) == len(kept) <= 4000
    assert (kept % 10).all()
    expected = 90_000 / 5 * sample.rate
    assert np.bincount(kept // 20_000) == pytest.approx([expected] * 5, rel=0.15)
