"""The allowance for errors that come in runs.

A window's samples are cut into consecutive blocks. If a figure varies between them by more than
independent samples would make it, its interval is widened to match.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Annotated, Any

import msgspec

from streammetrics.metrics.intervals.basics import student
from streammetrics.metrics.intervals.jackknife import Blocks, Deviations, Jackknife, parts_of
from streammetrics.states.class_histograms import ClassHistograms
from streammetrics.states.outputs import Outputs
from streammetrics.states.paired import TwoModels
from streammetrics.states.state import State, StoredLabel

BLOCKS = 20
MIN_SAMPLES = 60
_RANGES = 32
# A histogram for each class is slow to summarize, so in a suite its keys follow this one.
_STAND_IN = "log_loss"

Effect = tuple[float, float]
"""By what factor dependence multiplies a variance, and that factor's degrees of freedom."""
_NONE: Effect = (1.0, math.inf)
_AT_LEAST_1 = Annotated[float, msgspec.Meta(ge=1)]


class Dependence:
    """What the blocks of a window show. Each key's effect is worked out when first asked for."""

    def __init__(self, whole: State, blocks: Blocks) -> None:
        self._effects: dict[str, Effect] = {}
        self._sizes = [sum([state.count() for state in block]) for block in blocks]
        self._jackknife: Jackknife | None = Jackknife(whole, blocks, _RANGES)
        parts = parts_of(whole)
        self._positions = [
            position
            for position, part in enumerate(parts)
            if len(parts) == 1 or not isinstance(part, ClassHistograms)
        ]
        self.outputs: dict[Any, Dependence | None] = {}
        """For a `PerOutput`, that of each output in place of one for the whole."""
        if isinstance(whole, Outputs):
            self._jackknife = None
            states: list[Any] = [state for block in blocks for state in block]
            for name, own in whole.states.items():
                stream = [state.states[name] for state in states if name in state.states]
                self.outputs[name] = Dependence.of(own, [stream])

    @classmethod
    def of(cls, whole: State, streams: Sequence[Sequence[State]]) -> Dependence | None:
        """From the consecutive states of each stream in `whole`; `None` if they are too few."""
        blocks = regrouped(whole, streams)
        return cls(whole, blocks) if blocks else None

    def detached(self) -> Dependence:
        """This, made safe to keep while the window moves on."""
        if self._jackknife:
            for position in self._positions:
                self._jackknife.summarize(position)
            self._jackknife.detach()
        for output in filter(None, self.outputs.values()):
            output.detached()
        return self

    def deviations(self, metric: Any, key: str) -> Deviations | None:
        """What each block adds to a suite's key or, for the key "", to a plain metric."""
        if key:
            member = members_of(metric)[key]
            formula, positions = member.metric._formula, member.positions
        else:
            formula, positions = metric._own_formula, self._positions
        if self._jackknife is None or not set(positions) <= set(self._positions):
            return None
        return Deviations(self._jackknife.values(formula, positions), self._sizes)

    def effect(self, metric: Any, key: str, states: Sequence[State]) -> Effect:
        if key not in self._effects:
            self._effects[key] = self._measure(metric, key, states)
        return self._effects[key]

    def _measure(self, metric: Any, key: str, states: Sequence[State]) -> Effect:
        if self._jackknife is None:
            return _NONE
        error = standard_error(_independent(metric, key, 1.0, states))
        if not error > 0:
            return _NONE
        found = self.deviations(metric, key)
        if found is None:
            borrows = key != _STAND_IN and _STAND_IN in members_of(metric)
            return self.effect(metric, _STAND_IN, states) if borrows else _NONE
        # A snapshot may have taken more samples since the blocks were read.
        return effect_of(found, error * error * states[0].count() / sum(self._sizes))

    def widen(self, z: float, metric: Any, key: str, states: Sequence[State]) -> float:
        return widened(z, self.effect(metric, key, states))

    def dump(self, metric: Any, *states: Any) -> Any:
        """The effect on each key that has one; for a `PerOutput`, rows of each output's."""
        if self.outputs:
            return [
                (name, output.dump(metric.metric, *parts_of(states[0].states[name])))
                for name, output in self.outputs.items()
                if output
            ]
        effects = {key: self.effect(metric, key, states) for key in members_of(metric) or [""]}
        return {key: effect for key, effect in effects.items() if effect != _NONE}

    @classmethod
    def restored(cls, stored: Any) -> Dependence:
        made = cls.__new__(cls)
        made._jackknife, made._effects, made.outputs = None, {}, {}
        if isinstance(stored, list):
            rows = msgspec.convert(stored, list[tuple[StoredLabel, Any]])
            made.outputs = {name: cls.restored(effects) for name, effects in rows}
        else:
            made._effects = msgspec.convert(stored, dict[str, tuple[_AT_LEAST_1, _AT_LEAST_1]])
        return made


