"""What became of the rows that gave no sample, so that none goes missing unreported."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterable

import numpy as np

from ..decode.refusals import Ambiguous
from ..decode.scoring import Mask, Refusal
from ..errors import InputError, brief
from ..sources.files.inputs import Source
from ..sources.files.rows import Rows
from ..text import counted

EXAMPLES = 3

_OR_SKIP = "--skip-bad leaves such rows out"


class Ledger:
    """With `skip`, bad rows are counted. Otherwise the first one stops the run."""

    def __init__(self, skip: bool, on_batch: Callable[[], None]) -> None:
        self.skip, self.on_batch = skip, on_batch
        self.side_files: list[Source] = []
        self._left_out: Counter[str] = Counter()
        self._skipped = 0
        self._examples: list[str] = []

    def copy(self) -> "Ledger":
        """What is known so far, for one more pass to add to."""
        twin = Ledger(self.skip, self.on_batch)
        twin.side_files, twin._examples = self.side_files.copy(), self._examples.copy()
        twin._left_out, twin._skipped = self._left_out.copy(), self._skipped
        return twin

    def leave_out(self, rows: Mask | int, why: str) -> None:
        """Count the rows of a mask, or a number of rows."""
        count = rows if isinstance(rows, int) else int(np.count_nonzero(rows))
        if count:
            self._left_out[why] += count

    @property
    def rows_left_out(self) -> int:
        return self._left_out.total() + self._skipped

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
        notes += [f"  {example}" for example in self._examples]
        if self.side_files:
            names = ", ".join(brief(source.name) for source in self.side_files[:EXAMPLES])
            more = ", such as" if len(self.side_files) > EXAMPLES else ":"
            files = counted(len(self.side_files), "file")
            notes.append(f"Passed over {files} with none of the columns{more} {names}.")
        return notes

    def nothing_left(self, problem: str) -> InputError:
        """The error for a run in which every row was left out or skipped."""
        notes = self.notes()[: len(self._left_out) + 2]
        return InputError(" ".join([f"{problem}.", *map(str.strip, notes)]))
