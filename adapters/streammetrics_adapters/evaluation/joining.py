"""Reading ids, and the labels that come apart from their predictions."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import Any, TypeVar

import numpy as np

import streammetrics as sm

from ..decode import BadValue, Values
from ..decode.arrow import Array, written
from ..decode.refusals import Ambiguous
from ..decode.scoring import Field, read_field, refused_truths
from ..errors import InputError, brief
from ..options import Options
from ..sources.files.arrays import repeated_text
from ..sources.files.conventions import Conventions
from ..sources.files.inputs import Source
from ..sources.files.rows import Rows, reading_labels
from ..text import counted, is_date
from .files import file_batches
from .hashing import mixed
from .ids import read_ids, with_keys
from .keys import Keys, read_keys
from .labels import LabelIndex, NearestIndex
from .ledger import Ledger

T = TypeVar("T")


class LabelJoin:
    """The labels of `--labels` or, if `own`, those of the predictions' own files.

    In the second case, an id has a label in each group.
    """

    def __init__(self, options: Options, *, own: bool = False) -> None:
        self._options, self.own = options, own
        self._within = sm.seconds(options.match_within) if options.match_within else None
        self._index: LabelIndex | None = None
        self._time_part: int | None = None
        self._examples: dict[str, str] = {}

    def read(self, sources: Sequence[Source], ledger: Ledger, given: str | None = None) -> None:
        """`given` is the label of every row, for files that only list ids."""
        options, suite = self._options, self._options.suite()
        names, true = options.label_id or options.id, options.true
        by = options.by if self.own else []
        few = {true} - set(names) if options.description().output in ("scores", "classes") else ()
        ids, times, labels = [], [], []
        columns = [*names, *([true] if given is None else []), *by]
        for file, rows in self._advising(file_batches(sources, columns, options, ledger, few)):
            if given is not None:
                rows.columns[true] = repeated_text(given, len(rows.places))
            file.settle(rows, [true] if file.values.is_number("true") else [])
            id, time = self._read_ids("labels", file, rows, names)
            label = read_field(file.values, "true", rows.select([true]))
            refusals = [*id.refusals, *refused_truths(suite, label), *label.refusals]
            refusals = [refusal for refusal in refusals if not label.empty[refusal.row]]
            ledger.refuse(file.source, rows, refusals)
            if not self.own:
                ledger.leave_out(label.empty, f"of labels with an empty {true!r}")
            good = ~label.empty
            good[[refusal.row for refusal in refusals]] = False
            if good.any():
                parts = [
                    part.values for part in read_keys(file.values, "key", rows.select(by)).values()
                ]
                ids.append((with_keys(id.values, Keys.combined(parts)) if by else id.values)[good])
                times += [] if time is None else [time[good]]
                labels.append(label.values[good])
        if not ids:
            raise ledger.nothing_left(
                f"{'no row has a' if self.own else '--labels holds no'} label"
            )
        if self._within is None:
            self._index = LabelIndex(_drained(ids), _drained(labels))
        else:
            self._index = NearestIndex(
                _drained(ids), _drained(times), _drained(labels), self._within
            )

    def _advising(self, batches: Iterator[T]) -> Iterator[T]:
        with nullcontext() if self.own else reading_labels(self._options.true):
            yield from batches

    def look_up(
        self, file: Conventions, rows: Rows, key: Keys | None
    ) -> tuple[Field, Field | None]:
        """The hashes of some predictions' ids and, if labels were read, their truths."""
        ids, times = self._read_ids("predictions", file, rows, self._options.id)
        truth = None
        if self._index:
            stems = with_keys(ids.values, key) if self.own and key is not None else ids.values
            labels, found = self._index.look_up(stems, times)
            truth = Field(self._options.true, labels, ~found, [])
        if times is not None:
            ids = ids._replace(values=mixed(ids.values ^ times.view(np.uint64)))
        return ids, truth

    def check_some_matched(self) -> None:
        if self._index and not self._index.used.any() and len(self._examples) == 2:
            examples = " and ".join(f"the {side} have {id}" for side, id in self._examples.items())
            raise InputError(
                f"no prediction has the id of a label: {examples}; check --id and --label-id"
            )

    def notes(self) -> list[str]:
        index, notes = self._index, []
        if index and self.own and index.corrected:
            notes.append(f"Replaced {counted(index.corrected, 'label')} with a later one.")
        if index and not self.own and index.replaced:
            notes.append(
                f"Left out {counted(index.replaced, 'label')} with the id of a later one; "
                f"{index.corrected:,} differed from it."
            )
        if index and not self.own and (unused := int((~index.used).sum())):
            notes.append(f"Left out {counted(unused, 'label')} with no prediction.")
        return notes

    def _read_ids(
        self, side: str, file: Conventions, rows: Rows, names: Sequence[str]
    ) -> tuple[Field, Array | None]:
        """The hash of the parts that must be equal, and the time that must be near, if any."""
        columns = rows.select(names)
        if side not in self._examples:
            self._examples[side] = ", ".join(brief(written(raw, 0)) for raw in columns.values())
        if self._within is None:
            return read_ids(file.values, columns, len(rows.places)), None
        if self._time_part is None:
            self._time_part = _time_part(file.values, columns)
        name = names[self._time_part]
        file.settle(rows, [], [name])
        time = read_field(file.values, "time", {name: columns.pop(name)})
        ids = read_ids(file.values, columns, len(rows.places))
        ids.refusals.extend(time.refusals)
        return ids, time.values.astype(np.float64)


def _time_part(values: Values, columns: dict[str, Any]) -> int:
    """The last part of the id that is written as a date or, failing that, can be read as one."""

    def likeness(value: Any) -> int:
        try:
            time = values.time(value)
        except BadValue as error:
            return 2 * isinstance(error, Ambiguous)
        return is_date(time) * (1 if str(value).replace(".", "", 1).isdecimal() else 2)

    merits = [
        (max(likeness(written(raw, row)) for row in range(min(len(raw), 10))), i)
        for i, raw in enumerate(columns.values())
    ]
    if not max(merits)[0]:
        raise InputError(
            f"--match-within needs a time in the id, and {brief(list(columns))} has none"
        )
    return max(merits)[1]


def _drained(parts: list[Array]) -> Array:
    whole = np.concatenate(parts)
    parts.clear()
    return whole
