"""The difference between two models on the same samples, and whether one of them is better."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, Literal

from streammetrics.metrics import intervals
from streammetrics.metrics.intervals.basics import UNDEFINED, Interval, student
from streammetrics.metrics.intervals.dependence import members_of, standard_error
from streammetrics.metrics.intervals.jackknife import Deviations, Jackknife, parts_of
from streammetrics.metrics.metric import Metric, Value
from streammetrics.metrics.pair_reader import PairReader
from streammetrics.metrics.peroutput import PerOutput
from streammetrics.metrics.reading import Member, Reading
from streammetrics.metrics.regression import Bias
from streammetrics.metrics.storage import Spec
from streammetrics.metrics.tables import Table, figure, span
from streammetrics.states.paired import Block, TwoModels
from streammetrics.states.sketch import ERROR, ErrorSketch

Winner = Literal["a", "b"] | None

_RANGES = 200
_KINKED = (intervals.of_ks, intervals.of_calibration)
_FEWEST = 16  # blocks, for a verdict
_RISK = 0.035  # of the 5% that is promised; the rest allows for approximations
_TUNED_TO = 100  # samples, near a few times which the sequential bound is at its tightest
_Z_OF_A_WINDOW = 4.1  # a moving window strays this far, to either side, once in 1,000 windows


class Paired(Metric[Value]):
    """A metric or suite for two models, `a` and `b`, that predict the same samples.

    `get()` is b − a. Much of the noise is common to both and cancels, so the interval is far
    narrower than either model's own. It allows for errors that come in runs.

    >>> import streammetrics as sm
    >>> pair = Paired(sm.Regression())
    >>> pair.update(3.0, (1.0, 2.5))
    >>> pair.update_many([3.0] * 99, ([1.0] * 99, [2.5] * 99))
    >>> pair.get()["mae"], pair.winner("mae")
    (-1.5, 'b')
    """

    _needs_blocks = False

    def __init__(self, metric: Metric[Value]) -> None:
        if not isinstance(metric, Metric) or isinstance(metric, Paired):
            raise TypeError(f"Paired takes a metric or suite, as in Paired(MAE()), not {metric!r}")
        if not metric._state.plain():
            raise TypeError("put the window or GroupBy outside, as in Rolling(Paired(MAE()), 100)")
        if metric._state.held():
            raise ValueError(
                "Paired starts empty, but this metric has samples; pass metric.empty()"
            )
        self.metric = metric.empty()
        self.higher_is_better, self._scale_free = metric.higher_is_better, metric._scale_free
        parts = tuple(range(len(parts_of(metric._state))))
        members = members_of(metric)
        self._members: dict[str, Any] = {key: Difference(m) for key, m in members.items()}
        self._only = Difference(Member(self.metric, parts))
        if members:
            formula: Any = functools.partial(_values, self._members)
            bounds: Any = functools.partial(_intervals, self._members)
        elif isinstance(metric.get(), float):
            formula, bounds = self._only.value, self._only.bounds
        else:
            advice = "; put PerOutput outside it" if isinstance(metric, PerOutput) else ""
            raise TypeError(f"Paired needs a number or a suite, not {metric._name()}{advice}")
        super().__init__(PairReader(metric._reader), TwoModels(metric._state), formula, bounds)

    def winner(self, key: str | None = None) -> Winner:
        """The model that is better by a suite's `key`, or `None` while chance may explain it.

        Ask as often as you like: of two equal models it names one in at most 5% of streams.
        """
        found: Winner = self._read(functools.partial(self._difference(key).winner, False))
        return found

    def _difference(self, key: str | None) -> Difference:
        if (key is None) != (not self._members):
            wanted = f"a key, such as {self.members[0]!r}" if self._members else "no key"
            raise TypeError(f"winner of {self._name()} takes {wanted}")
        found: Difference = self._only if key is None else self._members[self[key].key]
        return found

    @property
    def a(self) -> Metric[Value]:
        """A copy of the first model's own metric."""
        return self._side("a")

    @property
    def b(self) -> Metric[Value]:
        """A copy of the second model's own metric."""
        return self._side("b")

    def _side(self, name: str) -> Metric[Value]:
        with self._guard:
            return self.metric._over(getattr(self._state, name).copy(), self._reader.holds_text())

    @property
    def members(self) -> tuple[str, ...]:
        """The keys of `get()`, but for "n"."""
        return tuple(self._members)

    def __getitem__(self, key: str) -> Reading:
        if not self._members:
            raise TypeError(f"{self._name()} has no keys: it does not wrap a suite")
        return Reading(self, self._members, key)

    __iter__: Any = None  # or Python would iterate by `__getitem__`

    def _spec(self) -> Spec:
        return super()._spec() + self.metric._spec()

    def _report(self, title: str, moving: bool = False) -> Table:
        def rows_of(state: TwoModels) -> list[list[str]]:
            blocks, rows = PairedBlocks(state, state.blocks()), []
            for key, each in (self._members or {self.metric._name(): self._only}).items():
                values = map(figure, (*each.sides(state), each.value(state)))
                ends = each.interval(intervals.quantile(0.95), state, blocks)
                # A verdict needs more evidence than the interval does.
                possible = not ends[0] < 0 < ends[1] or each.metric.higher_is_better is None
                winner = each.winner(moving, state) if possible else None
                rows.append([key, *values, span(ends), winner or ""])
            return rows

        rows = self._read(rows_of)
        header = ["metric", "a", "b", "b − a", "95% interval", "winner"]
        return Table([header, *rows], f"{title}: {self.n:,} samples")

    def __str__(self) -> str:
        return self._report(self._name()).text()

    def _repr_html_(self) -> str:
        return self._report(self._name()).html()


