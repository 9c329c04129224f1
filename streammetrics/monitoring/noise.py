"""Learning how much more a figure wavers than it would if its samples were independent.

Two measures are kept. Differences between neighbouring blocks of a window show short runs of
errors within a few windows. The change from one window to the next shows runs of any length,
within about 30. Each checks the other: real falls raise only the second, and a cycle as long as
the window only the first.
"""

import math
import statistics
from itertools import pairwise

import msgspec

from streammetrics.metrics.intervals.basics import student
from streammetrics.metrics.intervals.dependence import chi_square_limit, effect_of
from streammetrics.monitoring.figures import WatchedFigure

GROWTH = 1.2
"""For a metric that forgets nothing, growing by this factor stands in for a window."""

_KEPT = 80  # changes, at two for each window
_MIN_SAMPLES = 30
_OUTLIER = 10  # times the typical squared change
_STEPS = 8  # to each doubling of a stored change


class Observation(msgspec.Struct, array_like=True):
    """A figure at one moment, and whether its alert fired around then."""

    position: float
    value: float
    variance: float
    fired: bool = False


class Noise(msgspec.Struct, array_like=True):
    """Plain data, to be stored as it is. `factor` multiplies the figure's variance."""

    factor: float = 1.0
    clock: float | None = None
    """The stream's clock at the last look, in windows."""
    position: float = 0.0
    """How many windows have passed. Unlike the clock, it never moves back."""
    observations: list[Observation] = []
    fired: float = -1.0
    """The position at which the alert was last firing."""
    changes: bytes = b""
    """Squared changes over a window, as multiples of their expected size, on a scale of logs."""
    short_runs: float = 1.0
    """The variance between neighbouring blocks, as a multiple of its expected size."""
    short_freedom: float = 0.0
    uneven: float = 1.0
    """The share of windows whose blocks differed by more than chance."""

    def observe(self, figure: WatchedFigure, clock: float, growing: bool) -> None:
        """Record the figure, if half a window has passed since the last."""
        if not math.isfinite(clock):
            return
        self.position += 0.0 if self.clock is None else max(clock - self.clock, 0.0)
        self.clock = clock
        if self.observations and self.position < self.observations[-1].position + 0.499:
            return
        if figure.n < _MIN_SAMPLES:
            return
        value, variance = figure.signal()
        self._learn_change(growing)
        now = Observation(self.position, value, variance, self.position < self.fired + 1)
        self.observations = [*self.observations[-2:], now]
        if 0 < variance < math.inf:
            self._learn_short_runs(figure, variance)
        self.factor = self._estimate()

    def disregard(self) -> None:
        """The alert is firing, so the changes up to a window from now are not noise."""
        self.fired = self.position
        if self.observations:
            self.observations[-1].fired = True

    def _learn_change(self, growing: bool) -> None:
        """From the last observation, which has had half a window to set off the alert."""
        for before in reversed(self.observations):
            last = self.observations[-1]
            if before.fired:
                return
            if (windows := last.position - before.position) >= 0.998:
                expected = last.variance + before.variance
                if growing:
                    expected = last.variance * (GROWTH ** min(windows, 200) - 1)
                change = last.value - before.value
                if expected > 0 and (ratio := change * change / expected) < math.inf:
                    code = round(_STEPS * math.log2(max(ratio, 2**-8))) + 8 * _STEPS
                    self.changes = self.changes[1 - _KEPT :] + bytes([min(code, 255)])
                return

    def _learn_short_runs(self, figure: WatchedFigure, variance: float) -> None:
        found = figure.deviations()
        if found is None or len(found.each) < 10 or not found.variance > 0:
            return
        # The largest tenth is left out, and with it any step. Normal values then keep 0.67.
        squares = sorted((a - b) * (a - b) / 2 for a, b in pairwise(found.each))
        kept = statistics.fmean(squares[: -round(len(squares) / 10)]) / 0.67
        if (ratio := kept * len(found.each) / variance) < math.inf:
            freedom = len(squares) / 3.5  # neighbours share a block, and windows overlap by half
            self.short_freedom = min(self.short_freedom + freedom, _KEPT * 19 / 3.5)
            step = min(freedom / self.short_freedom, 1.0)
            self.short_runs += (ratio - self.short_runs) * step
            self.uneven += ((effect_of(found, variance)[0] > 1) - self.uneven) * step

    def _estimate(self) -> float:
        """A measure counts only once it is clearly above 1, and then allows for its own error."""
        short = _if_clear(self.short_runs, self.short_freedom + 4) if self.short_freedom else 1.0
        if len(self.changes) < 6:
            return short
        ratios = [2 ** (code / _STEPS - 8) for code in self.changes]
        typical = statistics.median(ratios) / 0.455  # the median of a squared normal value
        for _ in range(3):
            limit = _OUTLIER * max(typical, short)
            typical = statistics.fmean(r for r in ratios if r <= limit) / 0.983
        freedom = 0.57 * len(ratios)  # changes that overlap are correlated
        if freedom > 10:
            short = min(short, max(typical / chi_square_limit(freedom, -2.0), 1.0))
        # Runs of errors make nearly every window uneven, and real falls only some.
        if self.uneven < 0.6:
            return short
        return max(short, _if_clear(typical, freedom, sure=short > 1.3))


def _if_clear(ratio: float, freedom: float, sure: bool = False) -> float:
    if not (sure or ratio > chi_square_limit(freedom, 2 + 4 / math.sqrt(freedom))):
        return 1.0
    return ratio * (student(4.0, max(freedom, 20)) / 4) ** 2
