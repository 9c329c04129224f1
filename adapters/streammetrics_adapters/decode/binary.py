"""The truths and predictions of a model that tells a positive class from the rest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from streammetrics.lazy import Array, np

from .classes import UNNAMED, ClassValues
from .labels import Label, Labels, fold
from .numbers import UNKNOWNS
from .refusals import BadValue, Empty, Fraction, NoColumn, Role

Predictions = Literal["probability", "logit", "score", "label"]


@dataclass
class BinaryValues(ClassValues):
    """A truth is a label. A prediction is the positive class's score, or else a label."""

    predictions: Predictions = "probability"
    positive: Label | None = None
    any_classes: bool = False
    """Whether the metric also takes scores for other classes, as `LogLoss` does."""
    also_named: Sequence[str] = ()
    """Further labels that the user named, and that are therefore classes."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if (
            self.classes
            and not self.any_classes
            and not any(map(self.labels.is_positive, self._named))
        ):
            raise BadValue("classes= lacks the positive class; name that with positive=")
        given = (*self.classes, *self.also_named, self.positive)
        self._unknowns = UNKNOWNS - {str(name).strip().casefold() for name in given if name}

    def _new_labels(self) -> Labels:
        return Labels(True, self.positive)

    def is_number(self, role: Role) -> bool:
        return role == "weight" or (role == "pred" and self.predictions != "label")

    def keeps_integers(self) -> bool:
        return not isinstance(self.positive, str)

    def _read_label(self, value: Any) -> Label:
        label = super()._read_label(value)
        if isinstance(label, str) and fold(label) in self._unknowns:
            raise Empty("stands for no value; if it is a class, list it in classes=")
        return label

    def measured(self, value: Any) -> tuple[Any, int]:
        if type(value) is float and value == value and self.predictions != "label":
            return value, 0
        return super().measured(value)

    def of_one(self, value: Any) -> Any:
        try:
            return self.label(value) if self.predictions == "label" else self.number(value)
        except Fraction as error:
            advice = "pass threshold=" if self.in_code else 'pass predictions="probability"'
            raise BadValue(f"{error}; for scores {advice}") from None
        except BadValue as error:
            word = isinstance(value, str) and value.strip().isidentifier()
            if word and type(error) is BadValue and self.is_number("pred") and not self.in_code:
                raise BadValue(f'{error}; for labels pass predictions="label"') from None
            raise

    def of_scores(self, scores: dict[Label, float], width: int) -> Any:
        if self.any_classes and (width or list(scores) not in ([0], [1], [-1])):
            return scores
        if width:
            self._check_positions(width)
        if self.predictions == "label":
            return max(scores, key=scores.__getitem__)
        positive = next(filter(self.labels.is_positive, scores), None)
        if positive is None:
            return self._of_unlisted(scores, width)
        if self.predictions != "logit" or len(scores) == 1:
            return scores[positive]
        others = [score for label, score in scores.items() if label != positive]
        top = max(others)
        return scores[positive] - top - math.log(sum(math.exp(score - top) for score in others))

    def _check_positions(self, width: int) -> None:
        if self.positive is None and width > 2:
            raise BadValue(
                "has over two scores; for a sample of each, add [] to the field, "
                "and for one class against the rest pass positive="
            )
        if not self.has_place(1 if self.positive is None else self.positive, width):
            raise NoColumn(UNNAMED)

    def _of_unlisted(self, scores: dict[Label, float], width: int) -> float:
        """The positive class's probability, where only other classes are listed."""
        if width:  # a sparse vector leaves out its zeros
            return 0.0
        if self.positive is None and list(scores) not in ([0], [-1]):
            raise BadValue("does not list the class 1; pass positive=")
        if self.predictions != "probability":
            raise BadValue("does not list the positive class, and its score cannot be inferred")
        return 1 - sum(scores.values()) if len(scores) == 1 else 0.0

    def has_place(self, label: Label, width: int) -> bool:
        if self.classes:
            return super().has_place(label, width)
        if self.labels.is_positive(label) and label in (self.labels[0], self.labels[1]):
            return width >= 2
        if label in (-1, "-1"):
            return width == 2 and self.labels.is_positive(self.labels[1])
        return super().has_place(label, width)

    def vectors(self, rows: list[list[float]]) -> list[Any] | None:
        if self.any_classes:
            return super().vectors(rows)
        scores = self.matrix(np.array(rows), None)
        return None if scores is None else list(scores.tolist())

    def matrix(self, scores: Array, names: Sequence[Any] | None) -> Any:
        width = scores.shape[1]
        if self.any_classes and width > 1:
            return super().matrix(scores, names)
        if self.predictions == "label" or not (labels := self.labels_of(width, names)):
            return None
        places = [i for i, label in enumerate(labels) if self.labels.is_positive(label)]
        if not places or (width > 2 and (self.positive is None or self.predictions == "logit")):
            return None
        own = scores[:, places[0]]
        return own - scores[:, 1 - places[0]] if self.predictions == "logit" else own
