# cython: nonecheck=True
"""The compiled part of every metric: the calls that are made for each sample, and their lock."""

from __future__ import annotations

import os
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any

import cython

from streammetrics.errors import InvalidSample
from streammetrics.samples.feeding import Columns
from streammetrics.samples.reader import Reader
from streammetrics.samples.sample import Sample
from streammetrics.states.state import State

COMPILED: bool = cython.compiled


class Guard:
    """A reentrant lock that costs next to nothing while only one thread wants it.

    A real lock would double the cost of an update. Compiled code holds the interpreter's lock
    from testing `depth` to raising it, so a counter is enough; uncompiled, `queue` is the lock.
    It shares `Core`'s file so that the compiler can inline it.
    """

    if not cython.compiled:
        owner: Any = None

    def __init__(self) -> None:
        self.depth = 0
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


class Core:
    """A reader checks samples, a state keeps them, and a formula presents the state."""

    def _assemble(
        self, reader: Reader, state: State, value: Callable[..., Any], guard: Guard
    ) -> None:
        self._reader, self._state, self._own_formula, self._guard = reader, state, value, guard
        self._sample = Sample()

    def update(self, y_true: Any, y_pred: Any, w: Any = 1.0) -> None:
        """Take one sample. A bad one raises `InvalidSample` and changes nothing."""
        self._guard.acquire()
        try:
            self._take(self._spare(), y_true, y_pred, w)
        finally:
            self._guard.release()

    def _spare(self) -> Sample:
        """A sample to fill. An update may be re-entered, as from `__float__`, while it has ours."""
        return self._sample if self._guard.depth == 1 else Sample()

    def _take(self, sample: Sample, y_true: Any, y_pred: Any, w: Any) -> cython.int:
        if self._reader.ignore is not None and self._reader.ignores(y_true):
            return 0
        sample.w = 1.0 if type(w) is float and w == 1.0 else self._reader.weight(w)
        self._reader.read(sample, y_true, y_pred)
        self._state.add(sample)
        return 0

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
            if self._reader.ignore is None or not self._reader.ignores(y_true):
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
            return self._state.apply(self._own_formula)
        finally:
            self._guard.release()

    def _read(self, formula: Callable[..., Any]) -> Any:
        with self._guard:
            self._look()
            return self._state.apply(formula)

    @property
    def n(self) -> int:
        """The number of samples accepted; of a window, the number now in it."""
        with self._guard:
            self._look()
            return self._state.count()
