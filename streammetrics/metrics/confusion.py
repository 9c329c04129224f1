"""The confusion matrix as a value, and the report on each class."""

from collections.abc import Iterable
from typing import Any

from streammetrics.lazy import Array, np
from streammetrics.metrics import formulas
from streammetrics.metrics.tables import Table, amount
from streammetrics.samples.sample import Label
from streammetrics.states.counts import Tally
from streammetrics.states.pairs import Pairs


class ConfusionRow(dict[Label, float]):
    """A row of the matrix, in which a pair that never occurred is 0."""

    def __missing__(self, label: Label) -> float:
        return 0.0


class Confusion(dict[Label, ConfusionRow]):
    """`confusion[true][predicted]` is a count. `matrix` has them all, in the order of `labels`."""

    def __init__(self, labels: Iterable[Label], rows: dict[Label, dict[Label, float]]) -> None:
        super().__init__({label: ConfusionRow(rows.get(label, ())) for label in labels})

    def __missing__(self, label: Label) -> ConfusionRow:
        return ConfusionRow()

    @property
    def labels(self) -> list[Label]:
        return list(self)

    @property
    def matrix(self) -> Array:
        """Rows are the truth and columns the prediction, as in scikit-learn."""
        position = {label: i for i, label in enumerate(self)}
        matrix = np.zeros((len(self), len(self)))
        for cells, row in zip(matrix, self.values(), strict=True):
            cells[[position[label] for label in row]] = list(row.values())
        return matrix

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.matrix, dtype)

    def _table(self) -> Table:
        rows = [[true, *(amount(row[p]) for p in self)] for true, row in self.items()]
        return Table([["true \\ predicted", *self], *rows])

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))


def in_order(labels: Iterable[Label]) -> list[Label]:
    return sorted(labels, key=lambda label: (isinstance(label, str), label))


def of_pairs(state: Pairs) -> Confusion:
    return Confusion(in_order(state.labels()), state.rows)


def two_labels(positive: Label | None) -> tuple[Label, Label]:
    """The names of the negative and the positive class."""
    return (0, 1) if positive is None else (f"not {positive}", positive)


def of_tally(positive: Label | None, t: Tally) -> Confusion:
    no, yes = two_labels(positive)
    return Confusion((no, yes), {no: {no: t.tn, yes: t.fp}, yes: {no: t.fn, yes: t.tp}})


def class_report(t: Tally) -> dict[str, float]:
    rates = formulas.precision, formulas.recall, formulas.specificity, formulas.f1
    return {"support": t.tp + t.fn} | {rate.__name__: rate(t) for rate in rates}
