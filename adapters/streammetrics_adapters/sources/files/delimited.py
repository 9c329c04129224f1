"""CSV and its kin. Arrow parses regular blocks, and `csv` any block with something odd in it."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from ...errors import InputError, brief
from ...text import counted
from .rows import MAX_ROW, Rows, match, plain

SEPARATORS = ",;\t|"
MAX_TITLE_LINES = 100

_TOTAL = re.compile(r"(?i)\s*(?:grand |sub)?(?:totals?|sum|summe|gesamt|(average|mean)):?\s*")


def read_delimited(blocks: Iterator[str], names: Sequence[str]) -> Iterator[Rows]:
    csv.field_size_limit(2 * MAX_ROW)
    first = next(blocks)
    table, line, rest = _find_header(first, names)
    unfinished = ""
    for block in chain([rest], blocks):
        block = unfinished + block
        rows, unfinished = table.regular(block, line), ""
        if rows is None:
            rows, unfinished = table.irregular(block, line)
            line += block.count("\n") - unfinished.count("\n")
        else:
            line += len(rows.places)
        yield rows
        if len(unfinished) > MAX_ROW:
            break
    if unfinished:
        raise InputError(f"line {line}: a quote opens and is never closed")


class Layout:
    """How a file's rows are laid out, and which of their cells are wanted."""

    def __init__(self, separator: str, header: list[str], line: str, names: Sequence[str]) -> None:
        self.separator, self.header, self.header_line = separator, header, line.strip()
        self.wanted = match(names, [name.strip() for name in header])
        self.needed = max(i for i, name in enumerate(header) if name.strip()) + 1

    def regular(self, block: str, line: int) -> Rows | None:
        """The rows of a block if each line is one, as wide as the header and not blank."""
        quoted = '"' in block
        last = block[block.rfind("\n", 0, -1) + 1 :]
        if not self._is_sound(last) or self._has_total(last, block) or self.header_line in block:
            return None
        data = np.frombuffer(block.encode(), np.uint8)
        if quoted and _holds(data, f'{self.separator} "'):  # Arrow would keep those quotes as text
            return None
        used = {name: str(i) for name, i in self.wanted.items()}
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(data),
                pyarrow.csv.ReadOptions(
                    column_names=list(map(str, range(len(self.header)))),
                    block_size=len(data),
                    use_threads=False,
                ),
                pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=quoted),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(used.values(), pa.string()),
                    include_columns=sorted(set(used.values())),
                    null_values=[""],
                    strings_can_be_null=True,
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid:
            return None
        if len(table) != np.count_nonzero(data == ord("\n")) or self._has_blank_row(block, table):
            return None
        table = table.combine_chunks()
        columns = {name: table[column].chunk(0) for name, column in used.items()}
        return Rows(columns, range(line, line + len(table)), separator=self.separator)

    def irregular(self, block: str, line: int) -> tuple[Rows, str]:
        """The rows of any block, and the text of a last one that goes on in the next."""
        lines = io.StringIO(block).readlines()
        # The extra line is a blank row, unless an open quote swallows it.
        reader = csv.reader([*lines, "\n"], delimiter=self.separator, skipinitialspace=True)
        kept, places, broken, start = [], [], {}, 0
        for cells in reader:
            if reader.line_num > len(lines):
                break
            first, start = start, reader.line_num
            if not "".join(cells).strip() or self._is_header(cells):
                continue
            if start - first > 1 and not self._is_sound("".join(lines[first:start])):
                raise InputError(f"line {line + first}: a stray quote runs on into the next rows")
            if problem := self._problem(cells, lines[first]):
                broken[line + first] = problem
            else:
                kept.append(cells)
                places.append(line + first)
        if kept and self._has_total(self.separator.join(kept[-1]), block):
            broken[places.pop()] = f"it looks like a row of totals (got {brief(kept.pop()[0])})"
        columns = {
            name: pa.array([cells[i] or None for cells in kept], pa.string())
            for name, i in self.wanted.items()
        }
        return Rows(columns, places, broken, separator=self.separator), "".join(lines[start:])

    def _problem(self, cells: list[str], text: str) -> str | None:
        if len(cells) >= self.needed and not "".join(cells[len(self.header) :]).strip():
            return None
        hint = f"; quote values that hold {self.separator!r}" if len(cells) > self.needed else ""
        return (
            f"it has {counted(len(cells), 'field')} and the header has {self.needed} "
            f"(got {brief(text.strip())}){hint}"
        )

    def _is_header(self, cells: list[str]) -> bool:
        """Files that were joined end to end repeat their header, with its byte-order mark."""
        return cells[1:] == self.header[1:] and plain(cells[0]).strip('"') == plain(self.header[0])

    def _is_sound(self, text: str) -> bool:
        """Whether all quotes in some rows close, and where a field ends."""
        with suppress(csv.Error):
            reader = csv.reader(
                io.StringIO(text), delimiter=self.separator, skipinitialspace=True, strict=True
            )
            return bool(list(reader))
        return False

    def _has_total(self, text: str, block: str) -> bool:
        """Whether a row begins as a spreadsheet's last one may, and as no other row does."""
        first = text.partition(self.separator)[0].strip('"')
        if not (found := _TOTAL.fullmatch(first)):
            return False
        if found[1] and 0 in self.wanted.values():  # "average" may well be a class or a group
            return False
        return len(re.findall(f'(?m)^ *"?{re.escape(first)}', block)) == 1

    def _has_blank_row(self, block: str, table: pa.Table) -> bool:
        first = table.column(0)
        maybe = first.null_count or pc.any(pc.ascii_is_space(first)).as_py()
        return bool(maybe and re.search(rf'(?m)^[ \t"{re.escape(self.separator)}]+$', block))


def _holds(data: NDArray[np.uint8], text: str) -> bool:
    """`in`, for ASCII text of common characters, on which that is slow."""
    size = len(data) - len(text) + 1
    found = np.ones(max(size, 0), bool)
    for i, byte in enumerate(text.encode()):
        found &= data[i : i + len(found)] == byte
    return bool(found.any())


def _find_header(block: str, names: Sequence[str]) -> tuple[Layout, int, str]:
    """The layout under which a line has the most wanted names, and the next line's number and text.

    Knowing the names tells a header from a title, and a separator from a decimal comma.
    """
    wanted = set(map(plain, names))
    best: tuple[tuple[int, int], str, list[str], int, int] = ((-1, 0), ",", [], 0, 0)
    lines = list(islice(io.StringIO(block), MAX_TITLE_LINES))
    for number, line in enumerate(lines):
        for separator in SEPARATORS:
            reader = csv.reader(lines[number:], delimiter=separator, skipinitialspace=True)
            cells = next(reader)
            found = len(wanted.intersection(map(plain, cells)))
            merit = found, sum(bool(re.search(r"[^\W\d]", cell)) for cell in cells)
            if merit > best[0] and line.strip():
                best = merit, separator, cells, number, number + reader.line_num
        if best[0][0] == len(wanted):
            break
    _, separator, header, start, end = best
    if not re.search(r"[^\W\d]", "".join(header)) and not best[0][0]:
        raise InputError("it has no header; add a first line that names the columns")
    layout = Layout(separator, header, "".join(lines[start:end]), names)
    return layout, end + 1, block[sum(map(len, lines[:end])) :]
