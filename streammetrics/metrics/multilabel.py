"""The suite for samples to which any number of labels apply."""

import math
from collections.abc import Callable
from typing import Any, Literal

from streammetrics.metrics import areas, confusion, formulas, intervals
from streammetrics.metrics.labels import Accuracy, Classes
from streammetrics.metrics.metric import Metric
from streammetrics.metrics.reading import MemberMetric
from streammetrics.metrics.suites import SCORES, Suite
from streammetrics.samples.binary import BinaryReader
from streammetrics.samples.classes import MAX_CLASSES, ClassReader
from streammetrics.samples.outputs import MultilabelReader
from streammetrics.samples.sample import Batch, Label
from streammetrics.samples.scores import ABSENT
from streammetrics.samples.settings import whole
from streammetrics.states.counts import Tally
from streammetrics.states.histogram import Histogram
from streammetrics.states.means import Mean
from streammetrics.states.outputs import Outputs
from streammetrics.states.state import Bundle
from streammetrics.states.terms import Term

_Shares = list[tuple[float, Any]]
"""The states over which a metric is averaged, each with its share."""


class Multilabel(Suite):
    """Each label is a task of two classes, for which `threshold` and `predictions` are `Binary`'s.

    A truth or a prediction is a set of the labels that apply, a mapping from label to value, or a
    row of values for `classes`, which are by default 0, 1, 2 and so on.

    >>> tags = Multilabel()
    >>> tags.update({"sea", "boat"}, {"sea": 0.9, "boat": 0.4, "car": 0.1})
    >>> tags.update({"car"}, {"car"})
    >>> tags["micro_f1"].get(), tags["exact_match"].get()
    (0.8, 0.5)
    """

    def __init__(
        self,
        threshold: float | None = None,
        predictions: Literal["probability", "logit", "score", "label"] = "probability",
        *,
        classes: Classes = None,
        max_classes: int = MAX_CLASSES,
    ) -> None:
        limit = whole(max_classes, "max_classes")
        cut = 0.5 if threshold is None else threshold
        binary = BinaryReader(predictions, None, cut, score_advice=SCORES)
        self._absent = ABSENT if predictions == "score" else 0.0
        reader = MultilabelReader(binary, ClassReader(limit, classes=classes), self._absent)
        decides = threshold is not None or predictions != "score"
        metrics: dict[str, Metric] = {}
        if decides:
            for average in ("micro", "macro", "weighted"):
                for rate in (formulas.precision, formulas.recall, formulas.f1):
                    metrics[f"{average}_{rate.__name__}"] = _averaged_rate(rate, average)
            metrics["hamming_loss"] = MemberMetric(_counts(), _hamming, _hamming_bounds, False)
            metrics["exact_match"] = Accuracy()
        if predictions != "label":
            metrics["macro_roc_auc"] = _averaged_area(areas.roc_auc, intervals.of_auc, self._absent)
            metrics["macro_average_precision"] = _averaged_area(
                areas.average_precision, intervals.of_average_precision, self._absent
            )
        super().__init__(
            reader,
            metrics,
            threshold=binary.threshold if decides else None,
            predictions=predictions,
            classes=reader.classes,
            max_classes=limit,
        )

    @classmethod
    def _implied(cls, settings: dict[str, Any]) -> dict[str, Any]:
        return {} if settings["predictions"] == "score" else {"threshold": 0.5}

    def per_class(self) -> dict[Label, dict[str, float]]:
        """Each label's support, precision, recall and F1, and its AUC and average precision."""

        def report(errors: Mean, *parts: Any) -> dict[Label, dict[str, float]]:
            rows: dict[Label, dict[str, float]] = {}
            kept = [part for part in parts if isinstance(part, Outputs)]
            for outputs in kept[1:] if self.settings["threshold"] is None else kept:
                for label, state in outputs.states.items():
                    rows.setdefault(label, {}).update(_figures(state, errors, self._absent))
            return {label: rows[label] for label in confusion.in_order(rows)}

        result: dict[Label, dict[str, float]] = self._read(report)
        return result


def _figures(state: Any, errors: Mean, absent: float) -> dict[str, float]:
    if isinstance(state, Tally):
        return confusion.class_report(_completed(state, errors, absent))
    whole = _completed(state, errors, absent)
    return {"roc_auc": areas.roc_auc(whole), "average_precision": areas.average_precision(whole)}


