"""A classifier's quality, from its scores alone."""

import math
from contextlib import suppress
from numbers import Integral
from typing import Any, Self

import msgspec

from streammetrics.errors import InvalidSample, MergeError
from streammetrics.lazy import np
from streammetrics.metrics import storage
from streammetrics.metrics.intervals import UNDEFINED, Interval, quantile, wilson
from streammetrics.metrics.metric import Metric
from streammetrics.metrics.reading import Reading
from streammetrics.metrics.suites import Binary, Multiclass
from streammetrics.monitoring.expectation import ManyClasses, TwoClasses
from streammetrics.monitoring.predictions import Span, over, stamp
from streammetrics.monitoring.rules import SHARES
from streammetrics.samples.columns import Matrix, is_numeric, table
from streammetrics.samples.reader import refusal
from streammetrics.samples.sample import Sample
from streammetrics.samples.scores import CONFIDENCE
from streammetrics.samples.settings import seconds

HEADLINES = ("accuracy", "precision", "recall", "f1", "roc_auc")
_OF_CLASSES = ("accuracy", "balanced_accuracy", "mcc", "cohen_kappa", "precision", "recall", "f1")


class Estimate:
    """What `labelled` would report on new predictions, before their labels arrive.

    It learns from `labelled`, as that is at each `get`, how often each score turns out right. So
    it follows a change in the inputs, and cannot see a change in what the inputs mean.

    >>> labelled = Binary()
    >>> labelled.update_many([0, 0, 0, 1, 0, 1, 1, 1], [0.4] * 4 + [0.6] * 4)
    >>> estimate = Estimate(labelled)
    >>> estimate.update_many([0.6] * 8 + [0.4] * 2)
    >>> estimate["precision"].get()
    0.75
    """

    def __init__(self, labelled: Metric, *, window: Span = None) -> None:
        """`window` is a number of predictions or a length of time; without one, all count."""
        plain = labelled.empty().snapshot() if isinstance(labelled, Metric) else None
        settings = {} if plain is None else plain.settings
        self._reader: Any = None
        if isinstance(plain, Binary) and settings["predictions"] != "label":
            # A histogram keeps scores by their label, so every prediction is given the same one.
            self._truth = 1 if settings["positive"] is None else settings["positive"]
            kept: Metric = Binary(**settings | {"ignore": None})
            keys = list(plain.members)
        elif isinstance(plain, Multiclass) and settings["predictions"] != "score":
            self._reader = plain._reader
            kept = Multiclass(**settings | {"ignore": None})
            keys = [key for key in plain.members if _base(key) in _OF_CLASSES]
        else:
            raise TypeError(
                "an estimate needs a Binary suite of scores or a Multiclass suite of "
                f"probabilities, not {labelled!r}"
            )
        self.labelled: Any = labelled
        self.recent = over(kept, window)
        self._members = {key: _Estimated(key, plain._members[key].metric) for key in keys}
        if window is not None:
            window = int(window) if isinstance(window, Integral) else f"{seconds(window)!r}s"
        self._settings = {"window": window}
        self._errors: tuple[Any, dict[str, float]] = None, {}

    def update(self, y_pred: Any, w: Any = 1.0, *, t: Any = None) -> None:
        """Take one prediction, in any form that `labelled` takes."""
        truth = self._truth if self._reader is None else self._top(y_pred)
        self.recent.update(truth, y_pred, w, **stamp(t))

    def update_many(self, y_pred: Any, w: Any = None, *, t: Any = None) -> None:
        """Take all the predictions or, if one is bad, none."""
        if not hasattr(y_pred, "__len__"):
            y_pred = list(y_pred)
        shaped = table(y_pred, "y_pred")
        truths = np.full(len(shaped), self._truth) if self._reader is None else self._tops(shaped)
        self.recent.update_many(truths, y_pred, w, **stamp(t))

    def _top(self, y_pred: Any) -> Any:
        """The likeliest class, which stands in for the truth of a multiclass prediction."""
        sample: Any = Sample()
        sample.label = _any_class(y_pred, self._reader.classes)
        with self.recent._guard:
            self._reader.begin(False)
            self._reader.prediction(sample, y_pred)
        if not sample.outputs or math.isnan(sample.outputs[CONFIDENCE].p):
            raise refusal("y_pred", y_pred, "no_scores", "has no probabilities that sum to 1")
        return sample.predicted

    def _tops(self, column: Any) -> Any:
        if is_numeric(column) and column.ndim == 2:
            column = Matrix(None, column)
        if isinstance(column, Matrix) and len(column):
            first = column.labels or self._reader.classes or [0]
            # After a refusal the rows are read again one by one, to say which it is.
            with suppress(InvalidSample), self.recent._guard:
                batch = self._reader.read_many(np.full(len(column), first[0]), column, 1.0)
                if batch is not None and not np.isnan(batch.outputs[CONFIDENCE].p).any():
                    return np.array(batch.labels)[np.asarray(batch.predicted)]
        tops = []
        for i in range(len(column)):
            try:
                tops.append(self._top(column[i]))
            except InvalidSample as error:
                raise error.at(i) from None
        return tops

    @property
    def n(self) -> int:
        """How many predictions count now."""
        return int(self.recent.n)

    @property
    def members(self) -> tuple[str, ...]:
        """The keys of `get()`, but for "n"."""
        return tuple(self._members)

    def __getitem__(self, key: str) -> Reading:
        return Reading(self, self._members, key)  # type: ignore[arg-type]

    __iter__: Any = None  # or Python would iterate by `__getitem__`

    def _model(self) -> TwoClasses | ManyClasses:
        model = TwoClasses if self._reader is None else ManyClasses
        return model(self.labelled.snapshot(), self.recent.snapshot())

    def _values(self, model: TwoClasses | ManyClasses) -> dict[str, float]:
        values = model.values() if model.defined else {}
        return {key: values.get(key, math.nan) for key in self._members}

    def get(self) -> dict[str, float]:
        """The suite's keys. They are NaN until `labelled` has seen two classes."""
        return {"n": self.n} | self._values(self._model())

    def _read(self, formula: Any) -> Any:
        return formula(self.get())

    def interval(self, level: float = 0.95) -> dict[str, Interval]:
        """Where each value will lie once the labels are in, if the scores mean what they did.

        It allows for the error of the calibration, and for the chance in the labels to come.
        """
        z, model = quantile(level), self._model()
        values = self._values(model)
        if not model.defined:
            return dict.fromkeys(values, UNDEFINED)
        fingerprint = repr((values, self.labelled.n, self.n))
        if self._errors[0] != fingerprint:
            centre, *others = model.replicates(np.random.default_rng(0))
            errors = {key: _spread([o[key] - centre[key] for o in others]) for key in values}
            self._errors = fingerprint, errors
        return {key: _around(key, value, self._errors[1][key], z) for key, value in values.items()}

    def _interval(self, level: float, key: str) -> Interval:
        return self.interval(level)[key]

    def merge(self, other: Self) -> Self:
        """Take in the predictions of another estimate. Returns this one."""
        if not isinstance(other, Estimate):
            raise MergeError(f"cannot merge an Estimate with a {type(other).__name__}")
        self.recent.merge(other.recent)
        return self

    def to_bytes(self) -> bytes:
        """The predictions and a copy of `labelled`, in a format that `from_bytes` reads."""
        state = self.labelled.to_bytes(), self.recent.to_bytes()
        return storage.encode(self._spec(), None, state)

    def _spec(self) -> storage.Spec:
        return [(type(self), self._settings), *self.labelled._spec()]

    def _restored(self, stored: Any, text: bool | None, effects: Any = None) -> Self:
        labelled, recent = map(storage.from_bytes, msgspec.convert(stored, tuple[bytes, bytes]))
        if (labelled._spec(), recent._spec()) != (self.labelled._spec(), self.recent._spec()):
            raise ValueError("its parts do not belong together")
        self.labelled, self.recent = labelled, recent
        return self

    def __reduce__(self) -> Any:
        """Unlike the bytes, a pickle keeps `labelled` the same object as any beside it."""
        return _unpickle, (type(self), self.labelled, self._settings, self.recent)

    def __repr__(self) -> str:
        values, intervals = self.get(), self.interval()
        shown = ", ".join(
            f"{key} {values[key]:.3g} ({intervals[key][0]:.3g} to {intervals[key][1]:.3g})"
            for key in (*HEADLINES, "macro_f1")
            if key in values
        )
        return f"Estimated, not measured: {shown} (n={values['n']:,})"