def _values(members: dict[str, Difference], state: TwoModels) -> dict[str, float]:
    return {"n": state.n} | {key: member.value(state) for key, member in members.items()}


def _intervals(
    members: dict[str, Difference], formula: object, z: float, state: TwoModels
) -> dict[str, Interval]:
    blocks = PairedBlocks(state, state.blocks())
    return {key: member.interval(z, state, blocks) for key, member in members.items()}


class PairedBlocks:
    """The jackknife of both models over the same blocks. A suite's keys share one."""

    def __init__(self, state: TwoModels, blocks: Sequence[Block]) -> None:
        blocks = [block for block in blocks if block.weight > 0]
        self.weights = [block.weight for block in blocks]
        self.a = Jackknife(state.a, [[block.a] for block in blocks], _RANGES)
        self.b = Jackknife(state.b, [[block.b] for block in blocks], _RANGES)

    def deviations(self, member: Member, signs: tuple[float, float]) -> Deviations | None:
        if len(self.weights) < 4:
            return None

        def differences(halves: bool) -> list[float]:
            formula, positions = member.metric._formula, member.positions
            a, b = (side.values(formula, positions, halves) for side in (self.a, self.b))
            return [signs[1] * y - signs[0] * x for x, y in zip(a, b, strict=True)]

        found = Deviations(differences(False), self.weights)
        if not (found.complete and found.freedom >= 2):
            return None
        if member.metric._bounds in _KINKED or isinstance(member.metric._state, ErrorSketch):
            found.refine(differences(True))
        return found


