"""Long computations, done a step at a time between a monitor's other work."""

import time
from collections.abc import Callable, Generator, Hashable
from typing import TypeVar

from ..budget import CpuBudget

Job = Generator[None, None, None]
"""A generator that yields after each few milliseconds of work."""

LONGEST_TURN = 0.02

T = TypeVar("T")


def finish(job: Generator[None, None, T]) -> T:
    """Take all the steps at once, and return the result."""
    while True:
        try:
            next(job)
        except StopIteration as end:
            result: T = end.value
            return result


class Jobs:
    """Jobs take steps in turn, so a long one does not hold up a short one."""

    def __init__(self, share: float) -> None:
        self._budget = CpuBudget(share, burst=2.0)
        self._running: dict[Hashable, Job] = {}

    def start(self, name: Hashable, job: Callable[[], Job]) -> None:
        """Begin the job, unless one of that name is still under way."""
        if name not in self._running:
            self._running[name] = job()

    def cancel(self, name: Hashable) -> None:
        self._running.pop(name, None)

    def __contains__(self, name: Hashable) -> bool:
        return name in self._running

    def work(self) -> None:
        """Take steps for a short while, if the budget allows. A job that raises is over."""
        if self._budget.wait():
            return
        deadline = time.monotonic() + LONGEST_TURN
        with self._budget.spending():
            while self._running and time.monotonic() < deadline:
                name = next(iter(self._running))
                job = self._running.pop(name)
                if next(job, True) is None:
                    self._running[name] = job

    def close(self) -> None:
        self._running.clear()
