"""The field mapping: from records or messages to columns of samples, a batch at a time."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from math import nan
from typing import Any

import msgspec

import streammetrics as sm

from .explaining import Explainer
from .features import read_features
from .messages import decode_many, narrow_decoder
from .paths import ABSENT, Path, top_keys
from .quantiles import level_of
from .refusals import BadValue, Empty, Rejection, Role, ZeroTime, rejection_of, role_of
from .samples import Samples
from .selection import Picked, Selection
from .values import Failed, Values

Names = str | Sequence[str] | None


class Fields:
    """Which field plays which role. `pred`, `by` and `id` may be several.

    `bounded` is for a monitor. The limits on what one message may expand to apply, and the zero
    time is NaN, for which the monitor takes the arrival. With `optional_truth`, a record that has
    no truth is a sample too, whose truth is None.
    """

    def __init__(
        self,
        values: Values,
        *,
        true: str | None = None,
        pred: Names = None,
        weight: str | None = None,
        time: str | None = None,
        by: Names = None,
        id: Names = None,
        model: str | None = None,
        features: Sequence[str] = (),
        bounded: bool = True,
        optional_truth: bool = False,
    ) -> None:
        self.values = values
        self.models = split_models(values, pred)
        """The fields of each model's prediction, by the model's name."""
        given: dict[Role, Names] = {"true": true, "pred": list(self.models), "weight": weight}
        given |= {"time": time, "key": by, "id": id, "model": model}
        self._columns = [(role, name) for role, names in given.items() for name in _listed(names)]
        self.paths = [
            (role, Path(text))
            for role, name in self._columns
            for text in (self.models[name] if role == "pred" else [name])
        ]
        self.features = list(map(Path, features))
        self._selection = Selection(
            [path for _, path in self.paths],
            optional=self.features,
            paired=[path.text for role, path in self.paths if role in ("true", "pred")],
            may_lack=true if optional_truth else None,
            bounded=bounded,
        )
        self._bounded, self._optional_truth = bounded, optional_truth
        self._guards = {name: values.width_guard() for name in self.models if bounded}

    @cached_property
    def _decoder(self) -> msgspec.json.Decoder[Any] | None:
        return narrow_decoder(top_keys(self._selection.paths))

    def name(self, role: Role) -> str:
        """The first field that has a role, or else the role's own name."""
        return next((name for own, name in self._columns if own == role), role)

    def rejection(self, error: sm.InvalidSample, position: int, field: str = "") -> Rejection:
        """A metric's refusal in the user's terms. `field` is the prediction, if not the first."""
        role = role_of(error)
        name = field if field and role == "pred" else self.name(role)
        return rejection_of(position, role, name, error, None)

    def read_messages(self, topics: Sequence[str], payloads: Sequence[bytes]) -> Samples:
        """Never raises: whatever is wrong with a message is in `rejected`."""
        records, refused = decode_many(payloads, decoder=self._decoder)
        return self.read(records, topics, refused, payloads)

    def read(
        self,
        records: Sequence[Any],
        topics: Sequence[str] = (),
        refused: dict[int, BadValue] | None = None,
        payloads: Sequence[bytes] = (),
    ) -> Samples:
        """The samples in decoded records.

        `refused` are those that did not decode. `payloads` are for rejections to quote.
        """
        refused = {} if refused is None else refused
        picked = self._selection.pick(records, topics, refused)
        explainer = Explainer(self._selection.paths, records, payloads)
        rejected = [explainer.message(i, error) for i, error in refused.items()]
        return self._read(picked, explainer, rejected)

    def read_columns(self, columns: Mapping[str, list[Any]]) -> Samples:
        """The samples in columns that were picked already, which go by the text of their paths."""
        raws = [columns[path.text] for path in self._selection.paths]
        nothing = [None] * len(raws[0])
        return self._read(
            Picked(range(len(nothing)), nothing, raws), Explainer((), nothing, ()), []
        )

    def _read(self, picked: Picked, explainer: Explainer, rejected: list[Rejection]) -> Samples:
        position, owners, raws = picked
        raw = {path.text: column for path, column in zip(self._selection.paths, raws, strict=True)}
        for name, parts in self.models.items():
            if len(parts) > 1:
                raw[name] = _rows([raw[part] for part in parts])
        bad: dict[int, Rejection] = {}
        read: dict[Role, dict[str, list[Any]]] = {}

        def reject(role: Role, name: str, failed: Failed) -> None:
            for i in failed.keys() - bad.keys():
                bad[i] = explainer.field(
                    position[i], role, name, failed[i], raw[name][i], owners[i]
                )

        widths: dict[int, int] = {}
        lacking: list[set[int]] = []
        for role, name in self._columns:
            if role == "true" and self._optional_truth:
                column, failed = self._truths_or_none(raw[name])
            else:
                column, failed = self.values.column(role, raw[name], widths)
            read.setdefault(role, {})[name] = column
            if role == "pred" and (guard := self._guards.get(name)):
                failed |= guard.strays(column, position)
            if role == "time" and self._bounded:
                _excuse(failed, ZeroTime, column, nan)
            elif role == "pred" and len(self.models) > 1:
                lacking.append(_excuse(failed, Empty, column, None))
                if len(lacking) == len(self.models):
                    failed |= dict.fromkeys(set.intersection(*lacking), Empty())
            reject(role, name, failed)

        truths = read["true"][self.name("true")] if "true" in read else None
        for i in bad.keys() & widths.keys():
            del widths[i]
        predictions = len(position) - len(bad) if self.models else None
        if unlisted := self.values.audit(truths, widths, predictions):
            reject("true", self.name("true"), unlisted)

        rejected += [bad[i] for i in sorted(bad)]
        samples = Samples(position, sorted(rejected, key=lambda r: r.position))
        if preds := read.pop("pred", None):
            samples.pred, samples.others = preds.pop(self.name("pred")), preds
        for role, columns in read.items():
            setattr(samples, role, combine(role, list(columns.values())))
        for path in self.features:
            samples.features[path.text] = read_features(raw[path.text], self.values.decimal)
        return samples.without(bad)

    def _truths_or_none(self, raw: list[Any]) -> tuple[list[Any], Failed]:
        rows = [i for i, value in enumerate(raw) if value is not ABSENT and value is not None]
        column: list[Any] = [None] * len(raw)
        read, failed = self.values.column("true", [raw[i] for i in rows])
        _excuse(failed, Empty, read, None)
        for i, truth in zip(rows, read, strict=True):
            column[i] = truth
        return column, {rows[i]: error for i, error in failed.items()}


