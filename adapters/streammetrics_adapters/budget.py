"""Keeping background work to a share of one core."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class CpuBudget:
    """Lets some work use `share` of a core on average.

    Time that was not used is saved, up to `burst` seconds of work, so that occasional work never
    has to wait. No wait is longer than `longest` seconds.
    """

    def __init__(self, share: float, burst: float = 0.0, longest: float = float("inf")) -> None:
        self._share, self._burst, self._longest = share, burst, longest
        self._due = float("-inf")

    def wait(self) -> float:
        """The number of seconds until the work may run again."""
        return max(self._due - time.monotonic(), 0.0)

    @contextmanager
    def spending(self) -> Iterator[None]:
        """Charge the CPU time that this thread uses inside the block."""
        earliest, start = time.monotonic() - self._burst / self._share, time.thread_time()
        try:
            yield
        finally:
            due = max(self._due, earliest) + (time.thread_time() - start) / self._share
            self._due = min(due, time.monotonic() + self._longest)
