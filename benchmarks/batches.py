"""`update_many` then `get`, against scikit-learn and, where it is installed, torchmetrics."""

import importlib.util
from collections.abc import Iterator
from functools import partial
from timeit import timeit
from typing import Any

from sklearn import metrics as sk

import streammetrics as sm
from benchmarks.streams import Stream, classes, flags, matrix, names, numbers, scores
from benchmarks.timing import QUICK, best, duration, ratio, table

HEADER = ["", "ours", "one pass", "scikit-learn", "ratio", "torchmetrics", "ratio"]
MACRO_F1 = partial(sm.F1, average="macro"), partial(sk.f1_score, average="macro")
MACRO_AUC = partial(sm.ROCAUC, average="macro"), partial(sk.roc_auc_score, multi_class="ovr")

# A name, our metric, scikit-learn's function, the stream, and torchmetrics' class and task.
CASES: list[tuple[Any, ...]] = [
    ("MAE", sm.MAE, sk.mean_absolute_error, numbers, "MeanAbsoluteError"),
    ("MSE", sm.MSE, sk.mean_squared_error, numbers, "MeanSquaredError"),
    ("R²", sm.R2, sk.r2_score, numbers, "R2Score"),
    ("MSLE", sm.MSLE, sk.mean_squared_log_error, numbers, "MeanSquaredLogError"),
    ("accuracy", sm.Accuracy, sk.accuracy_score, flags, "Accuracy", "binary"),
    ("F1", sm.F1, sk.f1_score, flags, "F1Score", "binary"),
    ("log-loss", sm.LogLoss, sk.log_loss, scores),
    ("AUC", sm.ROCAUC, sk.roc_auc_score, scores, "AUROC", "binary"),
    ("macro F1, 1,000 classes", *MACRO_F1, partial(classes, count=1000), "F1Score", "multiclass"),
    ("macro F1, 10 texts", *MACRO_F1, names),
    ("macro AUC, 10 classes", *MACRO_AUC, matrix, "AUROC", "multiclass"),
]


def ours(make: Any, y: Any, p: Any) -> None:
    metric = make()
    metric.update_many(y, p)
    metric.get()


def one_pass(y: Any, p: Any) -> None:
    """Reads both columns once, which is the least that any metric must do."""
    for column in (y, p):
        column.max()


def with_torch(stream: Stream, name: str, *task: str) -> Any:
    import torch
    import torchmetrics

    y, p = map(torch.from_numpy, stream)
    count = p.shape[1] if p.ndim == 2 else int(max(y.max(), p.max())) + 1
    options = {"num_classes": count, "average": "macro"} if task == ("multiclass",) else {}
    metric = getattr(torchmetrics, name)(*task, **options)

    def run() -> None:
        metric.reset()
        metric.update(p, y)
        metric.compute()

    return run


def rows(n: int) -> Iterator[list[str]]:
    for name, make, oracle, stream, *torch in CASES:
        y, p = stream(n // 10 if stream in (matrix, names) and n > 10_000 else n)
        runs = [partial(ours, make, y, p), partial(one_pass, y, p), partial(oracle, y, p)]
        if torch and importlib.util.find_spec("torchmetrics"):
            runs.append(with_torch((y, p), *torch))
        calls = 1 if n > 10_000 else 20
        costs = best(*(partial(timeit, run, number=calls) for run in runs))
        mine, floor, *others = (cost / calls for cost in costs)
        cells = [cell for other in others for cell in (duration(other), ratio(other, mine))]
        size = "" if len(y) == n else f", {len(y):,} samples"
        yield [name + size, duration(mine), duration(floor), *cells, "", ""][: len(HEADER)]


def main() -> None:
    for n in (1000,) if QUICK else (1_000_000, 1000):
        table(f"A batch of {n:,}", HEADER, rows(n))


if __name__ == "__main__":
    main()