class Difference:
    """b − a for one member of a suite."""

    def __init__(self, member: Member) -> None:
        self.member, self.metric = member, member.metric

    def sides(self, state: TwoModels) -> tuple[float, float]:
        return state.a.apply(self.member.value), state.b.apply(self.member.value)

    def value(self, state: TwoModels) -> float:
        a, b = self.sides(state)
        return b - a

    def bounds(self, formula: object, z: float, state: TwoModels) -> Interval:
        return self.interval(z, state, PairedBlocks(state, state.blocks()))

    def interval(self, z: float, state: TwoModels, blocks: PairedBlocks) -> Interval:
        value = self.value(state)
        if math.isnan(value) or self.metric._bounds is intervals.none:
            return UNDEFINED
        error, freedom = self.error(state, blocks.deviations(self.member, (1, 1)))
        margin = student(z, freedom) * error
        return value - margin, value + margin

    def error(
        self, state: TwoModels, found: Deviations | None, doubt: float = 1.9
    ) -> tuple[float, float]:
        """The standard error of the difference, and its degrees of freedom.

        Neighbouring blocks count as correlated from `doubt` standard errors on.
        """
        counted = self.metric._bounds in (intervals.of_counts, intervals.of_agreement)
        if found is None or counted:
            own = functools.partial(self.member.bounds, None, 1.0)
            errors = [standard_error(side.apply(own)) for side in (state.a, state.b)]
        if found is None:  # too few blocks, so take the models as unrelated
            return math.hypot(*errors), max(state.n - 1, 1)
        variance, freedom = found.variance, found.robust_freedom
        count = len(found.each)
        if found.correlation > doubt / math.sqrt(count):
            correlation = min(found.correlation * (1 + 3 / count), 0.95)  # less its bias
            factor = (1 + correlation) / (1 - correlation)
            variance, freedom = variance * factor, freedom / factor
        if counted:
            # Models that seldom disagree may not have done so yet, so count one disagreement more.
            share, error = abs(self.sides(state)[0]), errors[0]
            variance += (error * error / (share * (1 - share) + error)) ** 2 if error > 0 else 0.0
        if isinstance(self.metric._state, ErrorSketch):  # each value is rounded to its bucket
            variance += (ERROR * self.sides(state)[0]) ** 2 / 6
        return math.sqrt(variance), max(freedom, 2.0)

    def winner(self, moving: bool, state: TwoModels) -> Winner:
        """By Robbins' normal mixture bound, which holds at all sample sizes at once.

        The jackknife runs only at checkpoints, so that this is cheap after every sample. The
        samples since the last one count, but cannot decide by themselves.
        """
        if self.metric._bounds is intervals.none:
            return None
        if self not in state.memo:
            result = self.at_checkpoint(state)  # which may replace the memo
            state.memo[self] = result
        signs, earlier, error, freedom = state.memo[self]
        odds = 1 + state.n / _TUNED_TO
        z = math.sqrt(odds / max(odds - 1, 1e-9) * math.log(odds / _RISK**2))
        margin = student(max(z, _Z_OF_A_WINDOW if moving else 0.0), freedom) * error
        if not abs(earlier) > 0.75 * margin:
            return None
        a, b = self.sides(state)
        gain = signs[1] * b - signs[0] * a
        # Two values that differ only by rounding have no spread to be measured against.
        if gain * earlier > 0 and abs(gain) > max(margin, 1e-12 * abs(a)):
            return "b" if gain > 0 else "a"
        return None

    def at_checkpoint(self, state: TwoModels) -> tuple[tuple[float, float], float, float, float]:
        """The signs that make higher better, b's gain, and its error and degrees of freedom."""
        a, b = self.sides(state)
        if self.metric.higher_is_better is not None:
            signs = (1.0, 1.0) if self.metric.higher_is_better else (-1.0, -1.0)
        elif isinstance(self.metric, Bias):  # the nearer to 0, the better
            signs = math.copysign(1, -a), math.copysign(1, -b)
        else:
            return (0.0, 0.0), 0.0, math.nan, math.inf
        blocks = state.checked_blocks()
        found = PairedBlocks(state, blocks).deviations(self.member, signs)
        gain = signs[1] * b - signs[0] * a if found is None else found.centre
        return signs, gain if len(blocks) >= _FEWEST else 0.0, *self.error(state, found, doubt=0.7)
