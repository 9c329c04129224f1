"""Metrics of predicted labels. With `threshold=` they take scores instead."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, Literal

from streammetrics.metrics import confusion, formulas, intervals, ordinal
from streammetrics.metrics.metric import Metric, Value
from streammetrics.samples.binary import BinaryReader
from streammetrics.samples.classes import MAX_CLASSES, ClassReader
from streammetrics.samples.reader import Reader
from streammetrics.samples.sample import Label
from streammetrics.samples.scores import TOP_K, ScoreRules
from streammetrics.samples.settings import choice, real, whole
from streammetrics.states.counts import ClassTallies, Tally
from streammetrics.states.pairs import Pairs

Average = Literal["macro", "micro", "weighted"]
Classes = Iterable[Label] | None


def _two_classes(
    positive: Label | None, threshold: float | None, classes: Classes, ignore: Label | None
) -> tuple[BinaryReader, dict[str, Any]]:
    """The reader of labels or, given a threshold, of scores; and its settings in plain types."""
    kind = "label" if threshold is None else "score"
    advice = ", or pass average="
    reader = BinaryReader(kind, positive, threshold, advice, classes=classes, ignore=ignore)
    return reader, {
        "positive": reader.positive,
        "threshold": None if threshold is None else reader.threshold,
        "classes": reader.classes,
        "ignore": reader.ignore,
    }


def _any_classes(like: BinaryReader, max_classes: int = 0, **options: Any) -> ClassReader:
    return ClassReader(max_classes, classes=like.classes, ignore=like.ignore, **options)


class _Rate(Metric[float]):
    """A rate of one class against the rest or, with `average=`, of each class in turn."""

    higher_is_better = True
    _rate: Callable[[Tally], float]

    def __init__(
        self,
        *,
        positive: Label | None = None,
        threshold: float | None = None,
        average: Average | None = None,
        max_classes: int = MAX_CLASSES,
        classes: Classes = None,
        ignore: Label | None = None,
    ) -> None:
        binary, settings = _two_classes(positive, threshold, classes, ignore)
        settings |= {"average": average, "max_classes": whole(max_classes, "max_classes")}
        formula: Callable[[Any], float] = self._rate
        if average is not None:
            choice(average, "average", Average)
            if average == "micro":
                formula = formulas.pooled(formula)
            else:
                formula = formulas.averaged(formula, average == "weighted")
        if average is None or positive is not None or threshold is not None:
            super().__init__(binary, Tally(), formula, intervals.of_counts, **settings)
        else:
            reader = _any_classes(binary, max_classes)
            super().__init__(reader, ClassTallies(), formula, intervals.of_counts, **settings)


class Precision(_Rate):
    """TP / (TP + FP): how many of the predicted positives are positive."""

    _rate = staticmethod(formulas.precision)


class Recall(_Rate):
    """TP / (TP + FN): how many of the positives are found. Also called TPR or sensitivity."""

    _rate = staticmethod(formulas.recall)


class Specificity(_Rate):
    """TN / (TN + FP): how many of the negatives are left alone."""

    _rate = staticmethod(formulas.specificity)


class NPV(_Rate):
    """TN / (TN + FN): how many of the predicted negatives are negative."""

    _rate = staticmethod(formulas.npv)


class FPR(_Rate):
    """FP / (TN + FP): how many of the negatives are taken for positives."""

    higher_is_better = False
    _rate = staticmethod(formulas.fpr)


class Jaccard(_Rate):
    """TP / (TP + FP + FN), the intersection over the union."""

    _rate = staticmethod(formulas.jaccard)


class F1(_Rate):
    """The harmonic mean of precision and recall.

    >>> f1 = F1(positive="fraud", threshold=0.5)
    >>> f1.update_many(["fraud", "ok", "fraud"], [0.9, 0.1, 0.4])
    >>> f1
    F1(positive='fraud', threshold=0.5): 0.666667 (n=3)
    """

    _rate = staticmethod(formulas.f1)


class FBeta(_Rate):
    """`F1` in which recall counts `beta` times as much as precision."""

    def __init__(
        self,
        beta: float,
        *,
        positive: Label | None = None,
        threshold: float | None = None,
        average: Average | None = None,
        max_classes: int = MAX_CLASSES,
        classes: Classes = None,
        ignore: Label | None = None,
    ) -> None:
        beta = real(beta, "beta", 0, 1e50)
        self._rate = formulas.f_beta(beta)
        super().__init__(
            positive=positive,
            threshold=threshold,
            average=average,
            max_classes=max_classes,
            classes=classes,
            ignore=ignore,
        )
        self._settings["beta"] = beta


class Accuracy(Metric[float]):
    """The share of right predictions, for any number of classes.

    With `top_k`, it is the share of truths that are among the `top_k` classes by score.
    """

    higher_is_better = True

    def __init__(
        self,
        *,
        positive: Label | None = None,
        threshold: float | None = None,
        top_k: int = 1,
        classes: Classes = None,
        ignore: Label | None = None,
    ) -> None:
        binary, settings = _two_classes(positive, threshold, classes, ignore)
        settings["top_k"] = top_k = whole(top_k, "top_k")
        reader: Reader = _any_classes(binary) if positive is None and threshold is None else binary
        if top_k > 1:
            if reader is binary:
                raise ValueError("top_k= ranks all classes; pass no positive= or threshold=")
            rules = ScoreRules("ranking", measure=TOP_K, top_k=top_k)
            reader = _any_classes(binary, needs_scores=True, rules=rules)
        super().__init__(reader, Tally(), formulas.accuracy, intervals.of_counts, **settings)


class _AllClasses(Metric[Value]):
    """A metric of any classes; `positive=` or `threshold=` makes them two."""

    def __init__(
        self,
        *,
        positive: Label | None = None,
        threshold: float | None = None,
        max_classes: int = MAX_CLASSES,
        classes: Classes = None,
        ignore: Label | None = None,
    ) -> None:
        binary, settings = _two_classes(positive, threshold, classes, ignore)
        settings["max_classes"] = whole(max_classes, "max_classes")
        if positive is None and threshold is None:
            super().__init__(self._reader_like(binary, max_classes), *self._many(), **settings)
        else:
            super().__init__(binary, *self._two(binary.positive), **settings)

    def _reader_like(self, binary: BinaryReader, max_classes: int) -> ClassReader:
        return _any_classes(binary, max_classes)

    def _many(self) -> tuple[Any, Any, Any]:
        """The state, formula and interval for any classes."""
        raise NotImplementedError

    def _two(self, positive: Label | None) -> tuple[Any, Any, Any]:
        _, formula, bounds = self._many()
        return Tally(), formula, bounds


class BalancedAccuracy(_AllClasses[float]):
    """The mean recall of the classes that occur in the truth."""

    higher_is_better = True

    def _many(self) -> tuple[Any, Any, Any]:
        return ClassTallies(), formulas.balanced_accuracy, intervals.of_counts


class MCC(_AllClasses[float]):
    """Matthews' correlation. NaN while the truth or the prediction is constant."""

    higher_is_better = True

    def _many(self) -> tuple[Any, Any, Any]:
        return ClassTallies(), formulas.mcc, intervals.of_agreement


