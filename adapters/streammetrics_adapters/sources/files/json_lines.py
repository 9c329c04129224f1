"""JSON Lines: each line is read as a message would be."""

from collections.abc import Iterator, Sequence
from itertools import chain, compress
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np

from ...decode import BadValue, Path
from ...decode.messages import decode_many
from ...decode.paths import ABSENT, find, is_index
from ...errors import brief
from .arrays import number_array
from .nested import pick
from .rows import MAX_ROW, Rows, Unrelated, Wanted, match, require


def read_json_lines(first: bytes, blocks: Iterator[bytes], wanted: Wanted) -> Iterator[Rows]:
    start, narrow = 1, None
    paths: dict[str, Path] = {}
    for block in chain([first], blocks):
        count = np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n"))
        numbers: Sequence[int] = range(start, start + count)
        start += len(numbers)
        if narrow and (columns := narrow.columns(block, len(numbers))):
            yield Rows(columns, numbers)
            continue
        lines = list(map(bytes.strip, block.split(b"\n")))
        numbers, lines = list(compress(numbers, lines)), list(filter(None, lines))
        records, refused = _decode(lines)
        if not paths and not any(isinstance(r, dict | list) and r for r in records[:4]):
            raise Unrelated(f"line {numbers[0]}: it {refused.get(0, 'is empty')}")
        paths = paths or find_paths(wanted, records)
        rows = pick(paths, records, numbers, refused)
        for i in refused:
            rows.broken[numbers[i]] += f" (got {brief(lines[i][:200].decode(errors='replace'))})"
        narrow = _NarrowDecoder.like(paths, rows)
        yield rows


def _decode(lines: list[bytes]) -> tuple[list[Any], dict[int, BadValue]]:
    records, refused = decode_many(lines, MAX_ROW)
    if not set(map(type, records)) <= {dict, list}:
        loose = [i for i, record in enumerate(records) if type(record) not in (dict, list)]
        refused = dict.fromkeys(loose, BadValue("is not a JSON record")) | refused
    return records, refused


class _NarrowDecoder:
    """Decodes only the keys at which paths start, and numbers straight into a column."""

    def __init__(self, paths: dict[str, Path], types: dict[str, Any]) -> None:
        self._paths, self._types = paths, types
        self._attributes = {key: f"field{i}" for i, key in enumerate(types)}
        fields: Any = [
            (self._attributes[key], kind, *([ABSENT] if kind is Any else []))
            for key, kind in types.items()
        ]
        rename = {attribute: key for key, attribute in self._attributes.items()}
        record = msgspec.defstruct("Record", fields, rename=rename, kw_only=True, gc=False)
        self._decode = msgspec.json.Decoder(record).decode_lines

    @classmethod
    def like(cls, paths: dict[str, Path], rows: Rows) -> "_NarrowDecoder | None":
        """A decoder for blocks like the one that gave `rows`, if their records are simple."""
        if any(p.reads_arrays or p.in_topic or p.repeats is not None for p in paths.values()):
            return None
        types: dict[str, Any] = {}
        for name, path in paths.items():
            seen, key = set(map(type, rows.columns[name])), path.steps[0]
            alone = len(path.steps) == 1 and key not in types
            types[key] = seen.pop() if alone and seen in ({int}, {float}) else Any
        dotted = {".".join(p.steps[: i + 1]) for p in paths.values() for i in range(len(p.steps))}
        types = dict.fromkeys(dotted, Any) | types
        # A key is matched as it is written, so only those that no writer escapes will do.
        is_plain = all(
            k.isascii() and k.isprintable() and not set(k) & set("\"\\/<>&'") for k in types
        )
        return cls(paths, types) if is_plain else None

    def columns(self, block: bytes, lines: int) -> dict[str, Any] | None:
        """None for a block with anything odd in it."""
        try:
            records = self._decode(block)
            if len(records) != lines:
                return None
            return {name: self._column(path, records) for name, path in self._paths.items()}
        except (ValueError, OverflowError, RecursionError):
            return None

    def _column(self, path: Path, records: list[Any]) -> Any:
        key = path.steps[0]
        values = map(attrgetter(self._attributes[key]), records)
        if self._types[key] is not Any:
            return number_array(np.fromiter(values, self._types[key], len(records)))
        column = list(values)
        if len(path.steps) > 1:
            column = Path(".".join(path.steps[1:])).column(column, ())
        for end in range(2, len(path.steps) + 1) if ABSENT in column else ():  # a key with dots
            outer = map(attrgetter(self._attributes[".".join(path.steps[:end])]), records)
            rest = path.steps[end:]
            column = [
                find(o, rest) if v is ABSENT else v for v, o in zip(column, outer, strict=True)
            ]
        return column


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
