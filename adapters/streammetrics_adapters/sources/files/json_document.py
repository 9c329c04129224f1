"""JSON that is not one record a line: an array of any length, or indented records."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from ...decode import Path
from ...errors import InputError
from .json_lines import find_paths
from .nested import pick
from .rows import BLOCK, MAX_ROW, EmptyFile, Rows, Wanted

_GAP = re.compile(r"[\s,\ufeff]*")
_decode = json.JSONDecoder().raw_decode


def read_json_document(text: TextIO, wanted: Wanted) -> Iterator[Rows]:
    paths: dict[str, Path] = {}
    marks_the_array = any(name.startswith("[]") for name in wanted.names)
    for records, lines in _records(text):
        records = [[record] for record in records] if marks_the_array else records
        paths = paths or find_paths(wanted, records)
        yield pick(paths, wanted, records, lines, {})
    if not paths:
        raise EmptyFile


def _records(text: TextIO) -> Iterator[tuple[list[Any], list[int]]]:
    """Batches of the outermost objects or the elements of the outermost arrays, and their lines."""
    buffer, line, in_array, ended = "", 1, False, False
    while not ended:
        more = text.read(BLOCK)
        buffer, ended = buffer + more, not more
        records, lines, done, counted = [], [], 0, 0
        while (done := _GAP.match(buffer, done).end()) < len(buffer):  # type: ignore[union-attr]
            if buffer[done] == ("]" if in_array else "["):
                in_array, done = not in_array, done + 1
                continue
            line, counted = line + buffer.count("\n", counted, done), done
            try:
                record, done = _decode(buffer, done)
            except RecursionError:
                raise InputError(f"line {line}: it is nested too deeply") from None
            except ValueError as error:  # unless the record only goes on in the next block
                if ended or len(buffer) - done > MAX_ROW:
                    line += buffer.count("\n", done, getattr(error, "pos", done))
                    limit = "" if ended else f", or a record has over {MAX_ROW >> 20} MiB"
                    raise InputError(f"line {line}: it is not valid JSON{limit}") from None
                break
            records.append(record)
            lines.append(line)
        line, buffer = line + buffer.count("\n", counted, done), buffer[done:]
        if records:
            yield records, lines
    if in_array:
        raise InputError("it is cut short: its array is never closed")
