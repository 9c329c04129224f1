"""What each file format is read into, and how a wanted name finds its column."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ...errors import InputError, brief, nearest

BLOCK = 1 << 21
"""Characters of text in a batch."""
MAX_ROW = 1 << 24

_GAP = r"[\s_-]+"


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


def plain(name: str) -> str:
    """One spelling for `y_true`, `Y True` and ` y-true `."""
    visible = re.sub("[\u200b\ufeff]", "", unicodedata.normalize("NFKC", name))
    return re.sub(_GAP, "_", visible.strip().casefold())


def match(wanted: Sequence[str], header: Sequence[str]) -> dict[str, int]:
    """Where in `header` each wanted name is. One with a `*` gives a name for each that it fits."""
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
        if not places:
            raise InputError(f"there is no column {brief(name)}; {nearest(name, header)}")
        if len(places) > 1:
            raise InputError(f"{len(places)} columns are named {brief(name)}; rename all but one")
        found[name] = places[0]
    return found


def fitting(pattern: str, names: Sequence[str], wanted: Sequence[str]) -> dict[int, str]:
    """What the `*` stands for in each of `names` that fits, and is not `wanted` by name."""
    start, _, end = pattern.partition("*")
    start, end = (_GAP.join(map(re.escape, re.split(_GAP, part))) for part in (start, end))
    regex = re.compile(f"{start}(.+){end}", re.IGNORECASE)
    taken = set(map(plain, wanted))
    parts = {
        i: found[1]
        for i, name in enumerate(names)
        if (found := regex.fullmatch(name.strip())) and plain(name) not in taken
    }
    if not parts:
        raise InputError(f"no column fits {brief(pattern)}; {nearest('', names)}")
    return parts


def expand(names: Sequence[str], rows: Rows, wanted: Sequence[str]) -> dict[str, str]:
    """The columns that `names` stand for, each with its name or with what the `*` is in it."""
    found, read = {}, list(rows.columns)
    for name in names:
        if name in rows.columns:
            found[name] = name
        else:
            found |= {read[i]: part for i, part in fitting(name, read, wanted).items()}
    return found