class _Estimated:
    """One key, in the form that a `Reading` takes."""

    def __init__(self, key: str, metric: Metric) -> None:
        self.key, self.metric = key, metric

    def value(self, values: dict[str, float]) -> float:
        return values[self.key]


def _unpickle(cls: type, labelled: Metric, settings: dict[str, Any], recent: Metric) -> Any:
    estimate = storage.construct(cls, [labelled], settings)
    estimate.recent = recent
    return estimate


def _base(key: str) -> str:
    return key.removeprefix("macro_").removeprefix("micro_").removeprefix("weighted_")


def _any_class(y_pred: Any, classes: Any) -> Any:
    """A label to stand in for the truth, which a reader wants among the prediction's classes."""
    return next(iter(y_pred.keys() if hasattr(y_pred, "keys") else classes or [0]), 0)


def _spread(changes: list[float]) -> float:
    """The root mean square, which counts a replicate's bias as well as its noise.

    A tenth is added, since the bootstrap understates the error of an isotonic fit.
    """
    known = [change for change in changes if not math.isnan(change)]
    return (
        1.1 * math.sqrt(sum(change * change for change in known) / len(known))
        if known
        else math.nan
    )


def _around(key: str, value: float, error: float, z: float) -> Interval:
    if key not in SHARES:
        return max(value - z * error, 0.0), value + z * error
    least = SHARES[key]
    if not (least < value < 1 and error > 0):
        return max(value - z * error, least), min(value + z * error, 1.0)
    n = (value - least) * (1 - value) / (error * error)
    low, high = wilson((value - least) / (1 - least), n, z)
    return least + low * (1 - least), least + high * (1 - least)
