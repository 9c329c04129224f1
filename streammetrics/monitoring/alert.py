"""A rule on a live metric, which can be checked after every sample without crying wolf."""

import dataclasses
import math
from collections.abc import Hashable
from typing import Any

from streammetrics.metrics.metric import Metric
from streammetrics.metrics.suites import Suite
from streammetrics.monitoring.drift import Drift
from streammetrics.monitoring.estimate import Estimate
from streammetrics.monitoring.evidence import SEVERITY, State, Verdict, judge, judge_fact
from streammetrics.monitoring.figures import figure_of
from streammetrics.monitoring.noise import GROWTH, Noise
from streammetrics.monitoring.rules import ESTIMATED, Rule
from streammetrics.windows.groupby import GroupBy
from streammetrics.windows.recent import PANES, Fading, Rolling, Sliding
from streammetrics.windows.wrapper import Wrapper


class Alert:
    """A model exactly on the limit fires at most once in 1,000 windows, in all groups together.

    `source` is a suite, a window over one, a `GroupBy` of those, a `Drift` or an `Estimate`.
    Where errors come in runs it learns how much more the figure wavers, within about 30 windows.

    >>> import streammetrics as sm
    >>> window = sm.Rolling(sm.Binary(), size=100)
    >>> alert = Alert(window, "accuracy < 0.9")
    >>> window.update_many([1] * 100, [0.9] * 85 + [0.1] * 15)
    >>> alert.check()
    'suspect'
    >>> window.update_many([1] * 15, [0.1] * 15)
    >>> alert.check(), alert.value
    ('firing', 0.7)
    """

    def __init__(self, source: Metric | Drift | Estimate, rule: str) -> None:
        self.source = source
        self.rule = Rule.parse(rule, _keys(source))
        self.state: State = "ok"
        self.value = math.nan
        """The figure at the last check; of groups, that of the one in the worst state."""
        self._verdicts: dict[Hashable, Verdict] = {}
        self._noises: dict[Hashable, Noise] = {}

    @property
    def groups(self) -> dict[Any, State]:
        """The state of each group that was not ok at the last check."""
        verdicts = self._verdicts if isinstance(self.source, GroupBy) else {}
        return {key: verdict.state for key, verdict in verdicts.items() if verdict.state != "ok"}

    def check(self) -> State:
        """The state now: "ok", "suspect" (past the limit, but it may be chance) or "firing"."""
        if not isinstance(self.source, GroupBy):
            worst = self._assess(None, self.source, 1)
        else:
            groups = self.source.items()
            verdicts = [self._assess(key, group, len(groups)) for key, group in groups]
            if len(self._verdicts) > len(groups):  # some groups have given way to others
                self._verdicts = {key: self._verdicts[key] for key, _ in groups}
                self._noises = {key: self._noises[key] for key, _ in groups}
            worst = max(verdicts, key=self._badness, default=Verdict())
        self.state, self.value, _ = worst
        return self.state

    def _assess(self, key: Hashable, source: Any, among: int) -> Verdict:
        before = self._verdicts.get(key, _FRESH)
        noise = self._noises.get(key) or self._noises.setdefault(key, Noise())
        verdict = self._verdicts[key] = assess(self.rule, source, before, among, noise)
        return verdict

    def _badness(self, verdict: Verdict) -> tuple[int, float]:
        value = -verdict.value if self.rule.comparison[0] == "<" else verdict.value
        return SEVERITY[verdict.state], -math.inf if math.isnan(value) else value

    def __repr__(self) -> str:
        return f"Alert({str(self.rule)!r}): {self.state}"


_FRESH = Verdict()


def assess(
    rule: Rule,
    source: Any,
    before: Verdict,
    among: float = 1,
    noise: Noise | None = None,
    *,
    seen: int | None = None,
) -> Verdict:
    """The next verdict on one of `among` sources, which share an allowance of false alarms.

    `noise` is what has been learned about this figure so far, and is brought up to date. A
    `Rolling` that gets rebuilt needs `seen`, the number of samples that its stream has had.
    """
    window = source if isinstance(source, Metric) else source.recent
    n, estimated = window.n, isinstance(source, Estimate)
    if rule.key == "n":
        # The count in a length of time wavers, and would flap about the limit.
        return judge_fact(rule, n, before, rule.limit / 10 if isinstance(window, Sliding) else 0)
    full = isinstance(window, Rolling) and n == window.size
    if isinstance(window, Fading):
        among *= 2  # it forgets twice as fast as a window of its effective size
    elif not (full or isinstance(window, Sliding)):
        # A mean that grows from nothing forgets its past each time that n grows e² times.
        among *= 1 + math.log(n + 1) / 2
    rule = dataclasses.replace(rule, key=rule.key.removeprefix(ESTIMATED)) if estimated else rule
    figure = figure_of(source, rule.key)
    if noise is None:
        return judge(rule, figure, before, among)
    noise.observe(figure, *_clock(window, n, seen))
    verdict = judge(rule, figure, before, among, noise.factor)
    if verdict.state == "firing":
        noise.disregard()
    return verdict


def _clock(window: Any, n: int, seen: int | None) -> tuple[float, bool]:
    """How far a stream has come, in windows, and whether its metric forgets nothing."""
    state = window._state
    if isinstance(window, Rolling):
        return (state.n if seen is None else seen) / window.size, False
    if isinstance(window, Fading):
        return state.now / state.half_life / 4, False
    if isinstance(window, Wrapper):
        panes = PANES + 1 if isinstance(window, Sliding) else 1
        return state.end / state.periods.length / panes, False
    return math.log(max(n, 1), GROWTH), True


def _keys(source: object) -> tuple[str, ...]:
    if isinstance(source, Drift):
        return ("drift",)
    if isinstance(source, Estimate):
        return ("n", *(ESTIMATED + key for key in source.members), *source.members)
    inner = source.metric if isinstance(source, GroupBy) else source
    while isinstance(inner, Wrapper) and not isinstance(inner, GroupBy):
        inner = inner.metric
    if isinstance(inner, GroupBy):
        raise TypeError(
            "an alert needs one GroupBy, outermost; key it by tuples for several fields"
        )
    if not isinstance(inner, Suite):
        raise TypeError(
            f"an alert watches a suite, such as Rolling(Binary(), size=1000), not {source!r}"
        )
    return ("n", *inner.members)
