"""Checking predictions and labels apart, before they wait for each other."""

from collections.abc import Callable, Collection, Container, Sequence
from typing import Any

import streammetrics as sm

from ..decode import Rejection, Samples

Explain = Callable[[sm.InvalidSample], tuple[str, str]]
"""Words an engine's refusal as a reason, and the value apart."""

_COLUMNS = ("position", "true", "pred", "weight", "time", "key", "id")


def screened(samples: Samples, metric: sm.Metric, explain: Explain) -> Samples:
    """Reject now what `metric` would refuse, or it would take the place of a good half."""
    checks = (
        (samples.true, metric.check_true),
        (samples.pred, metric.check_pred),
        (samples.weight, _check_weight),
    )
    refused: dict[int | None, Rejection] = {}
    for column, check in checks:
        for i, value in enumerate(column or ()):
            try:
                check(value)
            except sm.InvalidSample as error:
                refused.setdefault(i, Rejection(samples.position[i], *explain(error)))
    samples.rejected += refused.values()
    return without(samples, refused)


def without(samples: Samples, indices: Collection[int | None]) -> Samples:
    if not indices:
        return samples
    kept = sorted(set(range(len(samples))).difference(indices))
    columns = {name: getattr(samples, name) for name in _COLUMNS}
    taken: dict[str, Any] = {name: c and [c[i] for i in kept] for name, c in columns.items()}
    return Samples(rejected=samples.rejected, **taken)


def placed(samples: Samples, places: Sequence[int]) -> Samples:
    """Samples that were read from only these `places` of a batch, with positions in the whole."""
    samples.position = [places[i] for i in samples.position]
    samples.rejected = [r._replace(position=places[r.position]) for r in samples.rejected]
    return samples


def rejections(predictions: Samples, labels: Samples, either: Container[int]) -> list[Rejection]:
    """Those of both halves. At a position in `either`, holding only one half is no fault."""
    rejected = predictions.rejected + labels.rejected
    if not rejected:
        return rejected
    used = {*predictions.position, *labels.position}
    worst = {r.position: r for r in sorted(rejected, key=lambda r: not r.empty)}
    return [r for r in rejected if r.position not in either] + [
        r for i, r in worst.items() if i in either and not (r.empty and i in used)
    ]


def _check_weight(weight: float) -> None:
    if not 0 <= weight < 1e100:
        sm.MAE().update(0, 0, weight)  # the engine words the refusal
