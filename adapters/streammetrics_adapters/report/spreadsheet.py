"""CSV that is safe to open in a spreadsheet."""

import csv
import math
import re
from collections.abc import Iterable, Sequence
from typing import TextIO

# A spreadsheet set to another separator starts a new cell there, whatever the quotes say.
_FORMULA = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=[\s"]*[=+\-@＝＋－＠])""")  # noqa: RUF001


def write_csv(rows: Iterable[Sequence[object]], file: TextIO) -> None:
    """NaN and None are empty cells. Text that could be a formula gets an apostrophe before it.

    >>> import sys
    >>> write_csv([["=1+1", -1.5, math.nan]], sys.stdout)
    '=1+1,-1.5,
    """
    csv.writer(file, lineterminator="\n").writerows(map(_cell, row) for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, str):
        return _FORMULA.sub("'", value.replace("\r", "\n"))
    return None if isinstance(value, float) and math.isnan(value) else value
