# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""A checked sample, and a checked batch of them."""

from __future__ import annotations

from typing import Any

import cython

from streammetrics.lazy import np
from streammetrics.samples.columns import Matrix

Label = str | int


class Sample:
    """One sample in the form that states take. A metric refills the same one for each update.

    | task       | y         | p                             | guess                  |
    | ---------- | --------- | ----------------------------- | ---------------------- |
    | regression | the truth | the prediction                |                        |
    | binary     | 1 or 0    | the score                     | the predicted 1 or 0   |
    | multiclass | 1         | the true class's probability  | 1 if right, else 0     |

    A multiclass sample also has its `label`, the `predicted` label and, if given, all `scores`.
    Windows read the time `t`, which is `clocked` if the caller gave none; groups read `key`.
    """

    def __init__(self) -> None:
        self.y = self.p = self.guess = self.w = self.t = 0.0
        self.clocked = False
        self.label: Any = None
        self.predicted: Any = None
        self.key: Any = None
        self.scores: dict[Label, float] | None = None

    def assign(self, other: Sample) -> None:
        self.y, self.p, self.guess, self.w = other.y, other.p, other.guess, other.w
        self.label, self.predicted, self.scores = other.label, other.predicted, other.scores
        self.t, self.clocked, self.key = other.t, other.clocked, other.key


def _view(values: Any, size: int, dtype: Any) -> Any:
    """A buffer of `size` items, without a copy where the array already fits."""
    array = np.asarray(values, dtype)
    if array.ndim == 0:
        array = np.ndarray(size, dtype, array, strides=(0,))
    return memoryview(array if array.flags.aligned else array.copy())  # type: ignore[arg-type]


def _of(column: Any, rows: Any) -> Any:
    return memoryview(np.asarray(column)[rows])


class Batch:
    """Regression or binary samples as columns. A column may be one value for all samples."""

    def __init__(self, size: int, y: Any, p: Any, w: Any, guess: Any = 0) -> None:
        self.size = size
        self.y = _view(y, size, np.float64)
        self.p = _view(p, size, np.float64)
        self.w = _view(w, size, np.float64)
        self.guess = _view(guess, size, np.uint8)
        self.unweighted = isinstance(w, float) and w == 1
        self.stamped = self.clocked = False
        self.keys: list[Any] | None = None

    def stamp(self, t: Any, clocked: bool, keys: list[Any] | None) -> None:
        """Add what windows and groups read."""
        self.t = _view(t, self.size, np.float64)
        self.stamped, self.clocked, self.keys = True, clocked, keys

    def part(self, rows: Any) -> Batch:
        """Some of the samples of a stamped batch: a slice, or an array of positions."""
        part: Batch = type(self).__new__(type(self))
        part.y, part.p, part.w = _of(self.y, rows), _of(self.p, rows), _of(self.w, rows)
        part.size, part.guess, part.t = len(part.y), _of(self.guess, rows), _of(self.t, rows)
        part.stamped, part.clocked, part.unweighted = True, self.clocked, self.unweighted
        if self.keys is not None:
            keys = self.keys
            part.keys = keys[rows] if isinstance(rows, slice) else [keys[i] for i in rows.tolist()]
        return part

    def load_stamps(self, i: cython.Py_ssize_t, sample: Sample) -> None:
        sample.t, sample.clocked = self.t[i], self.clocked
        if self.keys is not None:
            sample.key = self.keys[i]

    def load(self, i: cython.Py_ssize_t, sample: Sample) -> None:
        sample.y, sample.p, sample.w = self.y[i], self.p[i], self.w[i]
        sample.guess = self.guess[i]

    def heaviest(self, start: cython.Py_ssize_t, stop: cython.Py_ssize_t) -> cython.Py_ssize_t:
        """The position of the largest weight. Sums about that sample lose the fewest digits."""
        found = start
        for i in range(start, start if self.unweighted else stop):
            if self.w[i] > self.w[found]:
                found = i
        return found


class ClassBatch(Batch):
    """Multiclass samples as columns. `true` and `predicted` hold positions in `labels`."""

    def __init__(
        self, labels: list[Label], true: Any, predicted: Any, p: Any, w: Any, matrix: Matrix | None
    ) -> None:
        Batch.__init__(self, len(true), 1.0, p, w, true == predicted)
        self.labels = labels
        self.true = _view(true, self.size, np.intp)
        self.predicted = _view(predicted, self.size, np.intp)
        self.matrix = matrix

    def load(self, i: cython.Py_ssize_t, sample: Sample) -> None:
        Batch.load(self, i, sample)
        sample.label = self.labels[self.true[i]]
        sample.predicted = self.labels[self.predicted[i]]
        sample.scores = None if self.matrix is None else self.matrix[i]

    def without_scores(self) -> ClassBatch:
        """For a state that needs no more than labels: a mapping for each sample is slow to make."""
        true, predicted = np.asarray(self.true), np.asarray(self.predicted)
        return ClassBatch(self.labels, true, predicted, self.p, self.w, None)

    def part(self, rows: Any) -> Batch:
        part: ClassBatch = cython.cast(ClassBatch, Batch.part(self, rows))
        part.labels = self.labels
        part.true, part.predicted = _of(self.true, rows), _of(self.predicted, rows)
        matrix = self.matrix
        part.matrix = None if matrix is None else Matrix(matrix.labels, matrix.values[rows])
        return part
