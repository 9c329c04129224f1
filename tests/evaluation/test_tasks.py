"""Forecasts of quantiles and sets of labels, in every way that `eval` can take them."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from tests.evaluation.running import evaluate, run

N = 300
rng = np.random.default_rng(0)
FLAGS, SCORES = rng.random((N, 3)) < 0.4, rng.random((N, 3))
FLAGS[~FLAGS.any(axis=1), 0] = True
LOG = pd.DataFrame({"id": range(N), "site": ["a", "b"] * (N // 2), "heat": rng.random(N)})
LOG = LOG.assign(y=rng.normal(size=N), p10=-1.25, p50=0.1, p90=1.25, p_a=SCORES[:, 0])
LOG = LOG.assign(p_b=SCORES[:, 1], p_c=SCORES[:, 2], band=[[-1.25, 0.1, 1.25]] * N)
LOG["tags"] = [";".join(np.array(list("abc"))[row]) for row in FLAGS]
LOG["scores"] = [dict(zip("abc", row.tolist(), strict=True)) for row in SCORES]
PINBALL = np.mean(
    [metrics.mean_pinball_loss(LOG.y, LOG[f"p{q}"], alpha=q / 100) for q in (10, 50, 90)]
)
F1 = metrics.f1_score(FLAGS, SCORES >= 0.5, average="micro")


@pytest.mark.parametrize("saved", ["to_csv", "to_parquet"])
@pytest.mark.parametrize(
    ("flags", "key", "expected"),
    [
        ("quantiles --true y --pred p10,p50,p90", "pinball", PINBALL),
        ("quantiles --true y --pred band --quantiles 0.1,0.5,0.9", "pinball", PINBALL),
        ("multilabel --true tags --pred scores", "micro_f1", F1),
        ("multilabel --true tags --probabilities 'p_*'", "micro_f1", F1),
    ],
)
def test_figures_with_labels_in_the_rows_or_apart(saved, flags, key, expected):
    pd.concat([LOG, LOG[:5]]).to_csv("labels")
    joined = f"--task {flags} --labels labels --id id --by site --feature heat"
    for line in (f"--task {flags}", joined):
        assert evaluate(getattr(LOG, saved)(), line).figures[key] == pytest.approx(expected)
    assert run(f"eval log {joined} -o report.html").status == 0


@pytest.mark.parametrize("pred", ["p10,p50,p90", "p90,p10,p50"])
@pytest.mark.parametrize("levels", ["0.1,0.5,0.9", "0.5,0.9,0.1"])
def test_fields_that_are_named_for_their_quantiles_may_come_in_any_order(pred, levels):
    flags = f"--task quantiles --true y --pred {pred} --quantiles {levels}"
    figures = evaluate("y,p10,p50,p90\n2.5,0,2,3\n1,0,2,3\n", flags).figures
    assert (figures["pinball"], figures["width"]) == (pytest.approx(0.225), 3)
