"""One sample at a time, against river. Times are per sample, and include the caller's loop."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from statistics import geometric_mean
from typing import Any

import numpy as np
from river import metrics as rm

import streammetrics as sm
from benchmarks.streams import classes, flags, matrix, names, numbers, pairs, scores
from benchmarks.timing import QUICK, best, duration, ratio, table

N = 1000 if QUICK else 100_000
Make = Callable[[], Any]
Case = tuple[str, Make, Make, Sequence[tuple[Any, ...]]]
HEADER = ["", "update", "river", "ratio", "update and get", "river", "ratio"]


def update(make: Make, samples: Sequence[tuple[Any, ...]]) -> None:
    metric = make()
    if len(samples[0]) == 2:
        for y, p in samples:
            metric.update(y, p)
    else:
        for y, p, w in samples:
            metric.update(y, p, w)


def update_and_get(make: Make, samples: Sequence[tuple[Any, ...]]) -> None:
    metric = make()
    if len(samples[0]) == 2:
        for y, p in samples:
            metric.update(y, p)
            metric.get()
    else:
        for y, p, w in samples:
            metric.update(y, p, w)
            metric.get()


def race(ours: Make, theirs: Make, samples: Sequence[Any], loop: Any) -> tuple[float, float]:
    """Seconds per sample. A slow peer is timed on a prefix, which can only flatter it."""
    (probe,) = best(partial(loop, theirs, samples[:200]), rounds=1)
    prefix = samples[: max(int(0.2 * 200 / probe), 200)]
    mine, other = best(partial(loop, ours, samples), partial(loop, theirs, prefix))
    return mine / len(samples), other / len(prefix)


def rows(cases: Sequence[Case], mean: bool = False) -> Iterator[list[str]]:
    gains = []
    for name, ours, theirs, samples in cases:
        slow = best(partial(update_and_get, ours, samples[:1000]), rounds=1)[0] > 0.003
        costs = [
            race(ours, theirs, samples, update),
            race(ours, theirs, samples[: N // 20] if slow else samples, update_and_get),
        ]
        gains.append([other / mine for mine, other in costs])
        yield [name, *(c for a, b in costs for c in (duration(a), duration(b), ratio(b, a)))]
    if mean:
        means = [ratio(geometric_mean(column), 1) for column in zip(*gains, strict=True)]
        yield ["geometric mean", "", "", means[0], "", "", means[1]]


def river_suite(*kinds: Make) -> Make:
    return lambda: rm.base.Metrics([kind() for kind in kinds])


def main() -> None:
    real, scored, flagged = pairs(numbers(N)), pairs(scores(N)), pairs(flags(N))
    core: list[Case] = [
        ("MAE", sm.MAE, rm.MAE, real),
        ("MSE", sm.MSE, rm.MSE, real),
        ("R²", sm.R2, rm.R2, real),
        ("RMSLE", sm.RMSLE, rm.RMSLE, real),
        ("accuracy", sm.Accuracy, rm.Accuracy, flagged),
        ("F1", sm.F1, rm.F1, flagged),
        ("log-loss", sm.LogLoss, rm.LogLoss, scored),
        ("AUC", sm.ROCAUC, rm.ROCAUC, scored),
    ]
    table("Single updates", HEADER, rows(core, mean=True))

    regression = river_suite(rm.MAE, rm.MSE, rm.RMSE, rm.RMSLE, rm.R2, rm.MAPE, rm.SMAPE)
    of_labels = rm.Accuracy, rm.Precision, rm.Recall, rm.F1, rm.BalancedAccuracy, rm.MCC
    binary = river_suite(*of_labels, rm.CohenKappa, rm.Jaccard, rm.LogLoss, rm.ROCAUC)
    averages = [
        getattr(rm, average + rate)
        for average in ("Macro", "Micro", "Weighted")
        for rate in ("Precision", "Recall", "F1")
    ]
    multiclass = river_suite(rm.Accuracy, rm.BalancedAccuracy, rm.CohenKappa, *averages)
    mapped = [(y, {False: 1 - p, True: p}) for y, p in scored]  # river's suite takes no number
    suites: list[Case] = [
        ("Regression", sm.Regression, regression, real),
        ("Binary", sm.Binary, binary, mapped),
        ("Multiclass, 10 labels", sm.Multiclass, multiclass, pairs(classes(N))),
    ]
    table("Suites", HEADER, rows(suites))

    macro = partial(sm.F1, average="macro")
    weights = np.random.default_rng(0).random(N).tolist()
    others: list[Case] = [
        ("MAE, NumPy scalars", sm.MAE, rm.MAE, list(zip(*numbers(N), strict=True))),
        ("MAE, integers", sm.MAE, rm.MAE, pairs(classes(N, 1000))),
        ("MAE, weights", sm.MAE, rm.MAE, [(*s, w) for s, w in zip(real, weights, strict=True)]),
        ("F1, NumPy scalars", sm.F1, rm.F1, list(zip(*flags(N), strict=True))),
        ("accuracy, text", sm.Accuracy, rm.Accuracy, pairs(names(N))),
        ("accuracy, NumPy scalars", sm.Accuracy, rm.Accuracy, list(zip(*classes(N), strict=True))),
        ("macro F1, 10 texts", macro, rm.MacroF1, pairs(names(N))),
        ("macro F1, 1,000 classes", macro, rm.MacroF1, pairs(classes(N, 1000))),
        ("MCC", sm.MCC, rm.MCC, flagged),
        ("kappa, 10 classes", sm.CohenKappa, rm.CohenKappa, pairs(classes(N))),
        ("log-loss, 10 classes", sm.LogLoss, rm.CrossEntropy, pairs(matrix(N))),
    ]
    table("Other inputs", HEADER, rows(others))


if __name__ == "__main__":
    main()
