"""CSV and its kin. Arrow parses regular blocks, and `csv` any block with something odd in it."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ...decode.arrow_types import pc
from ...errors import InputError, brief
from ...text import counted, unescape_formula
from .arrays import number_array, text_array
from .nested import Routes
from .rows import MAX_ROW, Rows, Unrelated, Wanted, count_lines, plain
from .threads import in_parallel

SEPARATORS = ",;\t|"
MAX_TITLE_LINES = 100

_TOTAL = re.compile(r"(?i)\s*(?:grand |sub)?(?:totals?|sum|summe|gesamt|(average|mean)):?\s*")
_CATEGORY = pa.dictionary(pa.int32(), pa.string())
_MAY_BE_ESCAPED = re.compile(rb"""'[ "]*[=+\-@\xef]""")  # the last begins the full-width signs
_SPACE_AND_QUOTE = int.from_bytes(b' "', "little")


def read_delimited(first: bytes, blocks: Iterator[bytes], wanted: Wanted) -> Iterator[Rows]:
    csv.field_size_limit(2 * MAX_ROW)
    layout, line, rest = _find_header(first, wanted)

    def parsed() -> Iterator[tuple[bytes, Any]]:
        yield rest, layout.regular(rest)  # alone, since the caller draws its hints from it
        yield from in_parallel(lambda block: (block, layout.regular(block)), blocks)

    unfinished = ""
    for block, table in parsed():
        if table is None or unfinished:
            text = unfinished + block.decode()
            rows, unfinished = layout.irregular(text, line)
            line += text.count("\n") - unfinished.count("\n")
        else:
            columns = {name: table[str(i)].chunk(0) for name, i in layout.routes.columns.items()}
            rows = Rows(columns, range(line, line + len(table)), separator=layout.separator)
            line += len(table)
        yield layout.routes.follow(rows)
        if len(unfinished) > MAX_ROW:
            break
    if unfinished:
        raise InputError(f"line {line}: a quote opens and is never closed")


