# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""The compiled part of every metric: the calls that are made for each sample, and their lock."""

from __future__ import annotations

import os
import sys
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any

import cython

from streammetrics.errors import InvalidSample
from streammetrics.lazy import np
from streammetrics.metrics.batches import feed
from streammetrics.samples.binary import BinaryReader
from streammetrics.samples.classes import ClassReader
from streammetrics.samples.feeding import Columns
from streammetrics.samples.numbers import Numbers
from streammetrics.samples.reader import Reader
from streammetrics.samples.sample import Batch, Sample
from streammetrics.states.state import State

if not cython.compiled:
    from math import fabs
    from math import nan as NAN

COMPILED: bool = cython.compiled

# Once a metric has taken so many updates without being read, it takes the next in batches.
UNREAD = cython.declare(cython.longlong, 4096)
BUFFERED = cython.declare(cython.Py_ssize_t, 1024)


class Guard:
    """A reentrant lock that costs next to nothing while only one thread wants it.

    A real lock would double the cost of an update. Compiled code holds the interpreter's lock
    from testing `depth` to raising it, so a counter is enough; uncompiled, `queue` is the lock.
    It shares `MetricCore`'s file so that the compiler can inline it. `users` counts the metrics
    built on it: a whole, and then the views of its groups or windows.
    """

    if not cython.compiled:
        owner: Any = None

    def __init__(self) -> None:
        self.depth = self.users = 0
        self.waiting = False
        self.queue = threading.RLock()
        _guards.add(self)

    def acquire(self) -> cython.int:
        if cython.compiled:
            thread = PyThreadState_Get()  # type: ignore[name-defined]  # noqa: F821
            if self.owner != thread if self.depth else self.waiting:
                self.wait()
            self.owner = thread
            self.depth += 1
        else:
            self.queue.acquire()
            self.owner = threading.get_ident()
            self.depth += 1
        return 0

    def release(self) -> None:
        self.depth -= 1
        if not cython.compiled:
            self.queue.release()

    def after_fork(self) -> None:
        """Only the thread that forked lives on in a child, so no other will ever release this."""
        if cython.compiled:
            ours = self.depth > 0 and self.owner == PyThreadState_Get()  # type: ignore[name-defined]  # noqa: F821
        else:
            ours = self.depth > 0 and self.owner == threading.get_ident()
        if not ours:
            self.depth = 0
        if cython.compiled or not ours:
            self.queue, self.waiting = threading.RLock(), False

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


_guards: weakref.WeakSet[Guard] = weakref.WeakSet()


def _after_fork() -> None:
    for guard in _guards:
        guard.after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


class Buffer:
    """Checked samples that wait to be added as a batch, which costs a state far less."""

    def __init__(self, reader: Any) -> None:
        self.numbers: Numbers | None = None
        self.binary: BinaryReader | None = None
        self.any_labels = False
        if reader.ignore is None:
            self.follow(reader)
        numbers: Any = np.empty((3, BUFFERED))
        guess: Any = np.zeros(BUFFERED, np.uint8)
        self.batch = Batch(BUFFERED, numbers[0], numbers[1], numbers[2], guess)
        self.y: Any = memoryview(numbers[0])
        self.p: Any = memoryview(numbers[1])
        self.w: Any = memoryview(numbers[2])
        self.guess: Any = memoryview(guess)
        self.size, self.unweighted = 0, True

    def follow(self, reader: Any) -> None:
        """Choose whose rules `offer` applies. Labels cannot change kind while samples are held."""
        if type(reader) is Numbers:
            self.numbers = reader
        elif type(reader) is BinaryReader:
            self.binary = reader
        elif type(reader) is ClassReader:
            classes: ClassReader = reader
            if classes.text is False and classes.binary is not None:
                self.binary = classes.binary
            elif classes.text is False:
                self.any_labels = not (classes.needs_scores or classes.max_classes)

    def add(self, sample: Sample, state: State) -> None:
        at = self.size
        self.y[at], self.p[at], self.w[at] = sample.y, sample.p, sample.w
        self.guess[at] = sample.guess > 0
        self.size, self.unweighted = at + 1, self.unweighted and sample.w == 1
        if self.size == BUFFERED:
            self.flush(state)

    def offer(self, y_true: Any, y_pred: Any) -> bool:
        """Take a sample of weight 1 if it is plainly good, and does not fill the buffer.

        This runs no Python code, so when compiled it cannot be interrupted and needs no lock.
        """
        at = self.size
        if at == BUFFERED - 1:
            return False
        y: float
        p: float
        if self.numbers is not None:
            if type(y_true) is not float or type(y_pred) is not float:
                return False
            y, p = y_true, y_pred
            high, low = self.numbers.high, self.numbers.low
            if not (fabs(y) <= high and fabs(p) <= high and y > low and p > low):
                return False
        elif self.binary is not None:
            positive: cython.bint = y_true is self.binary.yes
            if not positive | (y_true is self.binary.no):
                return False
            y = positive
            if self.binary.labels:
                positive = y_pred is self.binary.yes
                if not positive | (y_pred is self.binary.no):
                    return False
                p = positive
            elif type(y_pred) is float and not self.binary.logits:
                p = y_pred
                if not (0 <= p <= 1 if self.binary.probabilities else p - p == 0):
                    return False
            else:
                return False
            self.guess[at] = p >= self.binary.threshold
        elif self.any_labels and type(y_true) is bool and type(y_pred) is bool:
            y, p, self.guess[at] = 1.0, NAN, y_true is y_pred
        else:
            return False
        self.y[at], self.p[at], self.w[at] = y, p, 1.0
        self.size = at + 1
        return True

    def flush(self, state: State) -> None:
        batch = self.batch if self.size == BUFFERED else self.batch.span(0, self.size)
        batch.unweighted, self.size, self.unweighted = self.unweighted, 0, True
        if batch.size:
            state.add_many(batch)


