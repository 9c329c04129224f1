"""Files and request bodies, read into the samples that a monitor takes."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...decode import Fields, Rejection, Samples
from ...decode.arrow import python_values
from ...decode.scoring import Field
from .conventions import Conventions
from .folders import each_file
from .inputs import Source
from .rows import Rows, Wanted
from .totals import Totals


@dataclass
class FileBatch:
    """Some rows of one file. The positions of its samples and rejections are line numbers."""

    samples: Samples
    source: Source
    unit: str
    """"line", or "row" where the format has no lines."""

    def describe(self, rejection: Rejection) -> str:
        return f"{self.source.name}, {self.unit} {rejection.position}: {rejection}"


def read_samples(
    sources: Sequence[Source], fields: Fields, skipped: list[Source] | None = None
) -> Iterator[FileBatch]:
    """The samples that `fields` finds in each source, which settles its own conventions.

    A bad row is a rejection, and a file that cannot be read raises `InputError`. The side files of
    folders are added to `skipped`.
    """
    return each_file(sources, lambda s: _read(s, fields), [] if skipped is None else skipped)


def _read(source: Source, fields: Fields) -> Iterator[FileBatch]:
    fields = copy.copy(fields)
    values = fields.values = copy.copy(fields.values)
    conventions, totals = Conventions(source.name, values), Totals()
    required = [path.text for _, path in fields.paths]
    features = [path.text for path in fields.features if path.text not in required]
    numbers = [
        path.text
        for role, path in fields.paths
        if values.is_number(role) or (role == "pred" and values.parts)
    ]
    times = [path.text for role, path in fields.paths if role == "time"]
    paired = [path.text for role, path in fields.paths if role in ("true", "pred")]
    for rows in source.rows(Wanted(list(dict.fromkeys(required + features)), features, paired)):
        if len(rows.places):
            conventions.settle(rows, numbers, times)
        samples = fields.read_columns({k: python_values(v) for k, v in rows.columns.items()})
        if values.is_number("true") and len(samples) and samples.true and samples.pred:
            samples = _without_totals(samples, fields, totals)
        yield FileBatch(_by_line(samples, rows), source, rows.unit)


def _without_totals(samples: Samples, fields: Fields, totals: Totals) -> Samples:
    none = np.zeros(len(samples), bool)
    pred = samples.pred
    if isinstance(pred[0], dict):  # quantiles
        pred = {key: np.array([(row or {}).get(key) for row in pred], float) for key in pred[0]}
    elif not any(isinstance(row, dict) for row in pred):
        pred = np.array(pred, float)
    else:
        return samples
    columns = [
        Field(fields.name("true"), np.array(samples.true, float), none, []),
        Field(fields.name("pred"), pred, none, []),
    ]
    for refusal in totals.refusals(columns):
        samples.rejected.append(Rejection(samples.position[refusal.row], refusal.reason))
        return samples.without([refusal.row])
    return samples


def _by_line(samples: Samples, rows: Rows) -> Samples:
    samples.position = list(map(rows.places.__getitem__, samples.position))
    rejected = [each._replace(position=rows.places[each.position]) for each in samples.rejected]
    for place, problem in rows.broken.items():
        reason, _, rest = problem.partition(" (got ")  # a reason holds none of the data
        value, _, advice = rest.rpartition(")")
        rejected.append(Rejection(place, reason + advice, value))
    samples.rejected = sorted(rejected, key=lambda each: each.position)
    return samples
