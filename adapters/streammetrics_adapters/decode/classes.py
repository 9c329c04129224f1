"""The truths and predictions of a model that chooses among classes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import repeat
from math import isfinite
from typing import Any

from streammetrics.lazy import Array

from .containers import Sparse, unpack
from .labels import MAX_REMEMBERED, Label, Labels
from .limits import MAX_WIDTH, WidthGuard
from .predictions import is_vector, lists_classes, read_scores, unbatched
from .refusals import BadValue, Fraction, NoColumn, Role, TooLarge
from .values import Failed, Values, one_value

UNNAMED = "is a plain list, whose classes are not 0, 1, 2…; name them in order with classes="
_NOT_NAMED = "is none of the classes; add it to classes="
_NO_PLACE = (
    "has no place in a plain list of scores, whose classes are 0, 1, 2…; "
    "name them in order with classes="
)


class Memo(dict[Any, Label]):
    """`memo[value]` is `read(value)`, at the cost of a look-up once it is known."""

    def __init__(self, read: Callable[[Any], Label]) -> None:
        self._read = read

    def __missing__(self, value: Any) -> Label:
        label = self._read(value)
        if len(self) < MAX_REMEMBERED:
            self[value] = label
        return label


@dataclass
class ClassValues(Values):
    """A truth is a label. A prediction is a label, or a score for each of several."""

    classes: Sequence[Label] = ()
    """The class at each position of a plain list, if they are not 0, 1, 2…"""
    known: Iterable[Label] | None = None
    """Given where labels are to keep their spelling: the ones that the metric has already."""
    widest_first: int | None = None
    """The most classes that a stream's first prediction may list, if strays are to be refused."""
    ignored: Label | None = None
    """The truth of the samples that the metric leaves out. It needs no place in a plain list."""

    def __post_init__(self) -> None:
        self.labels = self._new_labels()
        self.memo = Memo(self._read_label)
        self._named = self._read_classes()
        self._named_set = set(self._named)
        self._columns: dict[int, list[Label]] = {}
        self._plain_lead = 0  # how many more predictions were plain lists than were not
        self._width = 0
        self._seen_first = self._seen_past_last = False

    def _new_labels(self) -> Labels:
        known = None if self.known is None else [*self.classes, *self.known]
        return Labels(False, known=known)

    def _read_classes(self) -> list[Label]:
        try:
            labels = [self.labels[name] for name in self.classes]
        except BadValue as error:
            raise BadValue(f"a name in classes= {error}") from None
        if len(set(labels)) < len(labels) or len(labels) == 1:
            raise BadValue("classes= needs two or more names, which differ in more than case")
        return labels

    def is_number(self, role: Role) -> bool:
        return role == "weight"

    def truth(self, value: Any) -> Any:
        return self.memo[value] if type(value) is int else self.label(value)

    def label(self, value: Any) -> Label:
        try:
            return self.memo[value]
        except TypeError:
            return self._read_label(value)

    def _read_label(self, value: Any) -> Label:
        if not (isinstance(value, str) and value in self.classes):
            value = one_value(value)
        try:
            return self.labels[value]
        except TypeError:
            raise BadValue("is not a single value") from None

    def prediction(self, value: Any) -> Any:
        return self.measured(value)[0]

    def measured(self, value: Any) -> tuple[Any, int]:
        if not (isinstance(value, str) and value in self.classes):
            value = unbatched(unpack(value))
        if is_vector(value):
            return self.of_scores(self.by_position(value), len(value)), len(value)
        if lists_classes(value):
            return self.of_scores(read_scores(value, self.labels, self.number), 0), 0
        return self.of_one(value), 0

    def of_scores(self, scores: dict[Label, float], width: int) -> Any:
        """The prediction that has these scores, in a plain list of `width` or else by name."""
        return scores

    def of_one(self, value: Any) -> Any:
        try:
            return self.label(value)
        except Fraction as error:
            raise BadValue(f"{error}; give a label, or a probability for each class") from None

    def by_position(self, vector: Any) -> dict[Label, float]:
        if isinstance(vector, Sparse):
            self._check_width(vector.size)
            items = vector.items or [(0, 0.0)]
            return {self._class_at(i): self.number(score) for i, score in items}
        labels = self.columns(len(vector))
        if set(map(type, vector)) != {float} or not isfinite(sum(vector)):
            vector = list(map(self.number, vector))
        return dict(zip(labels, vector, strict=True))

    def columns(self, width: int) -> list[Label]:
        """The class at each position of a plain list."""
        if (labels := self._columns.get(width)) is None:
            if (
                width > max(MAX_WIDTH, self.widest_first or 0, len(self._named))
                and not self.in_code
            ):
                raise TooLarge(f"has over {MAX_WIDTH:,} scores; if it should, pass max_classes=")
            self._check_width(width)
            labels = list(map(self._class_at, range(width)))
            if len(self._columns) < 8:
                self._columns[width] = labels
        return labels

    def _check_width(self, width: int) -> None:
        if self._named and width != len(self._named):
            raise BadValue(f"does not have one score for each of the {len(self._named)} classes")

    def _class_at(self, position: int) -> Label:
        return self._named[position] if self._named else self.labels[position]

    def plain_column(self, role: Role, raw: list[Any], types: set[type]) -> list[Any] | None:
        if role in ("true", "pred") and not self.is_number(role):
            plain = types <= {str, int, bool, float}
            return list(map(self.memo.__getitem__, raw)) if plain else None
        return super().plain_column(role, raw, types)

    def vectors(self, rows: list[list[float]]) -> list[Any] | None:
        labels = self.labels_of(len(rows[0]), None)
        return labels and list(map(dict, map(zip, repeat(labels), rows)))

    def matrix(self, scores: Array, names: Sequence[Any] | None) -> Any:
        labels = self.labels_of(scores.shape[1], names)
        return labels and dict(zip(labels, scores.T, strict=True))

    def labels_of(self, width: int, names: Sequence[Any] | None) -> list[Label] | None:
        """The classes of a matrix's columns, if they are valid, distinct and at least two."""
        try:
            labels = self.columns(width) if names is None else [self.labels[n] for n in names]
        except BadValue:
            return None
        return labels if len(set(labels)) == width > 1 else None

    def has_place(self, label: Label, width: int) -> bool:
        if self._named:
            return label in self._named_set
        position = str(int(label)) if isinstance(label, bool) else str(label)
        return position.isdecimal() and int(position) < width

    def unlisted(self, truths: Sequence[Any], width: int) -> Failed:
        lacking = {truth for truth in set(truths) if not self.has_place(truth, width)}
        if lacking and self.ignored is not None:
            lacking.discard(self.labels[self.ignored])
        if not lacking:
            return {}
        error = BadValue(_NOT_NAMED) if self._named else NoColumn(_NO_PLACE)
        return {i: error for i, truth in enumerate(truths) if truth in lacking}

    def audit(
        self, truths: Sequence[Any] | None, widths: dict[int, int], size: int | None
    ) -> Failed:
        self._plain_lead += 2 * len(widths) - (size or 0)
        self._width = next(iter(widths.values()), self._width)
        if truths is None:
            return {}
        if size is None and self._plain_lead > 0:  # go by what most predictions have been
            widths = {i: self._width for i, truth in enumerate(truths) if truth != ""}
        failed: Failed = {}
        for width in set(widths.values()):
            rows = [i for i, own in widths.items() if own == width and truths[i] is not None]
            own = list(map(truths.__getitem__, rows))
            errors = self.unlisted(own, 0 if self._counts_from_one(own, width) else width)
            failed |= {rows[i]: error for i, error in errors.items()}
        return failed

    def _counts_from_one(self, truths: Sequence[Any], width: int) -> bool:
        """Whether the stream has had the truth `width` and never 0.

        Most of its truths would then find a place in the list, and each the wrong one.
        """
        if self._named or self.in_code or self._seen_first:
            return False
        self._seen_first = self.labels[0] in truths
        self._seen_past_last |= self.labels[width] in truths
        return self._seen_past_last and not self._seen_first

    def width_guard(self) -> WidthGuard | None:
        return WidthGuard(self.widest_first) if self.widest_first and not self.classes else None