class MetricCore:
    """A reader checks samples, a state keeps them, and a formula presents the state."""

    def _assemble(
        self, reader: Reader, state: State, value: Callable[..., Any], guard: Guard
    ) -> None:
        self._reader, self._store, self._own_formula, self._guard = reader, state, value, guard
        self._sample = Sample()
        self._buffer: Buffer | None = None
        self._unread = 0
        guard.users += 1
        self._may_buffer = reader.columnar and guard.users == 1  # a view's whole would miss them

    @property
    def _state(self) -> State:
        """The state, with every sample so far."""
        self._lock()
        try:
            self._settle()
            return self._store
        finally:
            self._guard.release()

    def _settle(self) -> None:
        self._unread = 0
        if self._buffer is not None:
            buffer, self._buffer = self._buffer, None
            buffer.flush(self._store)

    def update(self, y_true: Any, y_pred: Any, w: Any = 1.0) -> None:
        """Take one sample. A bad one raises `InvalidSample` and changes nothing."""
        if not (
            cython.compiled
            and self._buffer is not None
            and self._guard.depth == 0
            and type(w) is float
            and cython.cast(cython.double, w) == 1.0
            and self._buffer.offer(y_true, y_pred)
        ):
            self._update_locked(y_true, y_pred, w)

    def _update_locked(self, y_true: Any, y_pred: Any, w: Any) -> None:
        self._lock()
        try:
            sample = self._spare()
            if self._accept(sample, y_true, y_pred, w):
                if self._buffer is not None and sample is self._sample:
                    self._buffer.add(sample, self._store)
                else:
                    self._add(sample)
        finally:
            self._guard.release()

    def _add(self, sample: Sample) -> None:
        self._store.add(sample)
        self._unread += 1
        # Loading NumPy for the buffer would cost more than a short script could gain.
        if self._unread == UNREAD and self._may_buffer and "numpy" in sys.modules:
            self._buffer = Buffer(self._reader)

    def _lock(self) -> None:
        if self._guard is None:  # compiled code would otherwise crash
            raise TypeError("this metric was not set up: its __init__ must call super().__init__")
        self._guard.acquire()

    def _spare(self) -> Sample:
        """A sample to fill. An update may be re-entered, as from `__float__`, while it has ours."""
        return self._sample if self._guard.depth == 1 else Sample()

    def _accept(self, sample: Sample, y_true: Any, y_pred: Any, w: Any) -> cython.int:
        """Fill the sample. Returns 0 if it is one to ignore."""
        if self._reader.ignore is not None and self._reader.ignores(y_true):
            return 0
        sample.w = 1.0 if type(w) is float and w == 1.0 else self._reader.weight(w)
        self._reader.read(sample, y_true, y_pred)
        return 1

    def update_many(self, y_true: Any, y_pred: Any, w: Any = None) -> None:
        """Take lists, arrays or Series: all samples or, if one is bad, none."""
        self._feed(Columns(y_true, y_pred, w), False)

    def update_valid(self, y_true: Any, y_pred: Any, w: Any = None) -> list[InvalidSample]:
        """Take the good samples of a batch. Returns an error, with its `index`, for each other."""
        return self._feed(Columns(y_true, y_pred, w), True)

    def _feed(self, columns: Any, skip: bool, stamps: Any = None) -> list[InvalidSample]:
        with self._guard:
            return feed(columns, self._reader, stamps, self._state, skip)

    def check_true(self, y_true: Any) -> None:
        """Raise `InvalidSample` if `update` would refuse this truth."""
        with self._guard:
            self._reader.begin(False)
            if self._reader.ignore is None or not self._reader.ignores(y_true):
                self._reader.truth(Sample(), y_true)

    def check_pred(self, y_pred: Any) -> None:
        """Raise `InvalidSample` if `update` would refuse this prediction."""
        with self._guard:
            self._reader.begin(False)
            self._reader.prediction(Sample(), y_pred)

    def _look(self) -> None:
        """Get ready to be read; windows catch up with the clock."""
        self._settle()

    def get(self) -> Any:
        """The value now. It is NaN where undefined, as before the first sample."""
        self._lock()
        try:
            self._look()
            return self._store.apply(self._own_formula)
        finally:
            self._guard.release()

    def _read(self, formula: Callable[..., Any]) -> Any:
        with self._guard:
            self._look()
            return self._store.apply(formula)

    @property
    def n(self) -> int:
        """The number of samples accepted; of a window, the number now in it."""
        with self._guard:
            self._look()
            return self._store.count()
