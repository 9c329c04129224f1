"""What became of the rows that gave no sample, so that none goes missing unreported."""

import heapq
from collections import Counter
from collections.abc import Iterable

import numpy as np

from ..decode.refusals import Ambiguous
from ..decode.scoring import Mask, Refusal
from ..errors import InputError
from ..sources.files.rows import Rows
from ..text import counted

EXAMPLES = 3

_OR_SKIP = "--skip-bad leaves such rows out"


class Ledger:
    """With `skip`, bad rows are counted. Otherwise the first one stops the run."""

    def __init__(self, skip: bool) -> None:
        self.skip = skip
        self._left_out: Counter[str] = Counter()
        self._skipped = 0
        self._examples: list[str] = []

    def leave_out(self, rows: Mask, why: str) -> None:
        if count := int(np.count_nonzero(rows)):
            self._left_out[why] += count

    def refuse(self, source: str, rows: Rows, refusals: Iterable[Refusal]) -> None:
        """Deal with a batch's bad rows: those that are broken, and those with a bad value."""
        bad: dict[int, str | Refusal] = {rows.places[r.row]: r for r in refusals}
        bad |= rows.broken

        def worded(place: int) -> str:
            why = bad[place]
            text = why if isinstance(why, str) else why.describe(rows.columns)
            return f"{source}, {rows.unit} {place}: {text}"

        if bad and not self.skip:
            message = worded(min(bad))
            raise InputError(message if "; " in message else f"{message}; {_OR_SKIP}")
        # To skip the dates that have two readings would drop the start of every month.
        for place, why in bad.items():
            if isinstance(why, Refusal) and isinstance(why.error, Ambiguous):
                raise InputError(worded(place))
        self._skipped += len(bad)
        self._examples += map(worded, heapq.nsmallest(EXAMPLES - len(self._examples), bad))

    def notes(self) -> list[str]:
        notes = [f"Left out {counted(n, 'row')} {why}." for why, n in self._left_out.items()]
        if self._skipped:
            more = ", such as" if self._skipped > len(self._examples) else ""
            notes.append(f"Skipped {counted(self._skipped, 'bad row')}{more}:")
        return notes + [f"  {example}" for example in self._examples]

    def nothing_left(self, problem: str) -> InputError:
        """The error for a run in which every row was left out or skipped."""
        notes = self.notes()[: len(self._left_out) + 2]
        return InputError(" ".join([f"{problem}.", *map(str.strip, notes)]))
