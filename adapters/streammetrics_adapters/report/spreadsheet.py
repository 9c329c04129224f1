"""CSV that is safe to open in a spreadsheet."""

import csv
import math
from collections.abc import Iterable, Sequence
from typing import TextIO

from ..text import escape_formula


def write_csv(rows: Iterable[Sequence[object]], file: TextIO) -> None:
    """NaN and None are empty cells. Text that could be a formula gets an apostrophe before it.

    >>> import sys
    >>> write_csv([["=1+1", -1.5, math.nan]], sys.stdout)
    '=1+1,-1.5,
    """
    csv.writer(file, lineterminator="\n").writerows(map(_cell, row) for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, str):
        return escape_formula(value)
    return None if isinstance(value, float) and math.isnan(value) else value
