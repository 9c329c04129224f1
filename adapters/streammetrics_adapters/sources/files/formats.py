"""Telling a file's format and compression by its first bytes, whatever it is named."""

import codecs
import importlib
import io
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

import pyarrow as pa

from ...errors import InputError
from . import columnar
from .rows import BLOCK, MAX_ROW, EmptyFile, Rows, Unrelated, Wanted

PEEK = 1 << 16
"""The buffer that a stream needs, for its start to show its format."""

# A record or an array at the start, or a record below a few lines of something else.
_JSON = re.compile(rb"""\s*(\{|\[\s*[\[{"]|\[[-\d.e, ]+[\]"]|(.*\n){1,3}\{".*\}\s*\n)""")
# A first line that leaves its record open, or an array of records that goes on and on.
_DOCUMENT = re.compile(
    r"""\s*(?:(?://|```).*\n\s*)*"""  # which JSON lacks, as the error will say
    r"""(?:\[\s*\]\s*\Z|(?:\[|\{|\[? *\{.*[,\[{])[ \t]*\n(?!\{".*\}\s*\n)|\[ *\{.{4096})"""
)
_COLUMNAR = {
    rb"PAR1": columnar.read_parquet,
    rb"ARROW1\0": columnar.read_feather,
    rb"\xff\xff\xff\xff": columnar.read_arrow_stream,
    rb"ORC.{0,16}?[\0-\x08\x0e-\x1f]": columnar.read_orc,
}
_UNREAD = {
    b"Obj\x01": "an Avro file",
    b"FEA1": "a Feather file of version 1",
    b"\xd0\xcf\x11\xe0": "a workbook",
    b"SQLite format 3": "a SQLite database",
    b"\x93NUMPY": "a NumPy array",
    b"\x89HDF": "an HDF5 file",
    b"\x80\x04": "a pickle",
    b"\x80\x05": "a pickle",
}


def read_file(raw: Any, encoding: str, wanted: Wanted, stack: ExitStack) -> Iterator[Rows]:
    """The rows of a buffered binary stream. `stack` closes what is opened to read it."""
    start = raw.peek(8)
    unpack = next((_UNPACK[magic] for magic in _UNPACK if start.startswith(magic)), None)
    stream = stack.enter_context(io.BufferedReader(unpack(raw), PEEK)) if unpack else raw
    start = stream.peek(32)
    for magic, read in _COLUMNAR.items():
        if re.match(magic, start, re.DOTALL):
            return read(raw if raw.seekable() and not unpack else _on_disk(stream, stack), wanted)
    for magic, kind in _UNREAD.items():
        if start.startswith(magic):
            raise Unrelated(f"it is {kind}; save the table as CSV or Parquet")
    return read_text(stream, encoding, wanted, stack)


def read_text(stream: Any, encoding: str, wanted: Wanted, stack: ExitStack) -> Iterator[Rows]:
    """The rows of CSV or JSON."""
    start = stream.peek(PEEK)[:PEEK]
    text = io.TextIOWrapper(stream, encoding)
    stack.callback(text.detach)
    opening = re.sub("\r\n?", "\n", start.decode(encoding, "replace").lstrip("\ufeff"))
    if _DOCUMENT.match(opening):
        from .json_document import read_json_document

        return read_json_document(text, wanted)
    # UTF-8 is what the parsers take, so it is only checked.
    as_it_is = codecs.lookup(encoding).name == "utf-8" and b"\n" in start
    blocks = _blocks(stream if as_it_is else text)
    first = next(blocks, b"").removeprefix(codecs.BOM_UTF8)
    if not first or first.isspace():
        raise EmptyFile
    if _JSON.match(first):
        from .json_lines import read_json_lines

        return read_json_lines(first, blocks, wanted)
    from .delimited import read_delimited

    return read_delimited(first, blocks, wanted)


def _blocks(stream: Any) -> Iterator[bytes]:
    """Runs of whole lines in UTF-8, each line ending in a line feed."""
    while block := stream.read(BLOCK):
        rest = stream.readline(MAX_ROW)
        if len(rest) == MAX_ROW:
            raise InputError(f"it has a line of over {MAX_ROW >> 20} MiB")
        block += rest
        if isinstance(block, str):
            block = block.encode()
        elif not block.isascii():
            block.decode()
        if b"\r" in block:
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        yield block if block.endswith(b"\n") else block + b"\n"


def _on_disk(stream: Any, stack: ExitStack) -> Any:
    """A copy in which to seek: columnar files are read from their ends."""
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(stream, copy)
    copy.seek(0)
    return copy


def _unzip(raw: Any) -> Any:
    import zipfile

    if not raw.seekable():
        raise InputError("a zip file cannot be piped; pass its name")
    archive = zipfile.ZipFile(raw)
    names = [name for name in archive.namelist() if not re.search("^__MACOSX|/$", name)]
    if {"[Content_Types].xml", "mimetype"} & set(names):
        raise Unrelated("it is a workbook; save the sheet as CSV")
    if len(names) != 1:
        raise InputError(f"it holds {len(names)} files, not one; unpack it and pass those you want")
    try:
        return archive.open(names[0])
    except RuntimeError as error:  # a password, or a method that Python lacks
        raise InputError(f"it cannot be unpacked: {error}") from None


def _opened_by(module: str) -> Callable[[Any], Any]:
    return lambda raw: importlib.import_module(module).open(raw)


_UNPACK: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": _opened_by("gzip"),
    b"BZh": _opened_by("bz2"),
    b"\xfd7zXZ": _opened_by("lzma"),
    b"PK\x03\x04": _unzip,
    b"\x28\xb5\x2f\xfd": lambda raw: pa.CompressedInputStream(raw, "zstd"),
    b"\x04\x22\x4d\x18": lambda raw: pa.CompressedInputStream(raw, "lz4"),
}
