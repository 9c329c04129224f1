"""The HTTP source: the records in a request's body, as JSON, JSON Lines or CSV."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from email.message import Message
from typing import Any

from ..decode import BadValue, Path, decode
from ..decode.messages import decode_many
from ..errors import InputError, as_flags, brief
from .source import Inlet, Kind, MessageBatch

MAX_BODY_BYTES = 10 << 20
MAX_RECORDS = 100_000

_JSON = re.compile(rb"(?:\xef\xbb\xbf)?\s*[\[{]")
_LINES = re.compile(r"ndjson|jsonl|json-?lines")


class BodyTooLarge(InputError):
    def __init__(self) -> None:
        super().__init__(
            f"a body may have {MAX_BODY_BYTES >> 20} MiB and {MAX_RECORDS:,} records; "
            "send them in several requests"
        )


@dataclass(frozen=True)
class Upload:
    """One request."""

    body: bytes
    content_type: str
    kind: Kind
    topic: str
    required: Sequence[str]
    """The fields that a table must have as columns."""
    optional: Sequence[str] = ()


def receive(upload: Upload, inlet: Inlet) -> dict[str, Any]:
    """Store the records, and give the answer. Raises `InputError` or `Stalled`, storing nothing."""
    records, lines = _read(upload)
    _check_count(sum(map(_size, records)) if list in map(type, records) else len(records))
    topics, kinds = [upload.topic] * len(records), {upload.topic: upload.kind}
    accepted, rejected = inlet.submit(MessageBatch(topics, records, kinds, decoded=True))
    return {
        "accepted": accepted,
        "rejected": [
            {
                "index": each.position,
                "line": lines[each.position] if lines else None,
                "field": each.field or None,
                "code": each.code,
                "reason": as_flags(str(each)),
            }
            for each in rejected[:MAX_RECORDS]
        ],
    }


def _read(upload: Upload) -> tuple[list[Any], Sequence[int]]:
    """The records, with a `BadValue` for each unreadable one, and their line numbers if any."""
    header = Message()
    header["content-type"] = upload.content_type
    body, subtype = upload.body, header.get_content_subtype()
    if not body.strip():
        raise InputError("the body is empty; send records as JSON, JSON Lines or CSV")
    if _LINES.search(subtype):
        return _json_lines(body)
    if subtype == "csv" or not (subtype == "json" or _JSON.match(body)):
        return _table(upload, header.get_content_charset("utf-8"))
    try:
        value = decode(body, MAX_BODY_BYTES)
    except BadValue as error:
        first, _, rest = body.lstrip().partition(b"\n")
        if not rest or decode_many([first])[1]:
            raise InputError(f"the body {error}") from None
        return _json_lines(body)
    if not isinstance(value, dict | list):
        raise InputError("the body is no JSON object or array; send CSV as text/csv")
    # An array of plain values is one record, whose fields go by position.
    many = isinstance(value, list) and (not value or {dict, list} & set(map(type, value)))
    return list(value) if many else [value], ()


def _json_lines(body: bytes) -> tuple[list[Any], Sequence[int]]:
    _check_count(body.count(b"\n") // 2)
    lines = body.split(b"\n")
    numbers = [number for number, line in enumerate(lines, 1) if line and not line.isspace()]
    _check_count(len(numbers))
    records, refused = decode_many([lines[number - 1] for number in numbers])
    for i, error in refused.items():
        records[i] = error
    return records, numbers


def _table(upload: Upload, encoding: str) -> tuple[list[Any], Sequence[int]]:
    from ..decode.arrow import python_values
    from .files.inputs import Body
    from .files.rows import Wanted

    try:
        "".encode(encoding)
    except LookupError:
        raise InputError(f"the charset {brief(encoding)} is unknown") from None
    required = _columns(upload.required)
    optional = [name for name in _columns(upload.optional) if name not in required]
    names = [*required, *optional]
    by_line: dict[int, Any] = {}
    for rows in Body(upload.body, encoding=encoding).rows(Wanted(names, optional)):
        _check_count(len(by_line) + len(rows.places) + len(rows.broken))
        keys = [".".join(Path(name).steps) for name in rows.columns]
        cells = zip(*map(python_values, rows.columns.values()), strict=True)
        by_line.update(zip(rows.places, [dict(zip(keys, row)) for row in cells], strict=True))  # noqa: B905
        for line, problem in rows.broken.items():
            by_line[line] = BadValue(re.sub(r"^it | \(got .*\)", "", problem))
    lines = sorted(by_line)
    return list(map(by_line.__getitem__, lines)), lines


def _columns(fields: Sequence[str]) -> list[str]:
    """The columns to read. A row stays one record, so a field with `[]` needs its whole cell."""
    paths = [Path(part) for field in fields for part in field.split(",")]
    names = [(p.repeats or [p.text])[0] for p in paths if not p.in_topic]
    return list(dict.fromkeys(names))


def _size(record: Any) -> int:
    """An array of objects is a record for each."""
    return len(record) if type(record) is list and dict in map(type, record) else 1


def _check_count(records: int) -> None:
    if records > MAX_RECORDS:
        raise BodyTooLarge
