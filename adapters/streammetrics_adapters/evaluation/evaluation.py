"""One run of `eval`: the batches of some files go to a metric for each model."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

import streammetrics as sm

from ..decode import BadValue, Label, Role, Values
from ..decode.arrow import Array
from ..decode.scoring import Field, Mask, feed, read_classes, read_field, refused_truths
from ..errors import InputError, brief
from ..options import Options
from ..sources.files.conventions import Conventions
from ..sources.files.inputs import Source
from ..sources.files.rows import Rows, expand
from ..text import counted
from .ids import LabelIndex, Seen, read_ids, with_groups
from .ledger import Ledger
from .suspicions import Suspicions
from .totals import Totals

MAX_WINDOWS = 100_000
"""Over all groups. Each holds a suite."""
MAX_SPAN = 10**9


class Evaluation:
    """Each of `probabilities` is a model: a pattern or a list that names a column for each class.

    Read the labels first, if they come apart, and then the predictions.
    """

    def __init__(
        self,
        options: Options,
        probabilities: Sequence[str] = (),
        *,
        skip: bool = False,
        on_batch: Callable[[], None] = lambda: None,
    ) -> None:
        self.options, self.on_batch = options, on_batch
        self.models: dict[str, sm.Metric] = {}
        self._lists = {text: [part.strip() for part in text.split(",")] for text in probabilities}
        timed = options.window is not None and options.window_size is None
        self._time = [options.time] if timed and options.time else []
        self._weight = [options.weight] if options.weight else []
        self._ledger, self._suspicions = Ledger(skip), Suspicions(options)
        self._index: LabelIndex | None = None
        self._seen = Seen()
        self._totals: dict[Conventions, Totals] = defaultdict(Totals)

    def read_labels(self, sources: Sequence[Source]) -> None:
        names, true = self.options.label_id or self.options.id, self.options.true
        ids, labels, suite = [], [], self.options.suite()
        for file, rows in self._batches(sources, [*names, true]):
            values = file.values
            file.settle(rows, [true] if values.is_number("true") else [])
            id = read_ids(values, _columns(rows, names))
            label = _field(values, "true", rows, [true])
            refusals = [*id.refusals, *refused_truths(suite, label), *label.refusals]
            refusals = [refusal for refusal in refusals if not label.empty[refusal.row]]
            self._ledger.refuse(file.source, rows, refusals)
            self._ledger.leave_out(label.empty, f"of labels with an empty {true!r}")
            good = ~label.empty
            good[[refusal.row for refusal in refusals]] = False
            if good.any():
                ids.append(id.values[good])
                labels.append(label.values[good])
                self._suspicions.saw_ids("labels", _columns(rows, names))
        if not ids:
            raise self._ledger.nothing_left("--labels holds no label")
        self._index = LabelIndex(_drained(ids), _drained(labels))

    def read(self, sources: Sequence[Source]) -> None:
        options = self.options
        names = [*options.pred, *(name for names in self._lists.values() for name in names)]
        names += [*self._weight, *self._time, *options.by, *options.id]
        names += [] if self._index else [options.true]
        for file, rows in self._batches(sources, names):
            self._take(file, rows, names)
        if self._index and not self._index.used.any():
            raise InputError(self._suspicions.no_id_in_common())
        if not any(metric.snapshot().n for metric in self.models.values()):
            raise self._ledger.nothing_left("no row has both a truth and a prediction")

    def notes(self) -> list[str]:
        """What a reader of the figures should know about the rows."""
        notes = self._ledger.notes()
        if index := self._index:
            if index.repeats:
                notes.append(
                    f"Left out {counted(index.repeats, 'label')} with the id of an earlier one; "
                    f"{index.conflicts:,} contradicted it."
                )
            if unused := int((~index.used).sum()):
                notes.append(f"Left out {counted(unused, 'label')} with no prediction.")
        return notes + self._suspicions.notes()

    def _batches(
        self, sources: Sequence[Source], names: Sequence[str]
    ) -> Iterator[tuple[Conventions, Rows]]:
        for source in sources:
            file = Conventions(source.name, self.options.values())
            for rows in source.rows(list(dict.fromkeys(names))):
                if len(rows.places):
                    yield file, rows
                else:
                    self._ledger.refuse(file.source, rows, [])
                self.on_batch()

    def _take(self, file: Conventions, rows: Rows, names: list[str]) -> None:
        options, ledger, values = self.options, self._ledger, file.values
        single = list(expand(options.pred, rows, names))
        classes = {model: expand(listed, rows, names) for model, listed in self._lists.items()}
        numbers = [*self._weight, *(name for columns in classes.values() for name in columns)]
        numbers += single if values.is_number("pred") else []
        numbers += [options.true] if values.is_number("true") and not self._index else []
        file.settle(rows, numbers, self._time)

        predictions = {name: _field(values, "pred", rows, [name]) for name in single}
        for model, columns in classes.items():
            labels = _class_labels(values, columns)
            predictions[model] = read_classes(values, _columns(rows, columns), labels)
        roles: dict[Role, list[str]]
        roles = {"weight": self._weight, "time": self._time, "key": options.by}
        fields = {role: _field(values, role, rows, of) for role, of in roles.items() if of}
        ids = read_ids(values, _columns(rows, options.id)) if options.id else None
        fields["true"] = truth = self._truth(values, rows, ids)
        wanted, refusals = ~truth.empty, []
        if ids:
            refusals += ids.refusals
            predicted = np.logical_or.reduce([~field.empty for field in predictions.values()])
            wanted[[refusal.row for refusal in refusals]] = False
            wanted &= ~self._repeated(ids, fields.get("key"), wanted & predicted)
        if options.task == "regression":
            totals = self._totals[file].refusals([truth, *predictions.values()])
            truth.refusals.extend(totals)
        for model, field in predictions.items():
            if model not in self.models:
                self.models[model] = self._new_metric()
            ledger.leave_out(wanted & field.empty, f"with an empty {model!r}")
            refusals += feed(self.models[model], fields | {"pred": field}, wanted & ~field.empty)
        ledger.refuse(file.source, rows, refusals)
        self._suspicions.saw(fields, predictions, wanted)
        if self._time:
            self._check_windows()

    def _truth(self, values: Values, rows: Rows, ids: Field | None) -> Field:
        name, default = self.options.true, self.options.default_label
        if self._index and ids:
            labels, found = self._index.look_up(ids.values)
            found[[refusal.row for refusal in ids.refusals]] = True  # those are bad rows instead
            self._suspicions.saw_ids("predictions", _columns(rows, self.options.id))
            truth, why = Field(name, labels, ~found, []), "with no label"
        else:
            truth, why = _field(values, "true", rows, [name]), f"with an empty {name!r}"
        if default is None:
            self._ledger.leave_out(truth.empty, why)
            return truth
        label = np.array(self.options.default_truth())
        label = label.astype(object) if label.dtype.kind == "U" else label
        self._suspicions.defaulted += int(truth.empty.sum())
        filled = np.where(truth.empty, label, truth.values)
        return truth._replace(values=filled, empty=np.zeros_like(truth.empty))

    def _repeated(self, ids: Field, key: Field | None, among: Mask) -> Mask:
        """As in the live join, each group predicts an id once."""
        hashes = with_groups(ids.values, key.values) if key else ids.values
        repeated = among.copy()
        repeated[among] = ~self._seen.add(hashes[among])
        self._ledger.leave_out(repeated, "with the id of an earlier one")
        return repeated

    def _new_metric(self) -> sm.Metric:
        options = self.options
        if self._time and options.window:
            # A log may hold any time, in any order: no row is too old, and none too new.
            windows = sm.Tumbling(options.suite(), options.window, keep=MAX_SPAN, max_skew=math.inf)
            return options.grouped(windows)
        return options.grouped(options.windowed(options.suite()))

    def _check_windows(self) -> None:
        for metric in self.models.values():
            if isinstance(metric, sm.Wrapper) and metric.late:
                raise InputError(
                    f"the times lie over {MAX_SPAN:,} windows apart; "
                    "look for a wrong time, or pass a longer --window"
                )
            parts: Any = metric.values() if isinstance(metric, sm.GroupBy) else [metric]
            if sum(len(part.windows()) for part in parts) > MAX_WINDOWS:
                raise InputError(f"there are over {MAX_WINDOWS:,} windows; pass a longer --window")


def _columns(rows: Rows, names: Any) -> dict[str, Any]:
    return {name: rows.columns[name] for name in names}


def _field(values: Values, role: Role, rows: Rows, names: Sequence[str]) -> Field:
    return read_field(values, role, _columns(rows, names))


def _class_labels(values: Values, columns: dict[str, str]) -> list[Label]:
    try:
        labels = [values.label(part) for part in columns.values()]
    except BadValue:
        labels = []
    if len(set(labels)) < max(len(columns), 2):
        raise InputError(
            f"--probabilities needs one column for each class, not {brief(list(columns))}"
        )
    return labels


def _drained(parts: list[Array]) -> Array:
    whole = np.concatenate(parts)
    parts.clear()
    return whole