class CohenKappa(_AllClasses[float]):
    """Agreement beyond chance: 1 is perfect, and 0 no better than guessing.

    With `weights`, the classes are ordered, as grades are, and a miss counts by how far it is.
    Numbers are in their own order; for text, list the labels in `classes`.
    """

    higher_is_better = True

    def __init__(
        self,
        *,
        positive: Label | None = None,
        threshold: float | None = None,
        weights: ordinal.Weights | None = None,
        max_classes: int = MAX_CLASSES,
        classes: Classes = None,
        ignore: Label | None = None,
    ) -> None:
        if weights is not None:
            choice(weights, "weights", ordinal.Weights)
        self._weights = weights
        super().__init__(
            positive=positive,
            threshold=threshold,
            max_classes=max_classes,
            classes=classes,
            ignore=ignore,
        )
        self._settings["weights"] = weights

    def _reader_like(self, binary: BinaryReader, max_classes: int) -> ClassReader:
        self._order = binary.classes
        return _any_classes(binary, max_classes, ordered=self._weights is not None)

    def _many(self) -> tuple[Any, Any, Any]:
        if self._weights is None:
            return ClassTallies(), formulas.cohen_kappa, intervals.of_agreement
        kappa = ordinal.WeightedKappa(self._weights, self._order)
        return kappa.state(), kappa.value, kappa.bounds

    def _two(self, positive: Label | None) -> tuple[Any, Any, Any]:
        return Tally(), formulas.cohen_kappa, intervals.of_agreement  # all misses are equally far


class ConfusionMatrix(_AllClasses[confusion.Confusion]):
    """Counts by true and predicted label. `get()` gives a `Confusion`.

    >>> counts = ConfusionMatrix()
    >>> counts.update_many(["cat", "cat", "dog"], ["cat", "dog", "dog"])
    >>> print(counts)
    true \\ predicted  cat  dog
    cat                 1    1
    dog                 0    1
    >>> counts.get()["cat"]["dog"]
    1.0
    """

    _scale_free = False

    def _many(self) -> tuple[Any, Any, Any]:
        return Pairs(), confusion.of_pairs, intervals.none

    def _two(self, positive: Label | None) -> tuple[Any, Any, Any]:
        return Tally(), functools.partial(confusion.of_tally, positive), intervals.none

    def __str__(self) -> str:
        return str(self.get())

    def _repr_html_(self) -> Any:
        return self.get()._repr_html_()
