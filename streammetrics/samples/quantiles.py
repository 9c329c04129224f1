"""The reader of forecasts of quantiles."""

from __future__ import annotations

from typing import Any

import cython

from streammetrics.lazy import np
from streammetrics.samples.columns import Matrix, is_numeric, truths_and_predictions
from streammetrics.samples.numbers import Numbers
from streammetrics.samples.reader import Reader, refusal
from streammetrics.samples.sample import Batch, Sample, output


def pinball(level: float, y: float, p: float) -> float:
    return level * (y - p) if y > p else (1 - level) * (p - y)


class QuantileReader(Reader):
    """A true number, and a forecast for each of `levels`.

    The sample's `p` is the mean pinball loss, against a `y` of 0. With several levels it has an
    output for each, and a last one for the band between the outer two. An output's `p` is its loss
    or the band's width, and its `guess` is 1 for a truth above the forecast or outside the band.
    """

    def __init__(self, levels: tuple[float, ...]) -> None:
        self.levels, self.columnar = levels, len(levels) == 1
        self.lowest, self.highest = levels.index(min(levels)), levels.index(max(levels))
        self.numbers = Numbers()

    def read(self, sample: Sample, y_true: Any, y_pred: Any) -> None:
        if len(self.levels) == 1:
            self.numbers.read(sample, y_true, y_pred)
            sample.y, sample.p = 0.0, pinball(self.levels[0], sample.y, sample.p)
        else:
            self.read_several(sample, y_true, y_pred)

    def read_several(self, sample: Sample, y_true: Any, y_pred: Any) -> None:
        self.numbers.truth(sample, y_true)
        forecasts = self.forecasts(y_pred)
        outputs = []
        total = low = high = 0.0
        for i in range(len(forecasts)):
            self.numbers.read(sample, y_true, forecasts[i])
            loss = pinball(self.levels[i], sample.y, sample.p)
            outputs.append(output(0.0, loss, sample.y > sample.p))
            total += loss
            low = sample.p if i == self.lowest else low
            high = sample.p if i == self.highest else high
        low, high = min(low, high), max(low, high)  # forecasts may cross
        outputs.append(output(0.0, high - low, not low <= sample.y <= high))
        sample.y, sample.p, sample.outputs = 0.0, total / len(forecasts), outputs

    def truth(self, sample: Sample, y_true: Any) -> None:
        self.numbers.truth(sample, y_true)

    def prediction(self, sample: Sample, y_pred: Any) -> None:
        for forecast in [y_pred] if len(self.levels) == 1 else self.forecasts(y_pred):
            self.numbers.prediction(sample, forecast)

    def forecasts(self, y_pred: Any) -> list[Any]:
        row = self.row(y_pred)
        if row is None or len(row) != len(self.levels):
            problem = f"does not have a value for each of the {len(self.levels)} quantiles"
            raise refusal("y_pred", y_pred, "wrong_shape", problem)
        if type(row) is list:
            return row
        values = list(row.values())
        return [values[i] for i in self.order(list(row))]

    def order(self, names: list[Any] | None) -> list[int]:
        """The position of each level's value: by name if the names are the levels, else in turn."""
        texts = [str(name) for name in names or ()]
        if set(texts) == set(map(str, self.levels)):
            return [texts.index(str(level)) for level in self.levels]
        return list(range(len(self.levels)))

    def columns(self, y_true: Any, y_pred: Any) -> tuple[Any, Any, tuple[int, ...]]:
        return truths_and_predictions(y_true, y_pred)

    def read_many(self, y_true: Any, y_pred: Any, w: Any) -> Batch | None:
        if isinstance(y_pred, Matrix) and y_pred.values.shape[1] == len(self.levels) > 1:
            forecasts = y_pred.values.T[self.order(y_pred.labels)]
        elif is_numeric(y_pred) and len(self.levels) == 1:
            forecasts = y_pred[None]
        else:
            return None
        if any([self.numbers.read_many(y_true, column, w) is None for column in forecasts]):  # noqa: C419
            return None
        size: cython.Py_ssize_t = len(y_true)
        y, forecasts = np.asarray(y_true, np.float64), np.asarray(forecasts, np.float64)
        errors, levels = y - forecasts, np.array(self.levels)[:, None]
        losses = np.maximum(levels * errors, (levels - 1) * errors)
        batch = Batch(size, 0.0, losses.mean(axis=0), w)
        if len(self.levels) > 1:
            ends = forecasts[self.lowest], forecasts[self.highest]
            low, high = np.minimum(*ends), np.maximum(*ends)
            batch.outputs = [
                *[Batch(size, 0.0, losses[i], w, errors[i] > 0) for i in range(len(losses))],
                Batch(size, 0.0, high - low, w, (y < low) | (y > high)),
            ]
        return batch
