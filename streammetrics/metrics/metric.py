"""What every metric can do beside taking samples: intervals, merges, copies and bytes."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, Self, overload

from streammetrics.errors import MergeError
from streammetrics.metrics import storage
from streammetrics.metrics.core import Guard, MetricCore
from streammetrics.metrics.descriptors import adopt
from streammetrics.metrics.intervals import Dependence, Interval, of_metric, quantile
from streammetrics.samples.reader import Reader
from streammetrics.states.state import Bundle, State

if TYPE_CHECKING:
    from typing_extensions import TypeVar  # Python has defaults for type variables from 3.13 on

    Value = TypeVar("Value", covariant=True, default=Any)
else:
    from typing import TypeVar

    Value = TypeVar("Value", covariant=True)


class Metric(MetricCore, Generic[Value]):
    """The base of all metrics, suites, windows and groups. Threads may share one.

    The type parameter is what `get()` returns, as in `Metric[float]`.
    """

    higher_is_better: bool | None = None
    """`None` where neither is better, as for `Bias`."""

    _scale_free = True  # whether doubling all weights leaves the value as it is
    _needs_blocks = True  # whether a window must look for runs of errors on its behalf
    _dependence: Dependence | None = None  # of a snapshot, what its window showed

    def __init__(
        self,
        reader: Reader,
        state: State,
        formula: Callable[..., Any],
        bounds: Callable[..., Any],
        /,
        **settings: Any,
    ) -> None:
        """`formula(state)` is the value, and `bounds(formula, z, state)` its interval."""
        self._assemble(reader.bind(state), state, formula, Guard())
        self._own_bounds, self._settings = bounds, settings
        # Windows and suites apply these two to states of their own.
        self._formula, self._bounds = formula, bounds
        cls = type(self)
        if storage.is_ours(cls):
            adopt(cls, "update", "get")
        elif state.plain() and (_overrides(cls, "get") or _overrides(cls, "interval")):
            self._formula, self._bounds = self._get_of, self._interval_at

    def _get_of(self, *parts: State) -> Any:
        """A formula that goes through a subclass's own `get`."""
        return self._of_parts(parts).get()

    def _interval_at(self, formula: object, z: float, *parts: State) -> Any:
        return self._of_parts(parts).interval(math.erf(z / math.sqrt(2)))

    def _of_parts(self, parts: tuple[State, ...]) -> Metric:
        return self._over(Bundle(*parts) if isinstance(self._state, Bundle) else parts[0])

    if TYPE_CHECKING:

        def get(self) -> Value:
            """The value now. It is NaN where undefined, as before the first sample."""

    @overload
    def interval(self: Metric[float], level: float = 0.95) -> Interval: ...
    @overload
    def interval(self: Metric[dict[str, float]], level: float = 0.95) -> dict[str, Interval]: ...
    @overload
    def interval(self, level: float = 0.95) -> Any: ...
    def interval(self, level: float = 0.95) -> Any:
        """A confidence interval (low, high) for the value, or for each of a suite's values."""
        return self._interval(level)

    def _interval(self, level: float, key: str | None = None) -> Any:
        """The interval of the whole value, or of one key of a suite."""
        z = quantile(level)
        return self._read(functools.partial(of_metric, self, self._dependence, key, z))

    @property
    def settings(self) -> dict[str, Any]:
        """The keyword arguments that make another like this one."""
        return dict(self._settings)

    @classmethod
    def _implied(cls, settings: dict[str, Any]) -> dict[str, Any]:
        """The defaults that depend on other settings, and so are not in the signature."""
        return {}

    def merge(self, other: Any) -> Self:
        """Take in `other`, as if this one had seen both streams. Returns this one."""
        if not isinstance(other, Metric):
            raise MergeError(f"cannot merge {self._name()} with a {type(other).__name__}")
        storage.check_alike(self._spec(), other._spec())
        if other._guard is self._guard:  # itself or a part of it, which the merge would change
            other = other.copy()
        # Locks are taken in one order, so that a.merge(b) and b.merge(a) cannot block each other.
        first, second = sorted([self._guard, other._guard], key=id)
        with first, second:
            self._reader.admit(other._reader, other._state)
            self._state.merge(other._state)
        return self

    def reset(self) -> None:
        """Forget all samples, as at the start of an epoch."""
        with self._guard:
            self._state.clear()
            self._dependence = None

    def empty(self) -> Self:
        """A metric with the same settings and no samples."""
        return self._over(self._state.empty())

    def copy(self) -> Self:
        with self._guard:
            twin = self._over(self._state.copy(), self._reader.holds_text())
            twin._dependence = self._dependence
            return twin

    def snapshot(self) -> Any:
        """A plain metric with the samples that count now, from all groups; it shares nothing."""
        return self.copy()

    def _over(self, state: State, text: Any = None, whole: Metric | None = None) -> Self:
        """This metric on another state. If that lies within `whole`, the two share their checks."""
        twin = type(self).__new__(type(self))
        twin.__dict__.update(self.__dict__)
        twin.__dict__.pop("_dependence", None)
        if whole is None:
            twin._assemble(self._reader.bind(state, text), state, self._own_formula, Guard())
        else:
            twin._assemble(whole._reader, state, self._own_formula, whole._guard)
        return twin

    def to_bytes(self) -> bytes:
        """The whole state, in a versioned format that `from_bytes` reads."""
        with self._guard:
            stored = self._spec(), self._reader.holds_text(), self._state.dump()
            effects = self._dependence and self._read(
                functools.partial(self._dependence.dump, self)
            )
        return storage.encode(*stored, effects)

    def _restored(self, stored: Any, text: bool | None, effects: Any = None) -> Self:
        state = self._state.empty()
        state.load(stored)
        restored = self._over(state, text)
        if effects:
            restored._dependence = Dependence.restored(effects)
        return restored

    def __reduce__(self) -> Any:
        spec = self._spec()
        if all(storage.is_ours(cls) for cls, _ in spec):
            return storage.from_bytes, (self.to_bytes(),)
        # A user's subclass keeps its class, and the attributes that it has added.
        recipe = type(self), [vars(self)["metric"]] if len(spec) > 1 else [], self._settings
        ours = {*vars(storage.construct(*recipe)), "_dependence"}
        added = {name: value for name, value in vars(self).items() if name not in ours}
        return _unpickle, (*recipe, added, self.to_bytes())

    def _spec(self) -> storage.Spec:
        return [(type(self), self._settings)]

    def _name(self) -> str:
        return storage.describe(self._spec())

    def __repr__(self) -> str:
        with self._guard:
            value = self.get()
            shown = f"{value:.6g} " if isinstance(value, float) else ""
            return f"{self._name()}: {shown}(n={self.n:,})"

    def __format__(self, spec: str) -> str:
        """`f"{metric:.3f}"` formats the value or, of a suite or groups, each value."""
        return _formatted(self.get(), spec) if spec else str(self)


def _overrides(cls: type, method: str) -> bool:
    return not storage.is_ours(next(c for c in cls.__mro__ if method in vars(c)))


def _unpickle(cls: type, inner: Any, settings: Any, added: dict[str, Any], data: bytes) -> Any:
    template = storage.construct(cls, inner, settings)
    vars(template).update(added)
    return storage.decode(data, lambda _: template)


def _formatted(value: Any, spec: str) -> str:
    if not isinstance(value, dict):
        return f"{value:,}" if isinstance(value, int) else format(value, spec)
    return ", ".join(
        f"{key}: ({_formatted(part, spec)})"
        if isinstance(part, dict)
        else f"{key}: {_formatted(part, spec)}"
        for key, part in value.items()
    )
