"""What each file format is read into, and how a wanted name finds its column."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...errors import InputError, brief, nearest
from ...text import unescape_formula

BLOCK = 1 << 21
"""Bytes of text in a batch."""
MAX_ROW = 1 << 24

_GAP = r"[\s_-]+"


class Unrelated(InputError):
    """Nothing shows that the file was meant to hold the wanted columns."""


class EmptyFile(Unrelated):
    def __init__(self, message: str = "it is empty") -> None:
        super().__init__(message)


class MissingColumn(InputError):
    def __init__(self, column: str, header: Sequence[str]) -> None:
        self.column = column
        if "*" in column:
            super().__init__(f"no column fits {brief(column)}; {nearest('', header)}")
        else:
            super().__init__(f"there is no column {brief(column)}; {nearest(column, header)}")


class NoWantedColumn(MissingColumn, Unrelated):
    """A file lacks this column, and all the other wanted ones too."""


@contextmanager
def reading_labels(true: str) -> Iterator[None]:
    """If a file of labels lacks the column `true`, say how to read one that only lists ids."""
    try:
        yield
    except MissingColumn as error:
        if error.column != true:
            raise
        raise InputError(f"{error} (for a file that only lists ids, pass --label)") from None


@dataclass
class Wanted:
    """The columns to read. The caller may add to the hints as it learns more about a file."""

    names: Sequence[str]
    optional: Sequence[str] = ()
    """Those of `names` that a file may lack."""
    paired: Collection[str] = ()
    """Those of `names` that are the truth and the predictions, whose lists may run in parallel."""
    cells: int = 1 << 18
    """About how many values a batch of a columnar file should have."""
    numbers: set[str] = field(default_factory=set)
    """A hint: these hold numbers with a decimal point, so text may be parsed as it is read."""
    categories: set[str] = field(default_factory=set)
    """A hint: these have few distinct values."""


@dataclass
class Rows:
    """A batch of rows, with their values as written."""

    columns: dict[str, Any]
    """By wanted name: an Arrow array, or a list of JSON values."""
    places: Sequence[int]
    """The line on which each row starts, or its number where there are no lines."""
    broken: dict[int, str] = field(default_factory=dict)
    """By place, what is wrong with the rows that have no values to give."""
    unit: str = "line"
    separator: str = ""

    def select(self, names: Iterable[str]) -> dict[str, Any]:
        return {name: self.columns[name] for name in names}


def count_lines(block: bytes) -> int:
    """`bytes.count` is several times slower, and holds the interpreter's lock."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))


def plain(name: str) -> str:
    """One spelling for `y_true`, `Y True` and ` y-true `."""
    visible = re.sub("[\u200b\ufeff]", "", unicodedata.normalize("NFKC", name))
    return re.sub(_GAP, "_", unescape_formula(visible).strip().casefold())


def match(wanted: Sequence[str], header: Sequence[str]) -> dict[str, int]:
    """Where in `header` the wanted names are. One with a `*` gives a name for each that it fits."""
    found: dict[str, int] = {}
    spellings = [plain(name) for name in header]
    for name in wanted:
        if "*" in name and name not in header:
            for i, part in fitting(name, header, wanted).items():
                if found.setdefault(name.replace("*", part, 1), i) != i:
                    raise InputError(f"two columns are named {brief(header[i])}; rename one")
            continue
        places = [i for i, given in enumerate(header) if given.strip() == name]
        places = places or [i for i, given in enumerate(spellings) if given == plain(name)]
        if len(places) > 1:
            raise InputError(f"{len(places)} columns are named {brief(name)}; rename all but one")
        if places:
            found[name] = places[0]
    return found


def missing(names: Sequence[str], found: Collection[str]) -> list[str]:
    """The names, and the patterns with a `*`, for which nothing was found."""
    unnamed = [name for name in names if name not in found]
    return [name for name in unnamed if "*" not in name or not fitting(name, list(found), names)]


def require(wanted: Wanted, found: Collection[str], header: Sequence[str]) -> None:
    """Refuse a file that lacks a column which is not optional."""
    for name in missing(wanted.names, found):
        if name not in wanted.optional:
            error = MissingColumn if set(found) - set(wanted.optional) else NoWantedColumn
            raise error(name, header)


def fitting(pattern: str, names: Sequence[str], wanted: Sequence[str]) -> dict[int, str]:
    """What the `*` stands for in each of `names` that fits, and is not `wanted` by name."""
    start, _, end = pattern.partition("*")
    start, end = (_GAP.join(map(re.escape, re.split(_GAP, part))) for part in (start, end))
    regex = re.compile(f"{start}(.+){end}", re.IGNORECASE)
    taken = set(map(plain, wanted))
    return {
        i: found[1]
        for i, name in enumerate(names)
        if (found := regex.fullmatch(name.strip())) and plain(name) not in taken
    }


def expand(names: Sequence[str], rows: Rows, wanted: Sequence[str]) -> dict[str, str]:
    """The columns that `names` stand for, each with its name or with what the `*` is in it."""
    found, read = {}, list(rows.columns)
    for name in names:
        if name in rows.columns:
            found[name] = name
        else:
            found |= {read[i]: part for i, part in fitting(name, read, wanted).items()}
    return found
