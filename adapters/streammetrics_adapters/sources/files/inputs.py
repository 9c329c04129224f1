"""Files and standard input, opened by what they hold, whatever they are named."""

import bz2
import gzip
import io
import lzma
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from ...errors import InputError, refuse_repeats
from .delimited import read_delimited
from .json_lines import read_json_lines
from .parquet import read_parquet
from .rows import BLOCK, MAX_ROW, Rows

# A record or an array at the start, or a record below a few lines of something else.
_JSON = re.compile(r"""\s*(\{|\[\s*[\[{"]|\[[-\d.e, ]+[\]"]|(.*\n){1,3}\{".*\}\s*\n)""")
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)


class Source:
    """One file, or standard input if the path is `-`."""

    def __init__(self, path: Path, encoding: str = "utf-8") -> None:
        self.path, self.encoding = path, encoding
        self.name = "standard input" if str(path) == "-" else str(path)
        self.size = path.stat().st_size if str(path) != "-" and path.is_file() else None
        self.done = 0
        """How many of `size` bytes have been read."""

    def rows(self, names: Sequence[str]) -> Iterator[Rows]:
        """The named columns, in batches."""
        with ExitStack() as stack:
            raw: Any = sys.stdin.buffer
            if str(self.path) != "-":
                raw = stack.enter_context(self.path.open("rb"))
            try:
                batches = self._read(raw, names, stack)
                if not self.size:  # a thread that waits on a pipe would not heed Ctrl-C
                    yield from batches
                    return
                # The next batch is parsed while the caller scores this one.
                reader = stack.enter_context(ThreadPoolExecutor(1))
                coming = reader.submit(next, batches, None)
                while rows := coming.result():
                    self.done = raw.tell()
                    coming = reader.submit(next, batches, None)
                    yield rows
            except InputError as error:
                comma = "," if str(error).startswith("line ") else ":"
                raise InputError(f"{self.name}{comma} {error}") from None
            except UnicodeError:
                raise InputError(
                    f"{self.name} is not {self.encoding} text; pass its --encoding, "
                    "such as cp1252 or utf-16"
                ) from None
            except _DAMAGE as error:
                raise InputError(f"{self.name} is damaged or cut short: {error}") from None

    def _read(self, raw: Any, names: Sequence[str], stack: ExitStack) -> Iterator[Rows]:
        start = raw.peek(8)
        unpack = next((_UNPACK[magic] for magic in _UNPACK if start.startswith(magic)), None)
        stream = stack.enter_context(unpack(raw)) if unpack else raw
        if stream.peek(4).startswith(b"PAR1"):
            return read_parquet(_on_disk(stream, stack) if unpack or not self.size else raw, names)
        text = io.TextIOWrapper(stream, self.encoding)
        stack.callback(text.detach)
        blocks = _blocks(text)
        first = next(blocks, "").removeprefix("\N{BYTE ORDER MARK}")
        if not first.strip():
            raise InputError("it is empty")
        read = read_json_lines if _JSON.match(first) else read_delimited
        return read(chain([first], blocks), names)


def sources(paths: Sequence[Path], encoding: str) -> list[Source]:
    """A folder stands for the files in it, less the hidden ones and such as Spark's `_SUCCESS`."""
    files: list[Path] = []
    for path in paths:
        if not path.is_dir():
            files.append(path)
        elif inside := [p for p in path.rglob("[!._]*") if _is_data(p, path)]:
            files += sorted(inside)
        else:
            raise InputError(f"the folder {path} has no files")
    refuse_repeats(files)
    return [Source(file, encoding) for file in files]


def _is_data(path: Path, folder: Path) -> bool:
    return path.is_file() and not any(part[0] in "._" for part in path.relative_to(folder).parts)


def _blocks(text: io.TextIOWrapper) -> Iterator[str]:
    """Runs of whole lines, each line ending in a line feed."""
    while block := text.read(BLOCK):
        rest = text.readline(MAX_ROW)
        if len(rest) == MAX_ROW:
            raise InputError(f"it has a line of over {MAX_ROW >> 20} MiB")
        block += rest
        yield block if block.endswith("\n") else block + "\n"


def _on_disk(stream: Any, stack: ExitStack) -> Any:
    """A copy in which to seek: Parquet and zip files are read from their ends."""
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(stream, copy)
    return copy


def _unzip(raw: Any) -> Any:
    if not raw.seekable():
        raise InputError("a zip file cannot be piped; pass its name")
    archive = zipfile.ZipFile(raw)
    names = [name for name in archive.namelist() if not re.search("^__MACOSX|/$", name)]
    if {"[Content_Types].xml", "mimetype"} & set(names):
        raise InputError("it is a workbook; save the sheet as CSV")
    if len(names) != 1:
        raise InputError(f"it holds {len(names)} files, not one; unpack it and pass those you want")
    try:
        return archive.open(names[0])
    except RuntimeError as error:  # a password, or a method that Python lacks
        raise InputError(f"it cannot be unpacked: {error}") from None


_UNPACK: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"PK\x03\x04": _unzip,
    b"\x28\xb5\x2f\xfd": lambda raw: io.BufferedReader(pa.CompressedInputStream(raw, "zstd")),
    b"\x04\x22\x4d\x18": lambda raw: io.BufferedReader(pa.CompressedInputStream(raw, "lz4")),
}
