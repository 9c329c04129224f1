"""JSON Lines: each line is read as a message would be."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import compress
from typing import Any, TypedDict

import msgspec

from ...decode import BadValue, Path
from ...decode.messages import decode_many
from ...decode.paths import ABSENT, find, is_index
from ...decode.selection import Selection
from ...errors import InputError, brief
from .rows import MAX_ROW, Rows, match

_SIMPLE_KEY = re.compile(r"[\w .@-]+", re.ASCII)  # which no writer of JSON escapes
_ONE_A_LINE = "; JSON Lines has one record a line, and jq -c '.[]' makes that of an array"


def read_json_lines(blocks: Iterator[str], names: Sequence[str]) -> Iterator[Rows]:
    start, narrow = 1, None
    paths: dict[str, Path] = {}
    for block in blocks:
        numbers: Sequence[int] = range(start, start + block.count("\n"))
        start += len(numbers)
        refused: dict[int, BadValue] = {}
        lines: list[bytes] = []
        records: list[Any] = narrow(block) if narrow else []
        if len(records) != len(numbers):
            lines = list(map(bytes.strip, block.encode().split(b"\n")))
            numbers, lines = list(compress(numbers, lines)), list(filter(None, lines))
            records, refused = _decode(lines)
        if not paths:
            if not any(isinstance(record, dict | list) and record for record in records[:4]):
                raise InputError(f"line {numbers[0]}: it {refused.get(0, 'is empty')}{_ONE_A_LINE}")
            paths = _paths(names, records)
            narrow = _narrow_decoder(paths.values())
        position, _, columns = Selection(list(paths.values())).pick(records, (), refused)
        yield Rows(
            dict(zip(paths, columns, strict=True)),
            numbers if type(position) is range else list(map(numbers.__getitem__, position)),
            {
                numbers[i]: f"it {error}" + (f" (got {_shown(lines[i])})" if lines else "")
                for i, error in refused.items()
            },
        )


def _decode(lines: list[bytes]) -> tuple[list[Any], dict[int, BadValue]]:
    records, refused = decode_many(lines, MAX_ROW)
    if not set(map(type, records)) <= {dict, list}:
        loose = [i for i, record in enumerate(records) if type(record) not in (dict, list)]
        refused = dict.fromkeys(loose, BadValue("is not a JSON record")) | refused
    return records, refused


def _narrow_decoder(paths: Collection[Path]) -> Callable[[str], list[Any]] | None:
    """What decodes a block with only the keys on `paths`. Of an odd block it gives no records."""
    keys = {".".join(path.steps[: i + 1]): Any for path in paths for i in range(len(path.steps))}
    if any(path.reads_arrays for path in paths) or not all(map(_SIMPLE_KEY.fullmatch, keys)):
        return None
    decoder = msgspec.json.Decoder(TypedDict("Wanted", keys, total=False))  # type: ignore[operator]

    def decode(block: str) -> list[Any]:
        try:
            return decoder.decode_lines(block)
        except (ValueError, RecursionError):
            return []

    return decode


def _shown(line: bytes) -> str:
    return brief(line[:200].decode(errors="replace"))


def _paths(names: Sequence[str], records: list[Any]) -> dict[str, Path]:
    """The path of each name, as the first records spell it."""
    paths = {name: Path(name) for name in names}
    unknown = [name for name, path in paths.items() if not _occurs(path, records)]
    if unknown:
        header = list(dict.fromkeys(key for record in records for key in _keys(record)))
        known = [name for name in names if name not in unknown and name in header]
        for name in unknown:
            del paths[name]
        paths |= {name: Path(header[i]) for name, i in match([*unknown, *known], header).items()}
    return paths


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
