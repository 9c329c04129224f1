"""Rejecting what a metric would refuse, before it is stored or waits for its other half."""

from collections.abc import Callable, Sequence
from math import isfinite
from typing import Any

import streammetrics as sm

from .fields import Fields
from .refusals import Rejection, Role, rejection_of
from .samples import Samples

Check = Callable[[Any], None]


def screen(samples: Samples, metric: sm.Metric, fields: Fields) -> Samples:
    """The samples that `metric` would take, with a rejection added for each of the others.

    They may be whole pairs or either half. `fields` is the mapping that read them.
    """
    checks: list[tuple[Role, str, Any, Check]] = [
        ("true", fields.name("true"), samples.true, metric.check_true),
        ("pred", fields.name("pred"), samples.pred, metric.check_pred),
        *(("pred", name, column, metric.check_pred) for name, column in samples.others.items()),
        ("weight", fields.name("weight"), samples.weight, _check_weight),
    ]
    bad: dict[int, Rejection] = {}
    for role, name, column, check in checks:
        for i, error in refused(column or (), check).items():
            bad.setdefault(i, rejection_of(samples.position[i], role, name, error, None))
    if not bad:
        return samples
    samples = samples.without(bad)
    samples.rejected = sorted([*samples.rejected, *bad.values()], key=lambda r: r.position)
    return samples


def refused(column: Sequence[Any], check: Check) -> dict[int, sm.InvalidSample]:
    """By index, why `check` refuses values of a column. None is no value, and passes."""
    types = set(map(type, column))
    # Every number between two good ones is good, and labels repeat.
    if types == {float} and isfinite(sum(column)):
        if not _each_refused([min(column), max(column)], check):
            return {}
    elif types <= {str, int, type(None)} and not _each_refused(list(set(column)), check):
        return {}
    return _each_refused(column, check)


def _each_refused(column: Sequence[Any], check: Check) -> dict[int, sm.InvalidSample]:
    errors = {}
    for i, value in enumerate(column):
        try:
            if value is not None:
                check(value)
        except sm.InvalidSample as error:
            errors[i] = error.with_traceback(None)
    return errors


def _check_weight(weight: float) -> None:
    if not 0 <= weight < 1e100:
        sm.MAE().update(0, 0, weight)  # the engine words the refusal