def _counts() -> Bundle:
    """The number of wrong labels in each sample, and the counts of each label."""
    return Bundle(Mean(Term.ABSOLUTE), Outputs(Tally()))


def _completed(state: Any, errors: Mean, absent: float) -> Any:
    """A label's state with the samples that did not mention it, which are true negatives."""
    held = (
        state.totals() if isinstance(state, Histogram) else (state.tp, state.fp, state.fn, state.tn)
    )
    missing, weight = min(errors.n - state.n, 1000), errors.weight - sum(held)
    if missing <= 0 or weight <= 0:
        return state
    whole = state.copy()
    whole.add_many(Batch(missing, 0.0, absent, weight / missing))
    return whole


def _hamming(errors: Mean, counts: Outputs) -> float:
    return formulas.divide(formulas.mean(errors), len(counts.states))


def _hamming_bounds(formula: Any, z: float, errors: Mean, counts: Outputs) -> intervals.Interval:
    n = intervals.effective(errors.weight, errors.squares) * len(counts.states)
    return intervals.wilson(_hamming(errors, counts), n / _design_effect(errors, counts), z)


def _design_effect(errors: Mean, counts: Outputs) -> float:
    """How many times more the errors vary than if a sample's labels were wrong independently."""
    low, high = intervals.of_mean(formulas.mean, 1.0, errors)
    tallies: Any = counts.states.values()
    rates = [formulas.divide(t.fp + t.fn, errors.weight) for t in tallies]
    n = intervals.effective(errors.weight, errors.squares)
    effect = formulas.divide((high - low) ** 2 / 4 * n, sum(rate * (1 - rate) for rate in rates))
    return effect if effect > 1 else 1.0


def _mean(value: Callable[[Any], float], shares: _Shares) -> float:
    """A label's 0/0 counts as 0, as in scikit-learn."""
    terms = [share * value(state) for share, state in shares]
    return min(math.fsum(term for term in terms if term == term), 1.0) if shares else math.nan


def _mean_bounds(value: Any, bounds: Any, z: float, shares: _Shares) -> intervals.Interval:
    """The labels' margins, added in squares."""
    mean = _mean(value, shares)
    if math.isnan(mean):
        return intervals.UNDEFINED
    down = up = 0.0
    for share, state in shares:
        own = value(state)
        low, high = bounds(value, z, state) if own == own else (0.0, 1.0)
        own = own if own == own else 0.0
        down, up = math.hypot(down, share * (own - low)), math.hypot(up, share * (high - own))
    return max(mean - down, 0.0), min(mean + up, 1.0)


def _averaged_rate(rate: Callable[[Tally], float], average: str) -> MemberMetric:
    def shares(counts: Outputs) -> _Shares:
        tallies: list[Any] = list(counts.states.values())
        pool = Tally()
        for tally in tallies:
            pool.merge(tally)
        if average == "micro":
            return [] if math.isnan(rate(pool)) else [(1.0, pool)]
        if not pool.tp + pool.fn > 0:
            return []
        if average == "macro":
            return [(1 / len(tallies), tally) for tally in tallies]
        return [((t.tp + t.fn) / (pool.tp + pool.fn), t) for t in tallies]

    def bounds(formula: Any, z: float, errors: Mean, counts: Outputs) -> intervals.Interval:
        wider = z * math.sqrt(_design_effect(errors, counts))
        return _mean_bounds(rate, intervals.of_counts, wider, shares(counts))

    return MemberMetric(_counts(), lambda _, counts: _mean(rate, shares(counts)), bounds, True)


def _averaged_area(
    area: Callable[[Histogram], float], interval: Any, absent: float
) -> MemberMetric:
    """A label that has no curve, for want of positives or negatives, is left out."""

    def shares(errors: Mean, scores: Outputs) -> _Shares:
        histograms = [_completed(state, errors, absent) for state in scores.states.values()]
        defined = [histogram for histogram in histograms if min(histogram.totals()) > 0]
        return [(1 / len(defined), histogram) for histogram in defined]

    def value(errors: Mean, counts: Outputs, scores: Outputs) -> float:
        return _mean(area, shares(errors, scores))

    def bounds(formula: Any, z: float, errors: Mean, counts: Outputs, scores: Outputs) -> Any:
        wider = z * math.sqrt(_design_effect(errors, counts))
        return _mean_bounds(area, interval, wider, shares(errors, scores))

    return MemberMetric(Bundle(*_counts().parts, Outputs(Histogram())), value, bounds, True)
