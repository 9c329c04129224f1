"""What one value leaves open, such as `1,234` or `03/04/2024`, the rest of its file may settle."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import pyarrow as pa

from ...decode import BadValue, Values, read_number
from ...decode.arrow import is_text, written
from ...decode.arrow_types import pc
from ...decode.numbers import readings
from ...decode.times import date_orders
from ...errors import InputError, brief
from .rows import Rows, Wanted

_VOTES = 200
_FIRST_ROWS = 1000
_DAY_AND_MONTH = r"^\s*([A-Za-z]+,? )?\d\d?[-/. ]\d\d?[-/. ]\d\d"
_EXCEL_DAYS = range(30_000, 60_000)  # 1982 to 2064


class Conventions:
    """How one file, named `source`, writes its values. `values` reads them that way."""

    def __init__(self, source: str, values: Values, wanted: Wanted | None = None) -> None:
        """`wanted` is told which columns have plain numbers, once that is settled."""
        self.source, self.values, self._wanted = source, values, wanted
        self._checked: set[str] = set()

    def settle(self, rows: Rows, numbers: Sequence[str], times: Iterable[str] = ()) -> None:
        """Learn what this batch shows of the columns `numbers` and `times`."""
        try:
            _settle_decimal(self.values, rows, numbers)
            for name in times if self.values.time_format is None else ():
                raw = rows.columns[name]
                if name not in self._checked:
                    _refuse_day_numbers(raw, name)
                # A column of ISO times or numbers is searched once, and not in every batch.
                ends = (str(written(raw, row)) for row in (0, len(raw) - 1))
                if name not in self._checked or any(re.search(_DAY_AND_MONTH, end) for end in ends):
                    self.values.time_format = _date_order(raw)
                self._checked.add(name)
        except InputError as error:
            raise InputError(f"{self.source}: {error}") from None
        if self._wanted and self.values.decimal == ".":
            self._wanted.numbers.update(numbers)


def _settle_decimal(values: Values, rows: Rows, names: Sequence[str]) -> None:
    """Set the decimal mark from the first batch in which the columns `names` have one."""
    if values.decimal is not None:
        return
    values.decimal = _vote((_texts(rows.columns[name], "[.,]") for name in names), readings)
    if values.decimal is None:
        for name in names:
            texts = _texts(rows.columns[name], "[.,]")
            for text in [text for text in texts if "." in text and readings(text)][:1]:
                if rows.separator == ";":  # as spreadsheets save where the point groups thousands
                    raise InputError(
                        f"{name!r} may have a decimal or a thousands point (got {brief(text)}); "
                        "pass --decimal . or --decimal ,"
                    )
                values.decimal = "."


def _date_order(raw: Any) -> Any:
    dates = _texts(raw, _DAY_AND_MONTH)
    return _vote([dates], lambda text: date_orders(text[:64]))


def _refuse_day_numbers(raw: Any, name: str) -> None:
    if all(_is_excel_day(written(raw, row)) for row in (0, len(raw) - 1)):
        raise InputError(
            f"{name!r} may hold a spreadsheet's day numbers (got {brief(written(raw, 0))}); "
            "pass --time-format excel or --time-format seconds"
        )


def _vote(columns: Iterable[Iterable[str]], fits: Callable[[str], Collection[str]]) -> Any:
    """The commonest convention among the values that only one fits, if there are any."""

    def votes(texts: Iterable[str]) -> Iterator[str]:
        return (next(iter(found)) for found in map(fits, texts) if len(found) == 1)

    tally = Counter(vote for texts in columns for vote in islice(votes(texts), _VOTES))
    return max(tally, key=tally.__getitem__, default=None)


def _texts(raw: Any, pattern: str) -> Iterator[str]:
    """The distinct texts in a column that have `pattern`. The first rows are often enough."""
    first = _distinct_texts(raw[:_FIRST_ROWS], pattern)
    yield from first
    if len(raw) > _FIRST_ROWS:
        yield from _distinct_texts(raw, pattern)[len(first) :]


def _distinct_texts(raw: Any, pattern: str) -> list[str]:
    """In the order in which they first come."""
    if isinstance(raw, list):
        texts = dict.fromkeys(v for v in raw if type(v) is str) if str in map(type, raw) else ()
        return list(filter(re.compile(pattern).search, texts))
    if pa.types.is_dictionary(raw.type):
        raw = raw.dictionary
    if not is_text(raw):
        return []
    return list(pc.unique(raw.filter(pc.match_substring_regex(raw, pattern))).to_pylist())


def _is_excel_day(value: Any) -> bool:
    try:
        return int(read_number(value)) in _EXCEL_DAYS
    except (BadValue, ValueError, OverflowError):
        return False
