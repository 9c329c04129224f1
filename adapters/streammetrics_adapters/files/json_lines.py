"""JSON Lines: each line is read as a message would be."""

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any

from ..errors import InputError, brief
from ..payloads import BadValue, Path
from ..payloads.messages import decode_many
from ..payloads.paths import ABSENT, find, is_index
from ..payloads.selection import Selection
from .rows import Rows, match

_ONE_A_LINE = "; JSON Lines has one record a line, and jq -c '.[]' makes that of an array"


def read_json_lines(blocks: Iterator[str], names: Sequence[str]) -> Iterator[Rows]:
    start, paths = 1, {}
    for block in blocks:
        lines = block.encode().split(b"\n")[:-1]
        filled = list(map(bytes.strip, lines))
        numbers = list(compress(range(start, start + len(lines)), filled))
        start, lines = start + len(lines), list(filter(None, filled))
        records, refused = decode_many(lines)
        if not set(map(type, records)) <= {dict, list}:
            loose = [i for i, record in enumerate(records) if type(record) not in (dict, list)]
            refused = dict.fromkeys(loose, BadValue("is not a JSON record")) | refused
        if not paths:
            if not any(isinstance(record, dict | list) and record for record in records[:4]):
                raise InputError(f"line {numbers[0]}: it {refused.get(0, 'is empty')}{_ONE_A_LINE}")
            paths = _paths(names, records)
        position, _, columns = Selection(list(paths.values())).pick(records, (), refused)
        yield Rows(
            dict(zip(paths, columns, strict=True)),
            list(map(numbers.__getitem__, position)),
            {
                numbers[i]: f"it {error} (got {brief(lines[i][:200].decode(errors='replace'))})"
                for i, error in refused.items()
            },
        )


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
