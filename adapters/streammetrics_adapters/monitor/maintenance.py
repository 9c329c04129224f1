"""The work that a monitor does between batches, in steps short enough not to hold the stream up."""

import time
from collections.abc import Iterator

from ..budget import CpuBudget
from .state import MonitorState

_STEP_SECONDS = 0.02
_IMPORT_PAUSE = 5.0
_RETENTION_SECONDS = 1.0


class Maintenance:
    """Runs three jobs: ending "waits", rebuilding the "window", and updating the "history".

    Each may use a whole core for 20 seconds, and a quarter of one after that.
    """

    def __init__(self, state: MonitorState) -> None:
        self._state = state
        self._jobs: dict[str, Iterator[None]] = {}
        self._budgets = {
            name: CpuBudget(0.25, burst=20.0) for name in ("waits", "window", "history")
        }
        self._surveying = CpuBudget(0.03, burst=0.05)
        self._surveyed: object = None
        self._held_until = self._retention_at = 0.0
        self._may_end_waits = self._expire_by_age = False
        self.has_worked = False
        """Whether any job has changed the state since the caller last cleared this."""

    def hold(self, seconds: float = _IMPORT_PAUSE) -> None:
        """Put off what depends on all labels being there, because an import is under way."""
        self._held_until = time.monotonic() + seconds

    @property
    def is_held(self) -> bool:
        return time.monotonic() < self._held_until

    def interrupt(self) -> None:
        """Abandon the jobs that are under way. They leave nothing half done, and begin anew."""
        while self._jobs:
            self._jobs.popitem()[1].close()  # type: ignore[attr-defined]

    def tick(self, now: float, hurry: bool, *, end_waits: bool, expire_by_age: bool) -> None:
        """Move the window, and start the jobs that are due. `hurry` ignores the CPU budgets."""
        state, held = self._state, self.is_held
        self._may_end_waits, self._expire_by_age = end_waits and not held, expire_by_age
        state.now = now
        if not state.archive.apart:
            state.recent.advance(now)
        elif not held and (hurry or not self._surveying.wait()):
            with self._surveying.spending():
                self._survey(now)
        if self._may_end_waits and state.archive.apart:
            self._jobs.setdefault("waits", self._end_waits(now))
        if "history" not in self._jobs and not held:
            self._jobs["history"] = self._update_history(now, hurry)

    def work(self, now: float, hurry: bool) -> bool:
        """Take each job a step further, and return whether any is left to do at once."""
        if self._state.recent.stale and "window" not in self._jobs:
            self._jobs["window"] = self._state.recent.rebuild()
        busy = False
        for name, job in list(self._jobs.items()):
            if hurry or not self._budgets[name].wait():
                with self._budgets[name].spending():
                    deadline = time.monotonic() + _STEP_SECONDS
                    for _ in job:
                        self.has_worked |= name != "window"
                        if time.monotonic() > deadline:
                            busy = True
                            break
                    else:
                        del self._jobs[name]
        return busy or (self._state.recent.stale and (hurry or not self._budgets["window"].wait()))

    def _survey(self, now: float) -> None:
        """Find how far the labels are mature, and measure their coverage."""
        state = self._state
        if state.settings.default_label is None:
            state.recent.mature(now, state.overdue())
        # Coverage by score changes only with the records; the coverage that is due, with time too.
        news = state.version, state.recent.end
        state.recent.survey(now, state.overdue(), by_score=news != self._surveyed)
        self._surveyed = news

    def _end_waits(self, now: float) -> Iterator[None]:
        while self._may_end_waits and self._state.expire(now):
            yield

    def _update_history(self, now: float, hurry: bool) -> Iterator[None]:
        """File new samples, remove old records, and compact old periods."""
        state = self._state
        # Waits that are over will change the same periods, so those come first.
        while "waits" in self._jobs and self._may_end_waits:
            yield
        if state.filer.is_due(now):
            yield from state.filer.run(now)
        if hurry or time.monotonic() > self._retention_at:
            self._retention_at = time.monotonic() + _RETENTION_SECONDS
            chunks = state.retention.due(now if self._expire_by_age else None, state.recent.end)
            yield from state.retention.run(chunks, now)
        while state.archive.history.compact(now):
            yield
