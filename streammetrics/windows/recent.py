"""Windows: any metric or suite over the recent samples. A value depends on no other sample."""

import math
import numbers
from collections.abc import Iterator
from datetime import tzinfo
from typing import Any, NamedTuple

from streammetrics.metrics.metric import Metric, Value
from streammetrics.metrics.tables import Table
from streammetrics.samples.settings import Period, real, seconds, whole
from streammetrics.samples.stamps import Stamps
from streammetrics.windows.calendar import Periods, Weekday
from streammetrics.windows.faded import Faded
from streammetrics.windows.panes import Panes
from streammetrics.windows.ring import Ring
from streammetrics.windows.wrapper import Wrapper, rows_of, stamps_of, table_of

PANES = 60
MAX_SKEW = 300.0


def _skew(max_skew: Period) -> float:
    return seconds(max_skew, "max_skew", 0, math.inf)


class Rolling(Wrapper[Value]):
    """Exactly the last `size` samples.

    >>> import streammetrics as sm
    >>> recent = Rolling(sm.MAE(), size=2)
    >>> recent.update_many([0, 0, 0], [1e18, 1, 2])
    >>> recent
    Rolling(MAE(), size=2): 1.5 (n=2)
    """

    def __init__(self, metric: Metric[Value], size: int) -> None:
        self.size = whole(size, "size", 100_000_000)
        super().__init__(metric, lambda state: Ring(state, self.size), Stamps(), size=self.size)


class Sliding(Wrapper[Value]):
    """The samples of the last `period`, and of at most a sixtieth of it more.

    It ends at the newest `t` given or, once fed without `t`, now. An older sample is counted in
    `late`. One dated more than `max_skew` ahead of the clock is refused.
    """

    def __init__(
        self, metric: Metric[Value], period: Period, *, max_skew: Period = MAX_SKEW
    ) -> None:
        self.period, skew = seconds(period), _skew(max_skew)
        periods = Periods.every(self.period / PANES)
        super().__init__(
            metric,
            lambda state: Panes(state, periods, PANES, True, stamps_of(metric).timed),
            Stamps(timed=True, max_skew=skew),
            period=self.period,
            max_skew=skew,
        )


class Window(NamedTuple):
    """The samples from `start` up to but not including `end`, in seconds since 1970."""

    start: float
    end: float
    metric: Any


class Tumbling(Wrapper[Value]):
    """One window after another, each `period` long, by the calendar and clock of `timezone`.

    Days begin at midnight, weeks on `week_start`, and months (`"1mo"`) on the first.
    `get()` is of the open window, and iterating gives the closed ones that have samples. The last
    `keep` are kept and still take samples that arrive late; older samples are counted in `late`.
    """

    def __init__(
        self,
        metric: Metric[Value],
        period: Period,
        *,
        timezone: str | tzinfo = "UTC",
        week_start: Weekday = "monday",
        keep: int = 1000,
        max_skew: Period = MAX_SKEW,
    ) -> None:
        self.periods = Periods(period, timezone, week_start)
        self.period, keep, skew = self.periods.period, whole(keep, "keep"), _skew(max_skew)
        super().__init__(
            metric,
            lambda state: Panes(state, self.periods, keep, False, stamps_of(metric).timed),
            Stamps(timed=True, max_skew=skew),
            period=self.period,
            timezone=self.periods.timezone,
            week_start=self.periods.week_start,
            keep=keep,
            max_skew=skew,
        )

    def windows(self, *, closed: bool = False) -> list[Window]:
        """The kept windows that have samples, oldest first; with `closed`, not the open one."""
        state: Any = self._state
        start = self.periods.start
        with self._guard:
            self._catch_up()
            return [
                Window(start(i), start(i + 1), self.metric._over(pane.open(), whole=self))
                for i, pane in sorted(state.panes.items())
                if not (closed and i == state.newest)
            ]

    def __iter__(self) -> Iterator[Window]:
        return iter(self.windows(closed=True))

    def table(self) -> list[dict[str, Any]]:
        """A row for each window, the open one too, as `pandas.DataFrame` takes them."""
        local = self.periods.local
        return [
            {"start": local(start), "end": local(end)} | row
            for start, end, metric in self.windows()
            for row in rows_of(metric)
        ]

    def _table(self) -> Table | None:
        return table_of(self._name(), self.table())


class Fading(Wrapper[Value]):
    """All samples, each counting half as much after every `half_life`.

    That is a number of samples, or a length of time such as "15m" or a `timedelta`.
    """

    def __init__(
        self, metric: Metric[Value], half_life: Period, *, max_skew: Period = MAX_SKEW
    ) -> None:
        timed, skew = not isinstance(half_life, numbers.Real), _skew(max_skew)
        life = seconds(half_life, "half_life") if timed else real(half_life, "half_life", 0.1, 1e15)
        self.half_life: float | str = f"{life!r}".removesuffix(".0") + "s" if timed else life
        super().__init__(
            metric,
            lambda state: Faded(state, life, timed, not metric._scale_free),
            Stamps(timed=True, max_skew=skew) if timed else Stamps(counted=True),
            half_life=self.half_life,
            max_skew=skew,
        )
