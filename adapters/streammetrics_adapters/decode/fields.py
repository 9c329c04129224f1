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
from .paths import Path, top_keys
from .quantiles import level_of
from .refusals import BadValue, Empty, Rejection, Role, ZeroTime, rejection_of, role_of
from .samples import Samples
from .selection import Picked, Selection
from .values import Failed, Values

Names = str | Sequence[str] | None


class Fields:
    """Which field plays which role. `pred`, `by` and `id` may be several.

    `bounded` is for a monitor. The limits on what one message may expand to apply, and the zero
    time is NaN, for which the monitor takes the arrival.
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
    ) -> None:
        self.values = values
        given: dict[Role, Names]
        given = {"true": true, "pred": pred, "weight": weight, "time": time, "key": by, "id": id}
        given["model"] = model
        self.spread = spread_fields(values, pred)
        given["pred"] = self.spread or pred
        self.paths = [
            (role, Path(text))
            for role, texts in given.items()
            for text in ([texts] if isinstance(texts, str) else texts or ())
        ]
        self.features = list(map(Path, features))
        self._preds = [path for role, path in self.paths if role == "pred"]
        self._selection = Selection(
            [path for _, path in self.paths],
            optional=self.features,
            paired=[path.text for role, path in self.paths if role in ("true", "pred")],
            bounded=bounded,
        )
        self._bounded = bounded
        self._guards = {path: values.width_guard() for path in self._preds if bounded}

    @cached_property
    def _decoder(self) -> msgspec.json.Decoder[Any] | None:
        return narrow_decoder(top_keys(self._selection.paths))

    def name(self, role: Role) -> str:
        """The first field that has a role, or else the role's own name."""
        return next((path.text for own, path in self.paths if own == role), role)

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
        bad: dict[int, Rejection] = {}
        parts: dict[Role, dict[str, list[Any]]] = {}
        lacking: list[set[int]] = []

        def reject(role: Role, path: Path, raw: list[Any], failed: Failed) -> None:
            for i in failed.keys() - bad.keys():
                bad[i] = explainer.field(position[i], role, path, failed[i], raw[i], owners[i])

        widths: dict[int, int] = {}
        for (role, path), raw in zip(self.paths, raws, strict=False):
            as_part = role == "pred" and self.spread
            column, failed = self.values.column("weight" if as_part else role, raw, widths)
            parts.setdefault(role, {})[path.text] = column
            if guard := self._guards.get(path):
                failed |= guard.strays(column, position)
            if role == "time" and self._bounded:
                _excuse(failed, ZeroTime, column, nan)
            elif role == "pred" and len(self._preds) > 1 and not as_part:
                lacking.append(_excuse(failed, Empty, column, None))
                if path is self._preds[-1]:
                    failed |= dict.fromkeys(set.intersection(*lacking), Empty())
            reject(role, path, raw, failed)

        truths = parts["true"][self.name("true")] if "true" in parts else None
        if truths is not None or self._preds:
            for i in bad.keys() & widths.keys():
                del widths[i]
            predictions = len(position) - len(bad) if self._preds else None
            if unlisted := self.values.audit(truths, widths, predictions):
                reject(*self.paths[0], raws[0], unlisted)

        rejected += [bad[i] for i in sorted(bad)]
        samples = Samples(position, sorted(rejected, key=lambda r: r.position))
        if self.spread:
            rows = zip(*parts.pop("pred").values(), strict=True)
            samples.pred = [dict(zip(self.values.parts, row, strict=True)) for row in rows]
        elif preds := parts.pop("pred", None):
            samples.pred, samples.others = preds.pop(self.name("pred")), preds
        for role, columns in parts.items():
            setattr(samples, role, combine(role, list(columns.values())))
        for path, raw in zip(self.features, raws[len(self.paths) :], strict=True):
            samples.features[path.text] = read_features(raw, self.values.decimal)
        return samples.without(bad)


def spread_fields(values: Values, pred: Names) -> list[str]:
    """The fields of one prediction that is spread over several, if `pred` names such.

    They are given as one text, "low,mid,high", or are named for their levels. Other fields are
    each a model.
    """
    texts = [pred] if isinstance(pred, str) else pred or ()
    names = [name.strip() for text in texts for name in text.split(",")]
    together = len(texts) == 1 or all(map(level_of, names))
    return names if together and len(names) == len(values.parts) > 1 else []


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
    return list(map(bytes.decode, map(msgspec.json.encode, rows)) if role == "id" else rows)
