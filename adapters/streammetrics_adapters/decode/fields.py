"""The field mapping: from records or messages to columns of samples, a batch at a time."""

from collections.abc import Sequence
from math import nan
from typing import Any

import msgspec

import streammetrics as sm

from .explaining import Explainer
from .features import read_features
from .limits import WidthGuard
from .messages import decode_many
from .paths import Path
from .refusals import BadValue, Empty, Rejection, Role, ZeroTime, rejection_of, role_of
from .samples import Samples
from .selection import Selection
from .values import Values

Names = str | Sequence[str] | None


class Fields:
    """Which field plays which role. `pred`, `by` and `id` may be several.

    Unless `bounded` is false, the limits on what one message may expand to apply.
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
        self.paths = [
            (role, Path(text))
            for role, texts in given.items()
            for text in ([texts] if isinstance(texts, str) else texts or ())
        ]
        self.features = list(map(Path, features))
        preds = [path for role, path in self.paths if role == "pred"]
        self._several = len(preds) > 1
        self._selection = Selection(
            [path for _, path in self.paths], optional=self.features, bounded=bounded
        )
        first = values.widest_first if bounded else None
        self._guards = {path: WidthGuard(first) for path in preds} if first else {}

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
        records, refused = decode_many(payloads)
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
        refused = refused or {}
        position, owners, picked = self._selection.pick(records, topics, refused)
        explainer = Explainer(self._selection.paths, records, payloads)
        bad: dict[int, Rejection] = {}
        parts: dict[Role, dict[str, list[Any]]] = {}
        lacking: list[set[int]] = []
        for (role, path), raw in zip(self.paths, picked, strict=False):
            column, failed = self.values.column(role, raw)
            parts.setdefault(role, {})[path.text] = column
            if path in self._guards:
                failed |= self._guards[path].strays(column, position)
            if role == "time":
                _excuse(failed, ZeroTime, column, nan)
            elif role == "pred" and self._several:
                lacking.append(_excuse(failed, Empty, column, None))
                if len(lacking) == sum(own == "pred" for own, _ in self.paths):
                    failed |= dict.fromkeys(set.intersection(*lacking), Empty())
            for i in failed.keys() - bad.keys():
                bad[i] = explainer.field(position[i], role, path, failed[i], raw[i], owners[i])

        rejected = [explainer.message(i, error) for i, error in refused.items()]
        rejected += [bad[i] for i in sorted(bad)]
        samples = Samples(position, sorted(rejected, key=lambda r: r.position))
        if preds := parts.pop("pred", None):
            samples.pred, samples.others = preds.pop(self.name("pred")), preds
        for role, columns in parts.items():
            setattr(samples, role, combine(role, list(columns.values())))
        for path, raw in zip(self.features, picked[len(self.paths) :], strict=True):
            samples.features[path.text] = read_features(raw, self.values.decimal)
        return samples.without(bad)


def _excuse(failed: dict[int, BadValue], kind: type, column: list[Any], filler: Any) -> set[int]:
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
