"""The row of sums at the foot of a spreadsheet, which a regression would take for a sample."""

import numpy as np

from ...decode import BadValue
from ...decode.scoring import Field, Refusal

_FEWEST = 3


class Totals:
    """The running sums of one file's numeric columns."""

    def __init__(self) -> None:
        self._sums: dict[str, float] = {}
        self._rows = 0

    def refusals(self, fields: list[Field]) -> list[Refusal]:
        """Refuse the batch's last row if, in every column, it is the sum of the rows above."""
        fields = [each for field in fields for each in _columns(field)]
        rows = len(fields[0].empty)
        self._rows += rows
        summed = self._rows > _FEWEST
        for field in fields:
            with np.errstate(all="ignore"):
                above = self._sums.get(field.name, 0.0) + float(np.nansum(field.values[:-1]))
            last = float(np.nan_to_num(field.values[-1]))
            self._sums[field.name] = above + last
            # The sheet adds up more digits than it shows. Whole numbers may agree by chance.
            telling = abs(last) >= 20 or not last.is_integer()
            summed = summed and telling and abs(last - above) <= 1e-4 * abs(last)
        error = BadValue("is the sum of the rows above")
        return [Refusal(rows - 1, fields[0].name, error)] if summed else []


def _columns(field: Field) -> list[Field]:
    """A prediction of several quantiles has a column for each. A list in a cell is never summed."""
    if isinstance(field.values, dict):
        return [field._replace(name=field.name + key, values=v) for key, v in field.values.items()]
    return [] if field.values.dtype == object else [field]
