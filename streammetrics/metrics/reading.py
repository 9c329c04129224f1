"""One metric of a suite, and the printed report of them all."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Mapping
from typing import Any

from streammetrics.metrics.metric import Metric
from streammetrics.metrics.tables import Table, figure, span
from streammetrics.samples.reader import Reader
from streammetrics.states.outputs import OutputState
from streammetrics.states.state import State


class MemberMetric(Metric[float]):
    """A metric that exists only within a suite, whose reader feeds it."""

    def __init__(
        self,
        state: State,
        formula: Callable[..., float],
        bounds: Callable[..., Any],
        higher_is_better: bool | None,
    ) -> None:
        super().__init__(Reader(), state, formula, bounds)
        self.higher_is_better = higher_is_better


def of_output(index: int, metric: Metric) -> MemberMetric:
    """A metric of one of each sample's outputs."""
    return MemberMetric(
        OutputState(index, metric._state),
        lambda output: metric._formula(output.inner),
        lambda _, z, output: metric._bounds(metric._formula, z, output.inner),
        metric.higher_is_better,
    )


class Member:
    """A metric that has lent its formulas to a suite, and where the suite keeps its states."""

    def __init__(self, metric: Metric, positions: tuple[int, ...]) -> None:
        self.metric, self.positions = metric, positions

    def value(self, *parts: Any) -> Any:
        return self.metric._formula(*[parts[i] for i in self.positions])

    def bounds(self, formula: object, z: float, *parts: Any) -> Any:
        return self.metric._bounds(self.metric._formula, z, *[parts[i] for i in self.positions])


class Reading:
    """A live view of one key of a suite, or of a window over a suite. It computes no other key."""

    def __init__(self, source: Metric, members: Mapping[str, Member], key: str) -> None:
        if key not in members:
            nearest = difflib.get_close_matches(str(key), members, n=1)
            hint = f"did you mean {nearest[0]!r}?" if nearest else f"it has {', '.join(members)}"
            raise KeyError(f"the suite has no metric {key!r}; {hint}")
        self._source, self._member, self.key = source, members[key], key
        self.higher_is_better = self._member.metric.higher_is_better

    def get(self) -> float:
        value: float = self._source._read(self._member.value)
        return value

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        ends: tuple[float, float] = self._source._interval(level, self.key)
        return ends

    @property
    def n(self) -> int:
        return self._source.n

    def __repr__(self) -> str:
        return f"{self.key}: {self.get():.6g} (n={self.n:,})"

    def __format__(self, spec: str) -> str:
        return format(self.get(), spec) if spec else str(self)


def report(title: str, suite: Any) -> Table:
    """Accuracy alone misleads on imbalanced data, so it stands beside what no model would score."""
    values, intervals = suite.get(), suite.interval()
    rows = [[key, figure(values[key]), span(intervals[key])] for key in suite.members]
    if "accuracy" in values:
        rows.insert(1, ["  always the commonest class", figure(suite.baseline()), ""])
    header = ["metric", "value", "95% interval"]
    return Table([header, *rows], f"{title}: {values['n']:,} samples", suite._notes())
