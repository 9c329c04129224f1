"""Where rows come from: a file, standard input, or bytes in memory."""

import io
import lzma
import os
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from ...decode.paths import ABSENT
from ...errors import InputError
from .arrays import repeated_text
from .formats import PEEK, read_file, read_text
from .rows import Rows, Unrelated, Wanted, plain

MAX_COPY = 1 << 30
"""The most bytes of a pipe that are kept in a temporary file, to be read a second time."""

_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class Source:
    """One file, or standard input if the path is `-`. It is `listed` if a folder stands for it."""

    def __init__(self, path: Path, encoding: str = "utf-8", *, listed: bool = False) -> None:
        self.path, self.encoding, self.listed = path, encoding, listed
        self.name = "standard input" if str(path) == "-" else str(path)
        self.size = path.stat().st_size if str(path) != "-" and path.is_file() else None
        self.done = 0
        """How many of `size` bytes have been read."""
        self._copy: _Copying | None = None
        parts = (part.replace(_NO_PARTITION, "").partition("=") for part in path.parent.parts)
        self._partition = {plain(unquote(key)): unquote(value) for key, is_, value in parts if is_}

    def rows(self, wanted: Wanted) -> Iterator[Rows]:
        """The wanted columns, in batches. A folder named `site=north` is a column too."""
        given = {name: self._partition.get(plain(name)) for name in wanted.names}
        given = {k: v for k, v in given.items() if v is not None or k in wanted.optional}
        with ExitStack() as stack:
            raw = self._open(stack)
            try:
                batches = self._read(raw, replace(wanted, optional=list(given)), stack)
                for rows in stack.enter_context(closing(batches)):  # type: ignore[type-var]
                    for name, value in given.items():
                        if name not in rows.columns or _is_absent(rows.columns[name]):
                            rows.columns[name] = repeated_text(value or "", len(rows.places))
                    self._note_progress(raw)
                    yield rows
            except InputError as error:
                comma = "," if str(error).startswith("line ") else ":"
                error.args = (f"{self.name}{comma} {error}",)
                raise
            except UnicodeError:
                kind = InputError if self.path.suffix in (".csv", ".tsv") else Unrelated
                raise kind(
                    f"{self.name} is not {self.encoding} text; pass its --encoding, "
                    "such as cp1252 or utf-16"
                ) from None
            except _DAMAGE as error:
                raise InputError(f"{self.name} is damaged or cut short: {error}") from None

    def keep_copy(self, stack: ExitStack) -> None:
        """Let a pipe be read again, until `stack` closes."""
        if self.size is None:
            copy = stack.enter_context(tempfile.TemporaryFile(buffering=0))  # noqa: SIM115
            self._copy = _Copying(self._open(stack), copy)

    def _note_progress(self, raw: Any) -> None:
        # Another thread may be reading, and `tell` would then corrupt the buffer's position.
        with suppress(OSError):
            self.done = os.lseek(raw.fileno(), 0, os.SEEK_CUR)

    def _open(self, stack: ExitStack) -> Any:
        if self._copy:
            return io.BufferedReader(self._copy.from_the_start(self.name), PEEK)
        if str(self.path) == "-":
            return sys.stdin.buffer
        return stack.enter_context(self.path.open("rb", PEEK))

    def _read(self, raw: Any, wanted: Wanted, stack: ExitStack) -> Iterator[Rows]:
        return read_file(raw, self.encoding, wanted, stack)


class Body(Source):
    """CSV or JSON in memory, as of an HTTP request. Nothing is unpacked, so nothing expands."""

    def __init__(self, data: bytes, name: str = "the body", encoding: str = "utf-8") -> None:
        super().__init__(Path("-"), encoding)
        self.name, self.size, self._data = name, len(data), data

    def _open(self, stack: ExitStack) -> Any:
        return io.BufferedReader(io.BytesIO(self._data), PEEK)

    def _read(self, raw: Any, wanted: Wanted, stack: ExitStack) -> Iterator[Rows]:
        return read_text(raw, self.encoding, wanted, stack)


class _Copying:
    """A pipe, and a copy of what has been read from it."""

    def __init__(self, pipe: Any, copy: Any) -> None:
        self._pipe, self._copy, self._whole = pipe, copy, True

    def from_the_start(self, name: str) -> Any:
        if not self._whole:
            raise InputError(f"{name} has to be read twice, and is too large; save it to a file")
        self._copy.seek(0)
        return _Reader(self._read_into)

    def _read_into(self, buffer: Any) -> int:
        if self._whole and (count := self._copy.readinto(buffer)):
            return int(count)
        count = self._pipe.readinto(buffer)
        try:
            fits = self._whole and self._copy.tell() + count <= MAX_COPY
            self._whole = fits and self._copy.write(buffer[:count]) == count
        except OSError:  # the disk is full, and most runs never need the copy
            self._whole = False
        return int(count)


class _Reader(io.RawIOBase):
    def __init__(self, read_into: Any) -> None:
        self.readinto = read_into  # type: ignore[method-assign]

    def readable(self) -> bool:
        return True


def _is_absent(column: Any) -> bool:
    return isinstance(column, list) and all(value is ABSENT for value in column)
