"""A rule on a live metric, which can be checked after every sample without crying wolf."""

import math
from collections.abc import Hashable
from typing import Any

from streammetrics.metrics.metric import Metric
from streammetrics.metrics.suites import Suite
from streammetrics.monitoring.drift import Drift
from streammetrics.monitoring.evidence import SEVERITY, State, Verdict, judge, judge_fact
from streammetrics.monitoring.rules import Rule
from streammetrics.windows.groupby import GroupBy
from streammetrics.windows.recent import Fading, Rolling, Sliding
from streammetrics.windows.wrapper import Wrapper


class Alert:
    """A model exactly on the limit fires at most once in 1,000 windows, in all groups together.

    `source` is a suite, a window over one, a `GroupBy` of those, or a `Drift`.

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

    def __init__(self, source: Metric | Drift, rule: str) -> None:
        self.source = source
        self.rule = Rule.parse(rule, _keys(source))
        self.state: State = "ok"
        self.value = math.nan
        """The figure at the last check; of groups, that of the one in the worst state."""
        self._verdicts: dict[Hashable, Verdict] = {}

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
            worst = max(verdicts, key=self._badness, default=Verdict())
        self.state, self.value, _ = worst
        return self.state

    def _assess(self, key: Hashable, source: Metric | Drift, among: int) -> Verdict:
        before = self._verdicts.get(key, _FRESH)
        verdict = self._verdicts[key] = assess(self.rule, source, before, among)
        return verdict

    def _badness(self, verdict: Verdict) -> tuple[int, float]:
        value = -verdict.value if self.rule.comparison[0] == "<" else verdict.value
        return SEVERITY[verdict.state], -math.inf if math.isnan(value) else value

    def __repr__(self) -> str:
        return f"Alert({str(self.rule)!r}): {self.state}"


_FRESH = Verdict()


def assess(rule: Rule, source: Any, before: Verdict, among: float = 1) -> Verdict:
    """The next verdict on one of `among` sources, which share an allowance of false alarms."""
    window = source.recent if isinstance(source, Drift) else source
    n = window.n
    if rule.key == "n":
        # The count in a length of time wavers, and would flap about the limit.
        return judge_fact(rule, n, before, rule.limit / 10 if isinstance(window, Sliding) else 0)
    full = isinstance(window, Rolling) and n == window.size
    if isinstance(window, Fading):
        among *= 2  # it forgets twice as fast as a window of its effective size
    elif not (full or isinstance(window, Sliding)):
        # A mean that grows from nothing forgets its past each time that n grows e² times.
        among *= 1 + math.log(n + 1) / 2
    if rule.key in ("r2", "explained_variance", "pearson"):
        return judge(rule, _Widened(source, rule.key), before, among)
    return judge(rule, source if isinstance(source, Drift) else source[rule.key], before, among)


class _Widened:
    """A figure whose interval assumes normal errors, widened for the weight of their tails."""

    def __init__(self, suite: Any, key: str) -> None:
        self.figure, self.mse = suite[key], suite["mse"]
        self.n = suite.n

    def get(self) -> float:
        return float(self.figure.get())

    def interval(self, level: float) -> tuple[float, float]:
        value, mse = self.get(), self.mse.get()
        low, high = self.mse.interval(math.erf(math.sqrt(0.5)))
        # The standard error of the MSE of normal errors is √(2/n) of it.
        factor = max((high - low) / 2 / mse * math.sqrt(self.n / 2), 1.0) if mse > 0 else 1.0
        low, high = self.figure.interval(level)
        return value + factor * (low - value), value + factor * (high - value)


def _keys(source: object) -> tuple[str, ...]:
    if isinstance(source, Drift):
        return ("drift",)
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
