"""One pass over the files: from their rows to batches of predictions and truths."""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np

from ..decode import BadValue, Label, Role, Values
from ..decode.fields import split_models
from ..decode.samples import objects
from ..decode.scoring import Field, Mask, read_classes, read_field
from ..errors import InputError, brief
from ..options import Options
from ..sources.files.conventions import Conventions
from ..sources.files.inputs import Source
from ..sources.files.rows import Rows, expand
from ..sources.files.totals import Totals
from .batch import RowBatch
from .files import file_batches
from .ids import RepeatFilter, with_keys
from .joining import LabelJoin
from .keys import Keys, read_keys
from .ledger import Ledger
from .suspicions import Suspicions


class PredictionReader:
    """Each of `probabilities` is a model: a pattern or a list that names a column for each class.

    Without a `joiner`, each row has its own truth.
    """

    def __init__(
        self,
        options: Options,
        probabilities: Sequence[str],
        ledger: Ledger,
        joiner: LabelJoin | None,
        repeats: RepeatFilter,
    ) -> None:
        self._options, self._joiner, self._ledger = options, joiner, ledger
        self.suspicions = Suspicions(options)
        self._lists = {text: [part.strip() for part in text.split(",")] for text in probabilities}
        timed = options.window is not None and options.window_size is None
        self._time = [options.time] if timed and options.time else []
        self._weight = [options.weight] if options.weight else []
        self._model = [options.model] if options.model else []
        self._true = [] if joiner else [options.true]
        self._models = split_models(options.values(), options.pred)
        self._names = [name for names in self._models.values() for name in names]
        self._names += [name for names in self._lists.values() for name in names]
        self._names += [*self._weight, *self._time, *options.by, *options.id, *self._model]
        self._names += [*self._true, *options.feature]
        self._repeats = repeats
        self._order: list[str] = []
        self._totals: dict[Conventions, Totals] = {}

    def read(self, sources: Sequence[Source]) -> Iterator[RowBatch]:
        """The caller may refuse more rows of a batch, until it asks for the next."""
        options = self._options
        categories = {*options.by, *self._model}
        if options.description().output in ("scores", "classes"):
            categories.update(self._true)
        if options.description().output == "classes":
            categories.update(options.pred)
        categories -= {*options.id, *self._time, *self._weight}
        for file, rows in file_batches(sources, self._names, options, self._ledger, categories):
            batch = self._batch(file, rows)
            yield batch
            self._ledger.refuse(file.source, rows, batch.refusals)
            self.suspicions.saw(batch)

    def _batch(self, file: Conventions, rows: Rows) -> RowBatch:
        options, values = self._options, file.values
        predictions = self._predictions(file, rows)
        roles: dict[Role, list[str]] = {"weight": self._weight, "time": self._time}
        fields = {role: _field(values, role, rows, of) for role, of in roles.items() if of}
        by = read_keys(values, "key", rows.select(options.by))
        if by:
            keys = Keys.combined([part.values for part in by.values()])
            refusals = [refusal for part in by.values() for refusal in part.refusals]
            fields["key"] = next(iter(by.values()))._replace(values=keys, refusals=refusals)
        for model in read_keys(values, "model", rows.select(self._model)).values():
            fields["model"] = model

        batch = RowBatch(fields, predictions, _both(~field.empty for field in predictions.values()))
        batch.by = {name: part.values for name, part in by.items()}
        batch.written, batch.decimal = rows.select([*options.feature, *options.id]), values.decimal
        truth = self._identify(batch, file, rows) if options.id else None
        fields["true"] = truth = self._with_default(
            truth or _field(values, "true", rows, self._true)
        )
        if values.is_number("true") and not self._joiner:
            totals = self._totals.setdefault(file, Totals())
            truth.refusals.extend(totals.refusals([truth, *predictions.values()]))
        self._count_left_out(batch)
        for field in (*fields.values(), *predictions.values()):
            # A row without a label is not scored, so a bad value in it stops nothing.
            scored = batch.labelled if field.refusals else batch.predicted
            batch.refuse([refusal for refusal in field.refusals if scored[refusal.row]])
            batch.predicted[[refusal.row for refusal in field.refusals]] = False
        return batch

    def _predictions(self, file: Conventions, rows: Rows) -> dict[str, Field]:
        values, names = file.values, self._names
        models: dict[str, list[str]] = {}
        for text, own in self._models.items():
            # A model may have a field for each quantile, and a pattern may name several models.
            matches = {name: [name] for name in expand([text], rows, names)}
            models |= {text: own} if len(own) > 1 else matches
        classes = {model: expand(listed, rows, names) for model, listed in self._lists.items()}
        numbers = [*self._weight, *(name for columns in classes.values() for name in columns)]
        for own_names in models.values():
            numbers += own_names if values.is_number("pred") or len(own_names) > 1 else []
        numbers += self._true if values.is_number("true") else []
        file.settle(rows, numbers, self._time)
        predictions = {name: _field(values, "pred", rows, of) for name, of in models.items()}
        for model, columns in classes.items():
            labels = _class_labels(values, columns)
            predictions[model] = read_classes(values, rows.select(columns), labels)
        self._order = self._order or list(predictions)
        if predictions.keys() != set(self._order):
            raise InputError(
                f"{file.source} has the models {brief(list(predictions))}, and an earlier file has "
                f"{brief(self._order)}; name those to compare, each with --pred"
            )
        return {name: predictions[name] for name in self._order}

    def _identify(self, batch: RowBatch, file: Conventions, rows: Rows) -> Field | None:
        """Leave out repeated predictions, and look up the truths if they come apart."""
        key = batch.fields["key"].values if "key" in batch.fields else None
        joiner = self._joiner or LabelJoin(self._options)
        ids, truth = joiner.look_up(file, rows, key)
        batch.refuse(ids.refusals)
        # As in the live join, the first prediction of an id counts, in each group and model.
        batch.ids = hashes = ids.values if key is None else with_keys(ids.values, key)
        if "model" in batch.fields:
            hashes = with_keys(hashes, batch.fields["model"].values)
        repeated = batch.predicted.copy()
        repeated[batch.predicted] = ~self._repeats.passes(hashes[batch.predicted])
        self._ledger.leave_out(repeated, "with the id of an earlier one")
        batch.predicted &= ~repeated
        return truth

    def _with_default(self, truth: Field) -> Field:
        if self._options.default_label is None:
            return truth
        default = self._options.default_truth()
        label = np.array([default]) if isinstance(default, int | float) else objects([default])
        self.suspicions.defaulted += int(truth.empty.sum())
        filled = np.where(truth.empty, label, truth.values)
        return truth._replace(values=filled, empty=np.zeros_like(truth.empty))

    def _count_left_out(self, batch: RowBatch) -> None:
        apart = self._joiner and not self._joiner.own
        why = "with no label" if apart else f"with an empty {self._options.true!r}"
        self._ledger.leave_out(batch.predicted & batch.fields["true"].empty, why)
        of_all = ", for every model" if len(batch.predictions) > 1 else ""
        counted = np.zeros_like(batch.predicted)
        for model, field in batch.predictions.items():
            self._ledger.leave_out(field.empty & ~counted, f"with an empty {model!r}{of_all}")
            counted |= field.empty


def _both(masks: Iterable[Mask]) -> Mask:
    return reduce(np.logical_and, masks)


def _field(values: Values, role: Role, rows: Rows, names: Sequence[str]) -> Field:
    return read_field(values, role, rows.select(names))


def _class_labels(values: Any, columns: dict[str, str]) -> list[Label]:
    try:
        labels = [values.label(part) for part in columns.values()]
    except BadValue:
        labels = []
    if len(set(labels)) < max(len(columns), 2):
        raise InputError(
            f"--probabilities needs one column for each class, not {brief(list(columns))}"
        )
    return labels
