"""What a score for each class comes to: the predicted class, and the true class's probability."""

from __future__ import annotations

from typing import Any

import cython

from streammetrics.lazy import np
from streammetrics.samples.columns import Matrix
from streammetrics.samples.reader import Reader, refusal
from streammetrics.samples.sample import Batch, ClassBatch, Label, Sample, output

if not cython.compiled:
    from math import exp, sqrt
    from math import inf as INFINITY
    from math import nan as NAN

# The positions in a sample's `outputs` of what is derived from its scores.
BRIER, CONFIDENCE, TOP_K = 0, 1, 2

BAD_SUM = "cannot be probabilities, as they do not sum to 1"

ABSENT = -1e308
"""Where scores have any scale, that of a class which a prediction leaves out."""


def tolerance(classes: cython.Py_ssize_t) -> float:
    """How far from 1 probabilities may sum: as far as rounding each to two decimals takes them."""
    return min(0.005 * (classes + 1), 0.25)


def softmax(logits: dict[Label, float]) -> dict[Label, float]:
    top: float = max(logits.values())
    odds = {label: exp(logit - top) for label, logit in logits.items()}
    total: float = sum(odds.values())
    return {label: value / total for label, value in odds.items()}


def softmax_rows(logits: Any) -> Any:
    odds = _odds(logits, logits.max(axis=1))
    return odds / odds.sum(axis=1, keepdims=True)


def _odds(logits: Any, tops: Any) -> Any:
    """Each class's probability as a multiple of the top class's."""
    flags = logits.flags
    if cython.compiled and logits.dtype == np.float32 and flags.c_contiguous and flags.aligned:
        odds = _below_tops(logits, tops)
    else:
        odds = np.subtract(logits, tops[:, None], dtype=np.float64)
    return np.exp(odds, out=odds)


def _below_tops(logits: Any, tops: Any) -> Any:
    """Converts and subtracts in one pass, where NumPy takes two and copies the tops for each."""
    gaps = np.empty(logits.shape)
    source: cython.const[cython.float][:, ::1] = logits  # type: ignore[valid-type]
    top: cython.const[cython.float][:] = tops  # type: ignore[valid-type]
    target: cython.double[:, ::1] = gaps
    width: cython.Py_ssize_t = source.shape[1]
    for i in range(source.shape[0]):
        row, out = cython.address(source[i, 0]), cython.address(target[i, 0])
        peak: float = top[i]
        for first in range(0, width - width % 4, 4):
            for lane in range(4):  # a fixed count, which the compiler vectorises
                out[first + lane] = row[first + lane] - peak
        for j in range(width - width % 4, width):
            out[j] = row[j] - peak
    return gaps