def regrouped(whole: State, streams: Sequence[Sequence[State]]) -> list[list[State]]:
    """Consecutive states, gathered into blocks of about equal size; none if they are too few."""
    if whole.count() < MIN_SAMPLES or isinstance(whole, TwoModels):  # which has blocks of its own
        return []
    blocks: list[list[State]] = [[] for _ in range(BLOCKS)]
    covered = 0
    for states in streams:
        sizes = [state.count() for state in states]
        total, done = sum(sizes), 0
        for state, size in zip(states, sizes, strict=True):
            if size:
                blocks[BLOCKS * (2 * done + size) // (2 * total)].append(state)
            done += size
        covered += total
    blocks = [block for block in blocks if block]
    return blocks if len(blocks) >= 4 and covered == whole.count() else []


def effect_of(found: Deviations, independent: float) -> Effect:
    """Compare the blocks' variance with that of independent samples, by a test at the 5% level."""
    if not (independent > 0 and found.freedom >= 2):
        return _NONE
    ratio = found.variance / independent
    if not chi_square_limit(found.freedom, 1.645) < ratio < math.inf:
        return _NONE
    # Runs that cross from one block into the next add their covariance.
    crossing = 1 + 2 * max(found.correlation, 0.0)
    return ratio * crossing, max(found.robust_freedom / crossing, 3.0)


def widened(z: float, effect: Effect) -> float:
    """The quantile at which an interval for independent samples is right for dependent ones."""
    ratio, freedom = effect
    return student(z, freedom) * math.sqrt(ratio) if ratio > 1 else z


def chi_square_limit(freedom: float, z: float) -> float:
    """The quantile of χ² / freedom at the normal quantile z, after Wilson and Hilferty."""
    spread = 2 / (9 * freedom)
    return (1 - spread + z * math.sqrt(spread)) ** 3


def standard_error(interval: Any) -> float:
    """From an interval at z = 1; NaN for a value that is not one number."""
    return (interval[1] - interval[0]) / 2 if isinstance(interval, tuple) else math.nan


def members_of(metric: Any) -> dict[str, Any]:
    """The members of a suite, or of the suite in a window; none for another metric."""
    return getattr(getattr(metric, "_plain", metric), "_members", {})


def _independent(metric: Any, key: str | None, z: float, states: Sequence[State]) -> Any:
    bounds = members_of(metric)[key].bounds if key else metric._own_bounds
    return bounds(metric._own_formula, z, *states)


def of_metric(
    metric: Any, dependence: Dependence | None, key: str | None, z: float, *states: Any
) -> Any:
    """The interval of a metric, of one key of a suite, or of each of a suite's keys."""
    if dependence is None:
        return _independent(metric, key, z, states)
    if dependence.outputs:
        inner, outputs = getattr(metric, "_plain", metric).metric, states[0].states
        return {
            name: of_metric(inner, dependence.outputs.get(name), None, z, *parts_of(state))
            for name, state in outputs.items()
        }
    if key or not members_of(metric):
        return _independent(metric, key, dependence.widen(z, metric, key or "", states), states)
    found = _independent(metric, None, z, states)
    for key in found.keys() & members_of(metric).keys():
        if (wider := dependence.widen(z, metric, key, states)) > z:
            found[key] = _independent(metric, key, wider, states)
    return found
