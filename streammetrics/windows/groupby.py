"""Any metric, suite or window for each segment of the stream."""

from collections.abc import Iterator
from typing import Any, Generic, Self

from streammetrics.metrics.metric import Metric, Value
from streammetrics.samples.settings import whole
from streammetrics.samples.stamps import Stamps
from streammetrics.states.state import State
from streammetrics.windows.groups import Groups
from streammetrics.windows.stamped import GroupedCore
from streammetrics.windows.wrapper import Wrapper, rows_of, stamps_of


class GroupBy(GroupedCore, Wrapper[dict[Any, Value]], Generic[Value]):
    """A metric for each `key`: text, a whole number, or a tuple of them.

    Past `max_groups`, a new key takes the place of a group whose window is empty. If there is none
    it joins the group `OTHER`, so that totals stay right.

    >>> import streammetrics as sm
    >>> sites = GroupBy(sm.MAE())
    >>> sites.update_many([1, 1, 1], [1, 2, 4], key=["north", "north", "south"])
    >>> sites.get(), sites["north"].n
    ({'north': 0.5, 'south': 3.0}, 2)
    """

    def __init__(self, metric: Metric[Value], *, max_groups: int = 10_000) -> None:
        limit = whole(max_groups, "max_groups")
        super().__init__(
            metric,
            lambda state: Groups(state, limit, stamps_of(metric).levels > 0),
            Stamps(levels=1),
            max_groups=limit,
        )
        self._views = {}

    def _over(self, state: State, text: Any = None, whole: Metric | None = None) -> Self:
        twin = super()._over(state, text, whole)
        twin._views = {}
        return twin

    @property
    def _groups(self) -> Any:
        return self._state.groups  # type: ignore[attr-defined]

    def __contains__(self, key: object) -> bool:
        return key in self._groups

    def __len__(self) -> int:
        return len(self._groups)

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Any]:
        return iter(self.keys())

    def keys(self) -> list[Any]:
        """In the order in which they first came."""
        return list(self._groups)

    def values(self) -> list[Any]:
        return [self[key] for key in self]

    def items(self) -> list[tuple[Any, Any]]:
        return [(key, self[key]) for key in self]

    def table(self) -> list[dict[str, Any]]:
        """A row for each group, as `pandas.DataFrame` takes them."""
        return rows_of(self)
