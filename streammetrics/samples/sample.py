# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""A checked sample, and a checked batch of them."""

from __future__ import annotations

from typing import Annotated, Any

import cython
import msgspec

from streammetrics.lazy import np
from streammetrics.samples.columns import Matrix

Label = str | int


@cython.no_gc  # or a full collection would visit every sample of every window
@cython.cclass
class Sample:
    """One sample in the form that states take. A metric refills the same one for each update.

    | task       | y         | p                             | guess                  |
    | ---------- | --------- | ----------------------------- | ---------------------- |
    | regression | the truth | the prediction                |                        |
    | binary     | 1 or 0    | the score                     | the predicted 1 or 0   |
    | multiclass | 1         | the true class's probability  | 1 if right, else 0     |

    A multiclass sample also has its `label`, the `predicted` label and, if given, all `scores`.
    Windows read the time `t`, which is `clocked` if the caller gave none; groups read `key`.

    A sample of several targets, labels or models has a sample for each in `outputs`, whose `key`
    is its name. That list is made anew for each sample, so a window may keep it. Weights change
    in windows, so whoever passes an output on first gives it the weight of the whole.
    """

    def __init__(self) -> None:
        self.y = self.p = self.guess = self.w = self.t = 0.0
        self.clocked = False
        self.label: Any = None
        self.predicted: Any = None
        self.key: Any = None
        self.scores: dict[Label, float] | None = None
        self.outputs: list[Sample] | None = None

    def assign(self, other: Sample) -> None:
        self.y, self.p, self.guess, self.w = other.y, other.p, other.guess, other.w
        self.label, self.predicted, self.scores = other.label, other.predicted, other.scores
        self.t, self.clocked, self.key = other.t, other.clocked, other.key
        self.outputs = other.outputs

    def dump(self) -> Any:
        """The sample as plain data."""
        y, p, guess = float(self.y), float(self.p), float(self.guess)  # uncompiled, may be bools
        scores = None if self.scores is None else list(self.scores.items())
        for each in self.outputs or ():
            each.w = self.w
        outputs = None if self.outputs is None else [each.dump() for each in self.outputs]
        row = y, p, guess, self.w, self.t, self.clocked, self.label, self.predicted, self.key
        return *row, scores, outputs

    def restore(self, data: Any) -> None:
        """Become the sample that `dump` gave. Rows of format 1 end before `outputs`."""
        row = msgspec.structs.astuple(msgspec.convert(data, _StoredSample))
        self.y, self.p, self.guess, self.w, self.t, self.clocked = row[:6]
        self.label, self.predicted, self.key, scores, outputs = row[6:]
        self.scores = None if scores is None else dict(scores)
        self.outputs = None if outputs is None else [Sample() for _ in outputs]
        for each, stored in zip(self.outputs or (), outputs or (), strict=True):
            each.restore(stored)


_Finite = Annotated[float, msgspec.Meta(ge=-1.7e308, le=1.7e308)]
_Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
_Weight = Annotated[float, msgspec.Meta(ge=0, le=1e110)]
_Time = Annotated[float, msgspec.Meta(ge=-1e12, le=1e12)]
_Label = str | int | bool
_StoredSample: Any = msgspec.defstruct(
    "StoredSample",
    [
        ("y", _Finite),
        ("p", float),
        ("guess", _Share),
        ("w", _Weight),
        ("t", _Time),
        ("clocked", bool),
        ("label", _Label | None),
        ("predicted", _Label | None),
        ("key", _Label | tuple[_Label, ...] | None),
        ("scores", list[tuple[_Label, _Finite]] | None),
        ("outputs", list[Any] | None, None),
    ],
    array_like=True,
)


def output(y: float, p: float, guess: float) -> Sample:
    """A new sample, for the `outputs` of another."""
    made: Sample = Sample.__new__(Sample) if cython.compiled else Sample()
    made.y, made.p, made.guess = y, p, guess
    return made


def _view(values: Any, size: int, dtype: Any) -> Any:
    """A buffer of `size` items, without a copy where the array already fits."""
    array = np.asarray(values, dtype)
    if array.ndim == 0:
        array = np.ndarray(size, dtype, array, strides=(0,))
    return memoryview(array if array.flags.aligned else array.copy())  # type: ignore[arg-type]


def _of(column: Any, rows: Any) -> Any:
    values = np.asarray(column)
    if values.strides == (0,) and len(values):  # one value for all samples
        return _view(values[0], len(rows), values.dtype)
    return memoryview(values.take(rows))


