"""The monitor's time, which follows the wall clock but ignores its brief jumps."""

import time

_TOLERANCE = 2.0
_DOUBT_SECONDS = 15.0
_LONG_JUMP = 3600.0


class Clock:
    """A jump of the wall clock is believed only once it has lasted.

    After a setback of at most `slew` seconds the time runs at half speed until the wall clock has
    caught up, so that it never goes back. After a longer one it does, and `stepped_back` is set.
    `last` is the time at which the previous run ended.
    """

    def __init__(self, last: float | None, slew: float) -> None:
        self._slew, self._ticks, self._now = slew, time.monotonic(), time.time()
        self._differs_since: float | None = None
        self._jumped_ahead_at = float("-inf")
        self.stepped_back = False
        if last is not None:
            wall, self._now = self._now, last
            if not 0 < last - wall <= slew:
                self._adopt(wall)

    @property
    def is_trusted(self) -> bool:
        """False for an hour after a long jump ahead, when no record should expire for its age."""
        return time.monotonic() - self._jumped_ahead_at > _LONG_JUMP

    def now(self) -> float:
        """The time in seconds since 1970. One thread at a time may call this."""
        ticks, wall = time.monotonic(), time.time()
        elapsed, self._ticks = ticks - self._ticks, ticks
        ahead = wall - (self._now + elapsed)
        if abs(ahead) <= _TOLERANCE:
            self._now, self._differs_since = max(self._now, wall), None
        elif -self._slew <= ahead < 0:
            self._now, self._differs_since = self._now + elapsed / 2, None
        else:
            self._differs_since = ticks if self._differs_since is None else self._differs_since
            # A jump back that follows a long jump ahead is the clock's repair.
            returned = ahead < 0 and not self.is_trusted
            if returned or ticks - self._differs_since > _DOUBT_SECONDS:
                self._adopt(wall)
            else:
                self._now += elapsed
        return self._now

    def _adopt(self, wall: float) -> None:
        if wall < self._now:
            self.stepped_back, self._jumped_ahead_at = True, float("-inf")
        elif wall - self._now > _LONG_JUMP:
            self._jumped_ahead_at = self._ticks
        self._now, self._differs_since = wall, None
