"""`as_river` against river's own metrics, inside river's `progressive_val_score`.

The model only repeats a stored prediction, so that what is timed is river's loop and the metric.
The last column is the loop with a metric that does nothing: no metric can beat that.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from river import base, evaluate, metrics, utils

import streammetrics as sm
from benchmarks.timing import QUICK, best, duration, ratio, table
from streammetrics_adapters.river import as_river

N = 2000 if QUICK else 100_000


class Parrot:
    def learn_one(self, x: Any, y: Any) -> None:
        pass

    def predict_one(self, x: Any) -> Any:
        return x["label"]

    def predict_proba_one(self, x: Any) -> Any:
        return x["chances"]


class Regressor(Parrot, base.Regressor):
    pass


class Classifier(Parrot, base.Classifier):
    pass


class Nothing(metrics.MAE):
    def works_with(self, model: Any) -> bool:
        return True

    def _evaluation_update(self) -> Any:
        return self, dict  # the cheapest callable that takes keywords

    requires_labels = True


def rows() -> Iterator[list[str]]:
    rng = np.random.default_rng(0)
    scores = rng.random(N).tolist()
    numbers = [({"label": p}, p + rng.normal()) for p in scores]
    two = [
        ({"label": p > 0.5, "chances": {False: 1 - p, True: p}}, rng.random() < p) for p in scores
    ]
    many = [({"label": f"c{a}"}, f"c{b}") for a, b in rng.integers(10, size=(N, 2))]
    six = ("Accuracy", "Precision", "Recall", "F1", "LogLoss", "ROCAUC")
    for name, data, theirs, ours in [
        ("MAE", numbers, metrics.MAE, sm.MAE),
        ("R²", numbers, metrics.R2, sm.R2),
        ("accuracy", two, metrics.Accuracy, sm.Accuracy),
        ("F1", two, metrics.F1, sm.F1),
        ("log-loss", two, metrics.LogLoss, sm.LogLoss),
        ("AUC", two, metrics.ROCAUC, sm.ROCAUC),
        ("macro F1", many, metrics.MacroF1, lambda: sm.F1(average="macro")),
        (
            "F1 of the last 1,000",
            two,
            lambda: utils.Rolling(metrics.F1, window_size=1000),
            lambda: sm.Rolling(sm.F1(), size=1000),
        ),
        (
            "six metrics; ours, all of `Binary`",
            two,
            lambda: metrics.base.Metrics([getattr(metrics, name)() for name in six]),
            sm.Binary,
        ),
    ]:
        model = Regressor() if data is numbers else Classifier()

        def run(make: Any, data: Any = data, model: Any = model) -> Any:
            return lambda: evaluate.progressive_val_score(data, model, make()).get()

        times = best(run(theirs), run(lambda ours=ours: as_river(ours())), run(Nothing))
        river, we, loop = (seconds / N for seconds in times)
        yield [name, duration(river), duration(we), ratio(river, we), duration(loop)]


def main() -> None:
    header = ["metric", "river's", "ours", "faster", "the loop alone"]
    table("progressive_val_score, per sample", header, rows())


if __name__ == "__main__":
    main()
