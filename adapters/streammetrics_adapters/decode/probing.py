"""Finding out how to read the values for a metric that was made in code."""

import streammetrics as sm

from .binary import BinaryValues
from .classes import ClassValues
from .values import RawValues, Values, takes


def probe(metric: sm.Metric) -> Values:
    """The readers that suit a metric of numbers or of classes, going by the samples it takes."""
    plain = metric.empty().snapshot()
    if isinstance(plain, sm.PerOutput):
        return RawValues(in_code=True)
    if takes(plain.check_true, 0.5):
        return Values(in_code=True)
    settings = plain.settings
    positive, classes = settings.get("positive"), tuple(settings.get("classes") or ())
    scores = takes(plain.check_pred, 0.5)
    any_classes = positive is None and takes(plain.check_true, "any label")
    if not scores and (any_classes or (classes and "positive" not in settings)):
        known = metric.snapshot().confusion().labels if hasattr(plain, "confusion") else ()
        return ClassValues(
            classes=classes, known=known, ignored=settings.get("ignore"), in_code=True
        )
    return BinaryValues(
        predictions=settings.get("predictions", "probability" if scores else "label"),
        positive=positive,
        classes=classes,
        any_classes=any_classes,
        ignored=settings.get("ignore"),
        in_code=True,
    )
