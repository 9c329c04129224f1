"""JSON Lines: each line is read as a message would be."""

import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, compress
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from ...decode import BadValue, Path
from ...decode.messages import decode_many, narrow_decoder
from ...decode.paths import ABSENT, find, is_index, top_keys
from ...errors import brief
from .arrays import number_array
from .nested import pick
from .rows import MAX_ROW, Rows, Unrelated, Wanted, count_lines, match, require
from .threads import in_parallel, thread_count

_ARROW_TYPES = {int: pa.int64(), float: pa.float64()}


def read_json_lines(first: bytes, blocks: Iterator[bytes], wanted: Wanted) -> Iterator[Rows]:
    start, threads = 1, thread_count()
    narrow: _BlockDecoder | None = None
    paths: dict[str, Path] = {}

    def prepared(numbered: tuple[int, bytes]) -> tuple[bytes, int, Any]:
        # msgspec is twice as fast as Arrow, but runs on one core only, so they share the blocks.
        i, block = numbered
        return block, count_lines(block), narrow.table(block) if narrow and i % threads else None

    for block, count, table in chain(
        [prepared((0, first))], in_parallel(prepared, enumerate(blocks))
    ):
        numbers: Sequence[int] = range(start, start + count)
        start += count
        if table is not None and len(table) == count:
            yield Rows({name: table[name].chunk(0) for name in paths}, numbers)
            continue
        if narrow and (rows := narrow.rows(block, numbers)):
            yield rows
            continue
        lines = list(map(bytes.strip, block.split(b"\n")))
        numbers, lines = list(compress(numbers, lines)), list(filter(None, lines))
        records, refused = _decode(lines)
        if not paths and not any(isinstance(r, dict | list) and r for r in records[:4]):
            raise Unrelated(f"line {numbers[0]}: it {refused.get(0, 'is empty')}")
        paths = paths or find_paths(wanted, records)
        rows = pick(paths, wanted, records, numbers, refused)
        for i in refused:
            rows.broken[numbers[i]] += f" (got {brief(lines[i][:200].decode(errors='replace'))})"
        narrow = _BlockDecoder(paths, wanted, rows)
        yield rows


def _decode(lines: list[bytes]) -> tuple[list[Any], dict[int, BadValue]]:
    records, refused = decode_many(lines, MAX_ROW)
    if not set(map(type, records)) <= {dict, list}:
        loose = [i for i, record in enumerate(records) if type(record) not in (dict, list)]
        refused = dict.fromkeys(loose, BadValue("is not a JSON record")) | refused
    return records, refused


class _BlockDecoder:
    """Decodes a block at once, and only the wanted keys. It is made for blocks like `rows`."""

    def __init__(self, paths: dict[str, Path], wanted: Wanted, rows: Rows) -> None:
        self._wanted = wanted
        self._paths, keys = paths, top_keys(list(paths.values()))
        self._decoder: Any = narrow_decoder(keys)
        self._types: list[Any] = []
        if self._decoder and keys == set(paths) and all(len(p.steps) == 1 for p in paths.values()):
            # A flat record is quicker as a struct, whose numbers need no checking afterwards.
            seen = [set(map(type, rows.columns[name])) for name in paths]
            self._types = [kinds.pop() if kinds in ({int}, {float}) else Any for kinds in seen]
            fields: Any = [
                (f"f{i}", kind, *([ABSENT] if kind is Any else []))
                for i, kind in enumerate(self._types)
            ]
            rename = {f"f{i}": name for i, name in enumerate(paths)}
            record = msgspec.defstruct("Record", fields, rename=rename, kw_only=True, gc=False)
            self._decoder = msgspec.json.Decoder(record)

    def table(self, block: bytes) -> Any:
        """An Arrow table, if the wanted fields are all numbers and the block has nothing odd."""
        if not self._types or Any in self._types or not block.startswith(b"{"):
            return None
        import pyarrow.json

        schema = pa.schema(zip(self._paths, map(_ARROW_TYPES.get, self._types), strict=True))
        with suppress(pa.ArrowException):
            table = pyarrow.json.read_json(
                pa.py_buffer(block),
                pyarrow.json.ReadOptions(use_threads=False, block_size=len(block)),
                pyarrow.json.ParseOptions(schema, unexpected_field_behavior="ignore"),
            ).combine_chunks()
            return None if any(column.null_count for column in table.columns) else table
        return None

    def rows(self, block: bytes, lines: Sequence[int]) -> Rows | None:
        """None for a block with anything odd in it."""
        try:
            records = self._decoder.decode_lines(block) if self._decoder else []
            if len(records) != len(lines):
                return None
            if not self._types:
                return pick(self._paths, self._wanted, records, lines, {})
            return Rows(
                {name: self._column(i, records) for i, name in enumerate(self._paths)}, lines
            )
        except (ValueError, struct.error, RecursionError):
            return None

    def _column(self, i: int, records: list[Any]) -> Any:
        values = _getter(i)(records)
        if self._types[i] is Any:
            return values
        code = "d" if self._types[i] is float else "q"  # `struct` converts faster than NumPy
        return number_array(np.frombuffer(struct.pack(f"{len(values)}{code}", *values), code))


def _getter(i: int) -> Callable[[list[Any]], list[Any]]:
    """What takes one field from each record. The usual two are spelled out, which is faster."""
    if i == 0:
        return lambda records: [record.f0 for record in records]
    if i == 1:
        return lambda records: [record.f1 for record in records]
    return lambda records: list(map(attrgetter(f"f{i}"), records))


def find_paths(wanted: Wanted, records: list[Any]) -> dict[str, Path]:
    """The path of each name, as the first records spell it."""
    _refuse_a_table_in_one_record(wanted, records)
    paths = {name: path for name in wanted.names if _occurs(path := Path(name), records)}
    if unknown := [name for name in wanted.names if name not in paths]:
        header = list(dict.fromkeys(key for record in records for key in _keys(record)))
        known = [name for name in paths if name in header]
        paths |= {name: Path(header[i]) for name, i in match([*unknown, *known], header).items()}
        require(wanted, paths, header)
    # What is optional may yet turn up in a later record.
    return paths | {name: Path(name) for name in wanted.optional if name not in paths}


def _refuse_a_table_in_one_record(wanted: Wanted, records: list[Any]) -> None:
    if len(records) != 1 or type(table := records[0]) is not dict:
        return
    if any(len(Path(name).steps) != 1 or "[]" in name for name in wanted.names):
        return
    by_index = len(table) > 1 and all(type(value) is dict for value in table.values())
    if by_index or ("data" in table and table.keys() & {"columns", "schema"}):
        raise Unrelated(
            "it holds a whole table as one JSON object; in pandas, save it with "
            "to_json(orient='records', lines=True)"
        )


def _occurs(path: Path, records: list[Any]) -> bool:
    steps = path.steps if path.repeats is None else path.repeats
    if not steps or is_index(steps[0]):
        return True
    if path.repeats is not None:
        steps = [*steps, "0", *path.steps[len(steps) :]]
    items = (item for r in records for item in (r if type(r) is list else [r]))
    return any(find(item, steps) is not ABSENT for item in items)


def _keys(value: Any, prefix: str = "") -> Iterator[str]:
    if type(value) is list and value:
        yield from _keys(value[0], f"{prefix.removesuffix('.')}[]." if prefix else "")
    elif type(value) is dict:
        for key, inner in value.items():
            yield prefix + key
            yield from _keys(inner, f"{prefix}{key}.")