class Layout:
    """How a file's rows are laid out, and which of their cells are wanted."""

    def __init__(self, separator: str, header: list[str], line: str, wanted: Wanted) -> None:
        self.separator, self.header, self.wanted = separator, header, wanted
        self.header_line = line.strip().encode()
        self.routes = Routes(wanted, [name.strip() for name in header])
        self.needed = max(i for i, name in enumerate(header) if name.strip()) + 1
        self._zero_or_one: dict[str, bool] = {}
        """For each column of categories, whether all its values so far have been 0 or 1."""

    def regular(self, block: bytes) -> Any:
        """The table of a block if each line is one row, as wide as the header and not blank."""
        quoted = b'"' in block
        last = block[block.rfind(b"\n", 0, -1) + 1 :].decode()
        if not self._is_sound(last) or self._has_total(last, block):
            return None
        if quoted and b" " in block and self._has_space_before_quote(block):
            return None  # Arrow would keep those quotes as text
        if b"'" in block and _MAY_BE_ESCAPED.search(block):
            return None
        types = {str(i): self._type(name) for name, i in self.routes.columns.items()}
        table = self._parse(block, types, quoted) if pa.float64() in types.values() else None
        if table is None:  # where numbers were parsed, no row can be a repeated header
            types = {i: pa.string() if kind == pa.float64() else kind for i, kind in types.items()}
            table = None if self.header_line in block else self._parse(block, types, quoted)
        if table is None or len(table) != count_lines(block):
            return None
        return None if self._has_blank_row(block, table) else table

    def _type(self, name: str) -> Any:
        columns = self.routes.columns
        if sum(i == columns[name] for i in columns.values()) > 1:
            return pa.string()
        if name in self.wanted.numbers:
            return pa.float64()
        return _CATEGORY if name in self.wanted.categories else pa.string()

    def _has_space_before_quote(self, block: bytes) -> bool:
        """Comparing two bytes at a time rules most blocks out, many times sooner than `in` does."""
        pairs = (np.frombuffer(block, "<u2", (len(block) - i) // 2, i) for i in (0, 1))
        return self.separator == " " or (
            any(_SPACE_AND_QUOTE in each for each in pairs)
            and f'{self.separator} "'.encode() in block
        )

    def _parse(self, block: bytes, types: dict[str, Any], quoted: bool) -> Any:
        """Columns of 0 and 1, as most labels are, are read as bytes, which spares hashing them."""
        flags = [i for i, kind in types.items() if kind == _CATEGORY and self._zero_or_one.get(i)]
        table = self._read(block, types | dict.fromkeys(flags, pa.binary(1)), quoted)
        for i in flags:
            table = _with_flags(table, i)
        if table is None and flags:
            table = self._read(block, types, quoted)
        for i, kind in types.items() if table else ():
            if kind == _CATEGORY and self._zero_or_one.get(i, True):
                column = table[i].chunk(0)
                values = set(column.dictionary[:3].to_pylist())
                self._zero_or_one[i] = values <= {"0", "1"} and not column.null_count
        return table

    def _read(self, block: bytes, types: dict[str, Any], quoted: bool) -> Any:
        with suppress(pa.ArrowInvalid):
            return pyarrow.csv.read_csv(
                pa.py_buffer(block),
                pyarrow.csv.ReadOptions(
                    column_names=list(map(str, range(len(self.header)))),
                    block_size=len(block),
                    use_threads=False,
                ),
                pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=quoted),
                pyarrow.csv.ConvertOptions(
                    column_types=types,
                    include_columns=list(types),
                    null_values=[""],
                    strings_can_be_null=True,
                    check_utf8=False,
                ),
            ).combine_chunks()
        return None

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
        if kept and self._has_total(self.separator.join(kept[-1]), block.encode()):
            broken[places.pop()] = f"it looks like a row of totals (got {brief(kept.pop()[0])})"
        columns = {
            name: text_array([unescape_formula(cells[i]) for cells in kept])
            for name, i in self.routes.columns.items()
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
        header = self.header[-len(cells) :] if not self.header[0] else self.header
        return cells[1:] == header[1:] and plain(cells[0]).strip('"') == plain(header[0])

    def _is_sound(self, text: str) -> bool:
        """Whether all quotes in some rows close, and where a field ends."""
        with suppress(csv.Error):
            reader = csv.reader(
                io.StringIO(text), delimiter=self.separator, skipinitialspace=True, strict=True
            )
            return bool(list(reader))
        return False

    def _has_total(self, text: str, block: bytes) -> bool:
        """Whether a row begins as a spreadsheet's last one may, and as no other row does."""
        first = text.partition(self.separator)[0].strip('"')
        if not (found := _TOTAL.fullmatch(first)):
            return False
        if found[1] and 0 in self.routes.columns.values():  # "average" may be a class or a group
            return False
        return len(re.findall(f'(?m)^ *"?{re.escape(first)}', block.decode())) == 1

    def _has_blank_row(self, block: bytes, table: Any) -> bool:
        numbers_first = sorted(table.columns, key=lambda column: column.type != pa.float64())
        if not all(_may_be_blank(column.chunk(0)) for column in numbers_first):
            return False
        blank = rf'[ \t"{re.escape(self.separator)}]+\n'.encode()
        return bool(re.match(blank, block) or re.search(b"\n" + blank, block))


def _may_be_blank(column: Any) -> bool:
    if column.null_count or column.type == pa.float64():
        return bool(column.null_count)
    texts = column.dictionary if pa.types.is_dictionary(column.type) else column
    return bool(pc.any(pc.ascii_is_space(texts)).as_py())


def _with_flags(table: Any, name: str) -> Any:
    """The table with a column of single bytes as categories; None unless each is "0" or "1"."""
    if not table or (column := table[name].chunk(0)).null_count:
        return None
    codes = np.frombuffer(column.buffers()[1], np.uint8, len(column), column.offset) - ord("0")
    if codes.max() > 1:
        return None
    flags = pa.DictionaryArray.from_arrays(number_array(codes), text_array("01"), safe=False)
    return table.set_column(table.column_names.index(name), name, flags)


def _find_header(block: bytes, wanted: Wanted) -> tuple[Layout, int, bytes]:
    """The layout under which a line has the most wanted names, and the next line's number and text.

    Knowing the names tells a header from a title, and a separator from a decimal comma.
    """
    names = [name for name in wanted.names if name not in wanted.optional]
    lines = [line.decode() for line in islice(io.BytesIO(block), 2 * MAX_TITLE_LINES)]
    found, separator, header, start, end = _best_header(lines, SEPARATORS, names)
    # A title has spaces too, so they separate only where nothing else finds a name.
    if not found and (spaced := _best_header(lines, " ", names))[0] == len(names):
        found, separator, header, start, end = spaced
    if not re.search(r"[^\W\d]", "".join(header)) and not found:
        raise Unrelated("it has no header; add a first line that names the columns")
    if _has_row_names(lines[end : end + MAX_TITLE_LINES], separator, len(header)):
        header = ["", *header]
    layout = Layout(separator, header, "".join(lines[start:end]), wanted)
    return layout, end + 1, block[len("".join(lines[:end]).encode()) :]


def _best_header(
    lines: list[str], separators: str, names: Sequence[str]
) -> tuple[int, str, list[str], int, int]:
    """How many of `names` it has, its separator and cells, and the lines that it spans."""
    spellings = [{plain(name), plain(re.split(r"[.\[]", name)[0])} for name in names]
    best: tuple[tuple[int, int], str, list[str], int, int] = ((-1, 0), ",", [], 0, 0)
    for number, line in enumerate(lines[:MAX_TITLE_LINES]):
        for separator in separators:
            reader = csv.reader(lines[number:], delimiter=separator, skipinitialspace=True)
            cells = next(reader)
            given = set(map(plain, cells)) - {""}
            found = sum(bool(given & either) for either in spellings)
            merit = found, sum(bool(re.search(r"[^\W\d]", cell)) for cell in cells)
            if merit > best[0] and line.strip():
                best = merit, separator, cells, number, number + reader.line_num
        if best[0][0] == len(names):
            break
    return best[0][0], *best[1:]


def _has_row_names(lines: list[str], separator: str, width: int) -> bool:
    """R writes a name before each row, quoted or the row's number, and none in the header."""
    lines = [line for line in lines if line.strip()]
    rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    if {len(row) for row in rows} != {width + 1} or not any(row[-1].strip() for row in rows):
        return False
    names = [row[0] for row in rows]
    if all(line.startswith('"') for line in lines):
        return len(set(names)) == len(names)
    # Among commas, a field too many is more likely an unquoted decimal comma.
    numbered = separator != "," and len(names) > 2 and all(map(str.isdecimal, names))
    return numbered and all(a < b for a, b in pairwise(map(int, names)))
