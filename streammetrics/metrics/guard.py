"""The lock of a metric."""

from __future__ import annotations

import threading
import time

import cython


class Guard:
    """A reentrant lock that costs next to nothing while only one thread wants it.

    A real lock would double the cost of an update. Compiled code holds the interpreter's lock
    from testing `depth` to raising it, so a counter is enough; uncompiled, `queue` is the lock.
    """

    def __init__(self) -> None:
        self.depth = 0
        self.waiting = False
        self.queue = threading.RLock()

    def acquire(self) -> cython.int:
        if cython.compiled:
            thread = PyThread_get_thread_ident()  # type: ignore[name-defined]  # noqa: F821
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