class Batch:
    """Regression or binary samples as columns. A column may be one value for all samples.

    The samples' keys are `names[code]` for each of `codes`. Each of `outputs` is a batch of the
    same size and weights, which may have a `name`.
    """

    def __init__(self, size: int, y: Any, p: Any, w: Any, guess: Any = 0) -> None:
        self.size = size
        self.y = _view(y, size, np.float64)
        self.p = _view(p, size, np.float64)
        self.w = _view(w, size, np.float64)
        self.guess = _view(guess, size, np.uint8)
        self.unweighted = isinstance(w, float) and w == 1
        self.stamped = self.clocked = False
        self.names: list[Any] | None = None
        self.outputs: list[Batch] | None = None
        self.name: Any = None

    def stamp(self, t: Any, clocked: bool, names: list[Any] | None, codes: Any = 0) -> None:
        """Add what windows and groups read."""
        self.t = _view(t, self.size, np.float64)
        self.codes = _view(codes, self.size, np.intp)
        self.stamped, self.clocked, self.names = True, clocked, names

    def like(self, size: cython.Py_ssize_t) -> Batch:
        """A batch that has all of this one but its columns."""
        made: Batch = type(self).__new__(type(self))
        made.size, made.unweighted, made.name, made.outputs = size, self.unweighted, self.name, None
        made.stamped, made.clocked, made.names = self.stamped, self.clocked, self.names
        return made

    def span(self, start: cython.Py_ssize_t, stop: cython.Py_ssize_t) -> Batch:
        """The samples from `start` up to `stop`, without a copy."""
        span = self.like(stop - start)
        span.y, span.p, span.w = self.y[start:stop], self.p[start:stop], self.w[start:stop]
        span.guess = self.guess[start:stop]
        if self.stamped:
            span.t, span.codes = self.t[start:stop], self.codes[start:stop]
        if self.outputs is not None:
            span.outputs = [each.span(start, stop) for each in self.outputs]
        return span

    def part(self, rows: Any) -> Batch:
        """Some of the samples: a slice without a step, or an array of positions."""
        if isinstance(rows, slice):
            return self.span(*rows.indices(self.size)[:2])
        part = self.like(len(rows))
        part.y, part.p, part.w = _of(self.y, rows), _of(self.p, rows), _of(self.w, rows)
        part.guess = _of(self.guess, rows)
        if self.stamped:
            part.t, part.codes = _of(self.t, rows), _of(self.codes, rows)
        if self.outputs is not None:
            part.outputs = [each.part(rows) for each in self.outputs]
        return part

    def load_stamps(self, i: cython.Py_ssize_t, sample: Sample) -> None:
        sample.t, sample.clocked = self.t[i], self.clocked
        if self.names is not None:
            sample.key = self.names[self.codes[i]]

    def load(self, i: cython.Py_ssize_t, sample: Sample) -> None:
        sample.y, sample.p, sample.w = self.y[i], self.p[i], self.w[i]
        sample.guess = self.guess[i]
        if self.outputs is not None:
            sample.outputs = self.outputs_at(i)

    def outputs_at(self, i: cython.Py_ssize_t) -> list[Sample]:
        batch: Batch
        samples = []
        for batch in self.outputs:  # type: ignore[union-attr]
            sample = output(0.0, 0.0, 0.0)
            batch.load(i, sample)
            sample.key = batch.name
            samples.append(sample)
        return samples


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
        sample.scores = None if self.matrix is None else self.matrix.mapping(i)

    def without_scores(self) -> ClassBatch:
        """For a state that needs no more than labels: a mapping for each sample is slow to make."""
        true, predicted = np.asarray(self.true), np.asarray(self.predicted)
        return ClassBatch(self.labels, true, predicted, self.p, self.w, None)

    def span(self, start: cython.Py_ssize_t, stop: cython.Py_ssize_t) -> Batch:
        span: ClassBatch = cython.cast(ClassBatch, Batch.span(self, start, stop))
        span.labels = self.labels
        span.true, span.predicted = self.true[start:stop], self.predicted[start:stop]
        span.matrix = None if self.matrix is None else self.matrix[start:stop]
        return span

    def part(self, rows: Any) -> Batch:
        part: ClassBatch = cython.cast(ClassBatch, Batch.part(self, rows))
        if not isinstance(rows, slice):
            part.labels = self.labels
            part.true, part.predicted = _of(self.true, rows), _of(self.predicted, rows)
            part.matrix = None if self.matrix is None else self.matrix[rows]
        return part