class ScoreRules:
    """How to read the scores of all classes, one sample at a time or as a matrix.

    `scale` is "probability", "logit", "score", or "ranking" where only their order matters. Logits
    and rankings may be minus infinity, as a masked class's are.

    Probabilities that do not sum to 1 are refused if `strict`, and otherwise give the sample a `p`
    of NaN. Those with names may sum to less, since a prediction may leave classes out.

    With `derives`, a sample gets three `outputs`. The root of its Brier score is `p` against a `y`
    of 0; its confidence is `p`, with `y` saying whether it is right; and `guess` says whether the
    truth is in the `top_k`. With `measure`, the sample itself becomes that one of the three.
    """

    def __init__(
        self,
        scale: str,
        strict: bool = False,
        derives: bool = False,
        measure: int = -1,
        top_k: int = 0,
        advice: str = "",
    ) -> None:
        self.logits, self.probabilities = scale == "logit", scale in ("probability", "logit")
        self.low, self.high = (0.0, 1.0) if scale == "probability" else (ABSENT, -ABSENT)
        if scale in ("logit", "ranking"):
            self.low = -INFINITY
        self.strict, self.derives, self.measure = strict, derives or measure >= 0, measure
        self.top_k, self.advice = top_k, advice
        self.reader = Reader()

    def checked(self, value: Any) -> float:
        if self.low == -INFINITY and isinstance(value, float | np.floating) and value == -INFINITY:
            return -INFINITY
        score = self.reader.number(value, "y_pred's value")
        if self.high == 1 and not 0 <= score <= 1:
            problem = "is not a probability between 0 and 1"
            raise refusal("y_pred's value", value, "not_a_probability", problem, self.advice)
        if not ABSENT <= score <= -ABSENT:
            raise refusal("y_pred's value", value, "out_of_range", "is too large")
        return score

    def read(self, sample: Sample, scores: dict[Label, Any], dense: cython.bint) -> None:
        """Fill in all but the sample's label. `scores` has checked labels, and floats."""
        top: float = -INFINITY
        total: float = 0.0
        squares: float = 0.0
        best = None
        for label, value in scores.items():
            score: float = value
            if not self.low <= score <= self.high:
                self.checked(value)
            if score > top:
                top, best = score, label
            total += score
            squares += score * score
        if best is None:
            raise refusal("y_pred", scores, "not_finite", "has no finite score")
        if self.logits:
            scores = softmax(scores)
            top, total, squares = scores[best], 1.0, sum([p * p for p in scores.values()])
        slack = tolerance(len(scores))
        proper = self.probabilities and total <= 1 + slack and (total >= 1 - slack or not dense)
        if self.strict and not proper:
            raise refusal("y_pred", list(scores.values()), "bad_sum", BAD_SUM, self.advice)
        sample.predicted, sample.scores, sample.guess = best, scores, best == sample.label
        sample.p = scores.get(sample.label, 0.0) if proper else NAN
        if self.derives:
            self.derive(sample, top if proper else NAN, squares)

    def derive(self, sample: Sample, top: float, squares: float) -> None:
        brier = (1 - sample.p) * (1 - sample.p) + max(squares - sample.p * sample.p, 0.0)
        outputs = [output(0.0, sqrt(brier) if top == top else NAN, 0.0)]
        outputs.append(output(sample.guess, top, 0.0))
        if self.top_k:
            outputs.append(output(1.0, 0.0, self.is_in_top(sample.scores, sample.label)))  # type: ignore[arg-type]
        if self.measure < 0:
            sample.outputs = outputs
        else:
            chosen: Sample = outputs[self.measure]
            sample.y, sample.p, sample.guess = chosen.y, chosen.p, chosen.guess

    def is_in_top(self, scores: dict[Label, float], label: Any) -> bool:
        """Of equal scores the first ranks higher, as it does for the predicted class."""
        if label not in scores:
            return False
        own: float = scores[label]
        ahead: cython.Py_ssize_t = 0
        earlier = True
        for other, value in scores.items():
            score: float = value
            earlier = earlier and other != label
            ahead += score > own or (earlier and score == own)
        return bool(ahead < self.top_k)

    def read_many(
        self, labels: list[Label], true: Any, values: Any, dense: bool, w: Any, keep: bool
    ) -> Any:
        """As `read`, or `None` if a sample is bad. A code past the width has no column."""
        size, width = values.shape
        every, predicted = np.arange(size), values.argmax(axis=1)  # which finds a NaN too
        top = values[every, predicted]
        if not float(np.abs(top).max()) <= self.high:
            return None
        if self.low > -INFINITY and not float(values.min()) >= self.low:
            return None
        present, own = true < width, np.minimum(true, width - 1)
        in_top = _in_top(values, own, self.top_k) & present if self.top_k else None
        if self.measure == TOP_K:
            return Batch(size, 1.0, 0.0, w, in_top)
        # `factor` turns a row's values into probabilities, and is NaN where nothing could.
        factor: Any = NAN
        if self.logits:
            values, top = _odds(values, top), 1.0
            factor = 1 / np.einsum("ij->i", values)
        elif self.probabilities:
            values = values.astype(np.float64, copy=False)
            excess = np.einsum("ij->i", values) - 1
            improper = (np.abs(excess) if dense else excess) > tolerance(width)
            if self.strict and improper.any():
                return None
            factor = np.where(improper, NAN, 1.0)
        p = values[every, own] * present * factor if self.probabilities else NAN
        outputs = None
        if self.derives:
            brier = NAN
            if self.probabilities and self.measure != CONFIDENCE:
                squares = np.einsum("ij,ij->i", values, values) * (factor * factor)
                brier = np.sqrt((1 - p) ** 2 + np.maximum(squares - p * p, 0.0))
            confidence = np.multiply(top, factor, dtype=np.float64)
            outputs = [Batch(size, 0.0, brier, w), Batch(size, true == predicted, confidence, w)]
            if self.measure >= 0:
                return outputs[self.measure]
            if in_top is not None:
                outputs.append(Batch(size, 1.0, 0.0, w, in_top))
        if keep and self.logits:
            values *= factor[:, None]
        scores = Matrix(labels[:width], values.astype(np.float64, copy=False)) if keep else None
        batch = ClassBatch(labels, true, predicted, p, w, scores)
        batch.outputs = outputs
        return batch


def _in_top(values: Any, columns: Any, k: int) -> Any:
    """Whether the given column of each row is among its top `k`."""
    own = values[np.arange(len(values)), columns][:, None]
    ahead, level = values > own, values == own
    if np.count_nonzero(level) > len(values):
        ahead |= level & (np.arange(values.shape[1]) < columns[:, None])
    return ahead.view(np.uint8).sum(axis=1, dtype=np.uint32) < k
