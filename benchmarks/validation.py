"""A validation epoch in batches of 256 float32 tensors, against torchmetrics on the CPU."""

import importlib.util
from collections.abc import Iterator
from functools import partial
from typing import Any

import streammetrics as sm
from benchmarks.timing import QUICK, best, duration, ratio, table

BATCHES = 4 if QUICK else 100
SIZE = 256


def cases(classes: int) -> list[tuple[str, Any, Any, str]]:
    """A name, our metric, torchmetrics' and the kind of target."""
    import torchmetrics as tm

    def theirs(kind: Any, **options: Any) -> Any:
        return kind("multiclass", num_classes=classes, **options)

    suite = {
        "accuracy": theirs(tm.Accuracy),
        "top_k": theirs(tm.Accuracy, top_k=5),
        "mcc": theirs(tm.MatthewsCorrCoef),
        "kappa": theirs(tm.CohenKappa),
        "calibration": theirs(tm.CalibrationError),
        "auc": theirs(tm.AUROC),
        "ap": theirs(tm.AveragePrecision),
        **{k.__name__: theirs(k, average="macro") for k in (tm.Precision, tm.Recall, tm.F1Score)},
    }
    tags = [tm.F1Score, tm.HammingDistance, tm.ExactMatch, tm.AUROC, tm.AveragePrecision]
    return [
        ("accuracy", sm.Accuracy(), theirs(tm.Accuracy), "class"),
        ("top-5 accuracy", sm.Accuracy(top_k=5), theirs(tm.Accuracy, top_k=5), "class"),
        ("macro F1", sm.F1(average="macro"), theirs(tm.F1Score, average="macro"), "class"),
        (
            "calibration error",
            sm.CalibrationError(predictions="logit"),
            theirs(tm.CalibrationError, n_bins=10),
            "class",
        ),
        (
            "`Multiclass`, against ten metrics",
            sm.Multiclass(predictions="logit", top_k=5),
            tm.MetricCollection(suite),
            "class",
        ),
        (
            "`Multilabel`, against five metrics",
            sm.Multilabel(predictions="logit"),
            tm.MetricCollection([kind("multilabel", num_labels=classes) for kind in tags]),
            "tags",
        ),
    ]


def our_epoch(metric: Any, batches: Any) -> None:
    metric.reset()
    for targets, logits in batches:
        metric.update_many(targets, logits)
    metric.get()


def their_epoch(metric: Any, batches: Any) -> None:
    metric.reset()
    for targets, logits in batches:
        metric.update(logits, targets)
    metric.compute()


def rows(classes: int) -> Iterator[list[str]]:
    import torch

    torch.manual_seed(0)
    data: dict[str, list[Any]] = {"class": [], "tags": []}
    for _ in range(BATCHES):
        targets, noise = torch.randint(classes, (SIZE,)), torch.randn(SIZE, classes)
        tags = (torch.rand(SIZE, classes) < 0.05).long()
        data["class"].append((targets, noise + 3 * torch.nn.functional.one_hot(targets, classes)))
        data["tags"].append((tags, noise + 3 * tags - 2))
    for name, ours, theirs, kind in cases(classes):
        runs = partial(our_epoch, ours, data[kind]), partial(their_epoch, theirs, data[kind])
        mine, other = (cost / BATCHES for cost in best(*runs, rounds=3))
        yield [name, duration(mine), duration(other), ratio(other, mine)]


def main() -> None:
    if not importlib.util.find_spec("torchmetrics"):
        print("\nThe validation benchmark needs torchmetrics.")
        return
    for classes in (1000, 10):
        title = f"A batch of {SIZE} logits for {classes:,} classes, in an epoch of {BATCHES}"
        table(title, ["", "ours", "torchmetrics", "ratio"], rows(classes))


if __name__ == "__main__":
    main()