def split_models(values: Values, pred: Names) -> dict[str, list[str]]:
    """The fields of each model's prediction, by the model's name.

    A model has one field, unless its prediction has `parts`. A field for each of those is given as
    one text, "low,mid,high", or else the fields are named for their levels.
    """
    texts, parts = list(_listed(pred)), list(values.parts)
    if not parts:
        return {text: [text] for text in texts}
    if "," not in "".join(texts) and _by_level(texts, parts):
        texts = [",".join(texts)]
    models: dict[str, list[str]] = {}
    for text in texts:
        names = [name.strip() for name in text.split(",")]
        if len(names) == len(parts):
            models[",".join(names)] = _by_level(names, parts) or names
        else:
            models |= {name: [name] for name in names}
    return models


def _by_level(names: list[str], parts: list[str]) -> list[str] | None:
    """The fields in the order of `parts`, if each is named for one of them."""
    named = {str(level_of(name)): name for name in names}
    fits = len(names) == len(parts) and named.keys() == set(parts)
    return [named[part] for part in parts] if fits else None


def _listed(names: Names) -> Sequence[str]:
    return [names] if isinstance(names, str) else names or ()


def _rows(parts: list[list[Any]]) -> list[Any]:
    """One list for each sample, which is absent if any of its parts is."""
    rows = map(list, zip(*parts, strict=True))
    return [ABSENT if any(part is ABSENT for part in row) else row for row in rows]


def _excuse(failed: Failed, kind: type, column: list[Any], filler: Any) -> set[int]:
    """Take the failures of one kind out of `failed`, and put `filler` in their places."""
    excused = {i for i, error in failed.items() if isinstance(error, kind)}
    for i in excused:
        column[i] = filler
        del failed[i]
    return excused


def combine(role: Role, columns: Sequence[Sequence[Any]]) -> Any:
    """One column from a role's several: tuples for groups, and unambiguous text for ids."""
    if len(columns) == 1:
        return columns[0]
    rows = zip(*columns, strict=True)
    return list(map(joined_id, rows) if role == "id" else rows)


def joined_id(parts: tuple[str, ...]) -> str:
    return msgspec.json.encode(parts).decode()
