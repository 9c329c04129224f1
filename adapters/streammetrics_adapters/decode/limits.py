"""How much one message may expand to, so that no single message can exhaust a monitor."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from .refusals import TooLarge

MAX_SAMPLES = 20_000
MAX_SCORES = 500_000
"""The most samples times classes in one message."""
MAX_WIDTH = 10_000
"""The longest plain list of scores, unless the user has allowed more classes than that."""

TOO_MANY_SAMPLES = f"holds over {MAX_SAMPLES:,} samples; send them in several messages"
TOO_MANY_SCORES = f"holds over {MAX_SCORES:,} samples times classes; send them in several messages"

_ALWAYS_USUAL = 100
_MESSAGES_TO_BECOME_USUAL = 10


class WidthGuard:
    """Refuses a prediction that lists far more classes than the stream's others do.

    Each listed class is kept for good, so one stray vector would use up `max_classes`. A width
    that keeps coming is a new model, and is accepted.
    """

    def __init__(self, first: int) -> None:
        """`first` is the most classes that the first prediction may list."""
        self._allowed = first
        self._widest = 0
        self._refused = Counter[int]()

    def strays(self, column: Sequence[Any], position: Sequence[int]) -> dict[int, TooLarge]:
        """By index, the predictions to refuse. `position` has the message of each."""
        widths = [len(value) if type(value) is dict else 1 for value in column]
        if max(widths, default=0) <= self._widest:
            return {}
        strays, seen = {}, set()
        for i, width in enumerate(widths):
            if width > self._allowed and (width, position[i]) not in seen:
                seen.add((width, position[i]))
                self._refused[width] += 1
            if width > self._allowed and self._refused[width] < _MESSAGES_TO_BECOME_USUAL:
                strays[i] = TooLarge(
                    "lists far more classes than is usual here; if it should, pass classes="
                )
            elif width > self._widest:
                self._widest, self._allowed = width, max(2 * width, _ALWAYS_USUAL)
        return strays
