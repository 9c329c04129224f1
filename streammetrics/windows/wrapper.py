"""What every window and `GroupBy` can do."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Self

from streammetrics.metrics.intervals import Dependence, of_metric, quantile
from streammetrics.metrics.intervals.dependence import members_of
from streammetrics.metrics.intervals.jackknife import parts_of
from streammetrics.metrics.metric import Metric, Value
from streammetrics.metrics.paired import Paired
from streammetrics.metrics.peroutput import PerOutput
from streammetrics.metrics.reading import Reading, report
from streammetrics.metrics.storage import MAX_NESTING, Spec
from streammetrics.metrics.suites import Suite
from streammetrics.metrics.tables import Table, amount, figure
from streammetrics.samples.stamps import Stamps
from streammetrics.states.state import State
from streammetrics.windows.blocks import map_blocks
from streammetrics.windows.groups import Groups
from streammetrics.windows.stamped import Stamped


def _forwarded(name: str) -> Callable[..., Any]:
    def method(self: Metric, *args: Any, **options: Any) -> Any:
        return getattr(self.snapshot(), name)(*args, **options)

    method.__name__ = name
    method.__doc__ = f"The wrapped metric's `{name}`, of the samples that count now."
    return method


class Wrapper(Stamped[Value]):
    """A metric over some of the samples. `metric` is the pattern for it, and stays empty."""

    def __init__(
        self, metric: Metric, nest: Callable[[State], State], stamps: Stamps, /, **settings: Any
    ) -> None:
        name = type(self).__name__
        if not isinstance(metric, Metric):
            raise TypeError(f"{name} wraps a metric, as in {name}(MAE(), ...), not {metric!r}")
        if metric._state.held():
            raise ValueError(
                f"{name} starts empty, but this metric has samples; pass metric.empty()"
            )
        if len(metric._spec()) > MAX_NESTING:
            raise ValueError(f"wrappers nest at most {MAX_NESTING} deep")
        self.metric = metric.empty()
        self.higher_is_better, self._scale_free = metric.higher_is_better, metric._scale_free
        self._plain: Metric = metric._plain if isinstance(metric, Wrapper) else metric.empty()
        state = nest(metric._state.empty())
        super().__init__(metric._reader, state, metric._formula, metric._bounds, **settings)
        self._stamps = stamps.around(stamps_of(metric))

    def _over(self, state: State, text: Any = None, whole: Metric | None = None) -> Self:
        twin = super()._over(state, text, whole)
        twin._stamps = self._stamps
        return twin

    def _spec(self) -> Spec:
        return super()._spec() + self.metric._spec()

    def snapshot(self) -> Any:
        """A plain metric with the samples that count now, from all groups; it shares nothing.

        Its intervals allow for errors that come in runs, as the window's do.
        """
        state = self._plain._state.empty()
        with self._guard:
            self._catch_up()
            self._state.pour(state)
            plain = self._plain._over(state, self._reader.holds_text())
            if self._plain._needs_blocks:
                streams: list[Sequence[State]] = []
                map_blocks(lambda _, blocks: streams.append(blocks), self._state)
                dependence = Dependence.of(state, streams)
                plain._dependence = dependence and dependence.detached()
            return plain

    def _interval(self, level: float, key: str | None = None) -> Any:
        if not self._plain._needs_blocks:
            return super()._interval(level, key)
        z = quantile(level)

        def interval(state: State, blocks: Sequence[State]) -> Any:
            return of_metric(self, Dependence.of(state, [blocks]), key, z, *parts_of(state))

        return self._with_blocks(interval)

    def _with_blocks(self, function: Callable[[State, Sequence[State]], Any]) -> Any:
        with self._guard:
            self._catch_up()
            return map_blocks(function, self._state)

    @property
    def late(self) -> int:
        """How many samples were left out for being older than the window."""
        with self._guard:
            return self._state.late()

    def advance(self, t: Any) -> None:
        """Move the end of time windows up to `t`, as a sample of that time would."""
        with self._guard:
            self._state.advance(self._stamps.moment(t), False)

    @property
    def members(self) -> tuple[str, ...]:
        """The keys of the wrapped suite, but for "n"."""
        return self._plain.members  # type: ignore[attr-defined, no-any-return]

    def __getitem__(self, key: Any) -> Any:
        """A live reading of one key of a suite; of a window over groups, a copy of one group."""
        if self._stamps.levels:
            with self._guard:
                self._catch_up()
                layer: Any = self
                state: Any = self._state
                while not isinstance(state, Groups):
                    layer, state = layer.metric, state.current()
                return layer.metric._over(state.groups[key].copy(), self._reader.holds_text())
        if not members_of(self):
            raise TypeError(f"{self._name()} has no keys: it wraps neither a suite nor groups")
        return Reading(self, members_of(self), key)

    def winner(self, key: str | None = None) -> Any:
        """The wrapped `Paired`'s winner; of groups, a dict of them.

        A window never stops moving, so it names one of two equal models once in 1,000 windows.
        """
        if not isinstance(self._plain, Paired):
            raise TypeError(f"{self._name()} has no winner: it does not wrap a Paired")
        moving = len(self._spec()) - len(self._plain._spec()) > self._stamps.levels
        return self._read(functools.partial(self._plain._difference(key).winner, moving))

    __iter__: Any = None  # or Python would iterate by `__getitem__`

    baseline = _forwarded("baseline")
    best_threshold = _forwarded("best_threshold")
    confusion = _forwarded("confusion")
    confusion_at = _forwarded("confusion_at")
    error_bound = _forwarded("error_bound")
    per_class = _forwarded("per_class")
    per_quantile = _forwarded("per_quantile")
    pr_curve = _forwarded("pr_curve")
    precision_at = _forwarded("precision_at")
    recall_at = _forwarded("recall_at")
    reliability_curve = _forwarded("reliability_curve")
    roc_curve = _forwarded("roc_curve")
    score_bins = _forwarded("score_bins")
    threshold_at = _forwarded("threshold_at")

    def _table(self) -> Table | None:
        if self._stamps.levels or isinstance(self._plain, PerOutput):
            return table_of(self._name(), rows_of(self))
        if isinstance(self._plain, Paired):
            table: Table = self.snapshot()._report(self._name(), moving=True)
            return table
        return report(self._name(), self.snapshot()) if isinstance(self._plain, Suite) else None

    def __str__(self) -> str:
        table = self._table()
        return repr(self) if table is None else table.text()

    def _repr_html_(self) -> str | None:
        table = self._table()
        return None if table is None else table.html()


def stamps_of(metric: Metric) -> Stamps:
    return metric._stamps if isinstance(metric, Wrapper) else Stamps()


def rows_of(metric: Metric) -> list[dict[str, Any]]:
    """The figures of a metric as a row of a table, or of its groups as a row each."""
    if not stamps_of(metric).levels:
        value = metric.get()
        if isinstance(getattr(metric, "_plain", metric), PerOutput):
            outputs = metric.snapshot()
            return [{"output": name} | row for name in value for row in rows_of(outputs[name])]
        return [value if type(value) is dict else {"n": metric.n, "value": value}]
    groups: Any = metric
    rows = []
    for key in metric._read(lambda *states: None):
        for row in rows_of(groups[key]):
            rows.append({"key": (key, row.pop("key")) if "key" in row else key} | row)
    return rows


def table_of(title: str, rows: list[dict[str, Any]]) -> Table | None:
    def cell(name: str, value: Any) -> Any:
        return amount(value) if name == "n" else figure(value) if type(value) is float else value

    cells = [[cell(name, value) for name, value in row.items()] for row in rows]
    return Table([list(rows[0]), *cells], title) if rows else None
