"""Keeping a fault that repeats from flooding the log."""

import logging
import threading
import time
from collections import Counter

PERIOD_SECONDS = 60.0
MAX_EQUAL = 3
MAX_ALIKE = 100


class RepeatLimiter(logging.Filter):
    """In each minute, passes 3 equal lines, and 100 lines from the same place in the code.

    The next line that passes from that place says how many were left out.
    """

    def __init__(self) -> None:
        super().__init__()
        self._lock, self._period_ends = threading.Lock(), 0.0
        self._equal: Counter[str] = Counter()
        self._alike: Counter[tuple[str, int]] = Counter()
        self._left_out: Counter[tuple[str, int]] = Counter()

    def filter(self, record: logging.LogRecord) -> bool:
        place, text = (record.pathname, record.lineno), record.getMessage()
        with self._lock:
            if (now := time.monotonic()) >= self._period_ends:
                self._period_ends = now + PERIOD_SECONDS
                self._equal.clear()
                self._alike.clear()
            if self._equal[text] >= MAX_EQUAL or self._alike[place] >= MAX_ALIKE:
                self._left_out[place] += 1
                return False
            self._equal[text] += 1
            self._alike[place] += 1
            if count := self._left_out.pop(place, 0):
                record.msg, record.args = f"{text} (similar lines left out: {count:,})", None
        return True
