# cython: nonecheck=True
"""What every metric can do: a reader checks samples, a state keeps them, a formula presents it."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import Any, Self

import cython

from streammetrics.errors import InvalidSample, MergeError
from streammetrics.metrics import storage
from streammetrics.metrics.descriptors import adopt
from streammetrics.metrics.intervals import quantile
from streammetrics.samples.feeding import Columns
from streammetrics.samples.reader import Reader
from streammetrics.samples.sample import Sample
from streammetrics.states.state import State

COMPILED: bool = cython.compiled


class Guard:
    """A reentrant lock that costs next to nothing while only one thread wants it.

    A real lock would double the cost of an update. Compiled code holds the interpreter's lock
    from testing `depth` to raising it, so a counter is enough; uncompiled, `queue` is the lock.
    It shares `Metric`'s file so that the compiler can inline it.
    """

    def __init__(self) -> None:
        self.depth = 0
        self.waiting = False
        self.queue = threading.RLock()

    def acquire(self) -> cython.int:
        if cython.compiled:
            thread = PyThreadState_Get()  # type: ignore[name-defined]  # noqa: F821
            if self.owner != thread if self.depth else self.waiting:  # type: ignore[has-type]
                self.wait()
            self.owner = thread
            self.depth += 1
        else:
            self.queue.acquire()
        return 0

    def release(self) -> None:
        if cython.compiled:
            self.depth -= 1
        else:
            self.queue.release()

    def wait(self) -> cython.int:
        """While `waiting` is set newcomers join the queue, so a busy writer starves no reader."""
        with self.queue:
            self.waiting = True
            try:
                while self.depth:
                    time.sleep(1e-5)
            finally:
                self.waiting = False
        return 0

    def __enter__(self) -> None:
        self.acquire()

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self.release()


class Metric:
    """The base of all metrics, suites, windows and groups. Threads may share one."""

    higher_is_better: bool | None = None
    """`None` where neither is better, as for `Bias`."""

    _scale_free = True  # whether doubling all weights leaves the value as it is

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
        self._reader, self._state = reader.bind(state), state
        self._formula, self._bounds, self._settings = formula, bounds, settings
        self._guard = Guard()
        self._sample = Sample()
        adopt(type(self), "update", "get")

    def update(self, y_true: Any, y_pred: Any, w: Any = 1.0) -> None:
        """Take one sample. A bad one raises `InvalidSample` and changes nothing."""
        self._guard.acquire()
        try:
            self._take(y_true, y_pred, w)
        finally:
            self._guard.release()

    def _take(self, y_true: Any, y_pred: Any, w: Any) -> None:
        self._sample.w = 1.0 if type(w) is float and w == 1.0 else self._reader.weight(w)
        self._reader.read(self._sample, y_true, y_pred)
        self._state.add(self._sample)

    def update_many(self, y_true: Any, y_pred: Any, w: Any = None) -> None:
        """Take lists, arrays or Series: all samples or, if one is bad, none."""
        self._feed(Columns(y_true, y_pred, w), False)

    def update_valid(self, y_true: Any, y_pred: Any, w: Any = None) -> list[InvalidSample]:
        """Take the good samples of a batch. Returns an error, with its `index`, for each other."""
        return self._feed(Columns(y_true, y_pred, w), True)

    def _feed(self, columns: Any, skip: bool, stamps: Any = None) -> list[InvalidSample]:
        with self._guard:
            return columns.feed(self._reader, stamps, self._state, skip)  # type: ignore[no-any-return]

    def check_true(self, y_true: Any) -> None:
        """Raise `InvalidSample` if `update` would refuse this truth."""
        with self._guard:
            self._reader.begin(False)
            self._reader.truth(Sample(), y_true)

    def check_pred(self, y_pred: Any) -> None:
        """Raise `InvalidSample` if `update` would refuse this prediction."""
        with self._guard:
            self._reader.begin(False)
            self._reader.prediction(Sample(), y_pred)

    def _look(self) -> None:
        """Get ready to be read; windows catch up with the clock."""

    def get(self) -> Any:
        """The value now. It is NaN where undefined, as before the first sample."""
        self._guard.acquire()
        try:
            self._look()
            return self._state.apply(self._formula)
        finally:
            self._guard.release()

    def _read(self, formula: Callable[..., Any]) -> Any:
        with self._guard:
            self._look()
            return self._state.apply(formula)

    def interval(self, level: float = 0.95) -> Any:
        """A confidence interval (low, high) for the value, if the samples are independent."""
        return self._interval(self._formula, self._bounds, level)

    def _interval(self, formula: Any, bounds: Any, level: float) -> Any:
        z = quantile(level)
        return self._read(lambda *states: bounds(formula, z, *states))

    @property
    def n(self) -> int:
        """The number of samples accepted; of a window, the number now in it."""
        with self._guard:
            self._look()
            return self._state.count()

    @property
    def settings(self) -> dict[str, Any]:
        """The keyword arguments that make another like this one."""
        return dict(self._settings)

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

    def empty(self) -> Self:
        """A metric with the same settings and no samples."""
        return self._over(self._state.empty())

    def copy(self) -> Self:
        with self._guard:
            return self._over(self._state.copy(), self._reader.holds_text())

    def snapshot(self) -> Any:
        """A plain metric with the samples that count now, from all groups; it shares nothing."""
        return self.copy()

    def _over(self, state: State, text: Any = None, whole: Metric | None = None) -> Self:
        """This metric on another state. If that lies within `whole`, the two share their checks."""
        made = type(self).__new__(type(self))
        made.__dict__.update(self.__dict__)
        twin: Metric = made
        twin._state, twin._sample = state, Sample()
        twin._formula, twin._bounds, twin._settings = self._formula, self._bounds, self._settings
        if whole is None:
            twin._reader, twin._guard = self._reader.bind(state, text), Guard()
        else:
            twin._reader, twin._guard = whole._reader, whole._guard
        return made

    def to_bytes(self) -> bytes:
        """The whole state, in a versioned format that `from_bytes` reads."""
        with self._guard:
            stored = self._spec(), self._reader.holds_text(), self._state.dump()
        return storage.encode(*stored)

    def __reduce__(self) -> Any:
        return storage.from_bytes, (self.to_bytes(),)

    def _spec(self) -> list[tuple[str, dict[str, Any]]]:
        """The class and settings of this metric and of those that it wraps, outermost first."""
        return [(storage.stored_name(type(self)), self._settings)]

    def _name(self) -> str:
        return storage.describe(self._spec())

    def __repr__(self) -> str:
        with self._guard:
            value = self.get()
            shown = f"{value:.6g} " if isinstance(value, float) else ""
            return f"{self._name()}: {shown}(n={self.n:,})"
