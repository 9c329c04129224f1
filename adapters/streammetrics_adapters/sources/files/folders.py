"""A folder stands for the data files under it."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from ...errors import InputError, refuse_repeats
from .inputs import Source
from .rows import EmptyFile, Unrelated

T = TypeVar("T")

# These keep deleted and replaced rows in their files, and say elsewhere which ones count.
_TABLES = {
    "_delta_log/*": "a Delta table",
    ".hoodie/*": "a Hudi table",
    "metadata/*.metadata.json": "an Iceberg table",
}


def sources(
    paths: Sequence[Path], encoding: str = "utf-8", *, besides: Sequence[Source] = ()
) -> list[Source]:
    """A folder's hidden files are left out, as are such as `_SUCCESS`, and those in `besides`."""
    taken = {source.path.resolve() for source in besides}
    found: list[Source] = []
    for path in paths:
        if not path.is_dir():
            found.append(Source(path, encoding))
        elif inside := [p for p in path.rglob("[!._]*") if _is_data(p, path)]:
            inside = [
                file for file in sorted(inside, key=_by_number) if file.resolve() not in taken
            ]
            found += [Source(file, encoding, listed=True) for file in inside]
        else:
            raise InputError(f"the folder {path} has no files")
    refuse_repeats(source.path for source in found)
    if len(found) > 1 or any(source.listed for source in found):
        _refuse_tables([source.path for source in found])
    return found


def each_file(
    sources: Sequence[Source], read: Callable[[Source], Iterator[T]], skipped: list[Source]
) -> Iterator[T]:
    """What `read` gives for each source, less a folder's side files, which go to `skipped`.

    A side file has none of the wanted columns, and is not named like a file that has them.
    """
    errors: dict[Source, Unrelated] = {}
    names = set()
    for source in sources:
        started = False
        try:
            for batch in read(source):
                started = True
                yield batch
            names.add(_without_numbers(source))
        except Unrelated as error:
            may_skip = source.listed or (isinstance(error, EmptyFile) and len(sources) > 1)
            if started or not may_skip:
                raise
            errors[source] = error
    unread = {source: e for source, e in errors.items() if not isinstance(e, EmptyFile)}
    for source in unread or errors:
        if not names or (source in unread and _without_numbers(source) in names):
            raise errors[max(errors, key=lambda each: each.size or 0) if not names else source]
    skipped += unread


def _without_numbers(source: Source) -> str:
    stem, _, suffixes = source.path.name.partition(".")
    return f"{re.sub(r'[0-9a-f-]*[0-9][0-9a-f-]*', '', stem)}.{suffixes}"


def _by_number(path: Path) -> list[str]:
    """`day=9` comes before `day=10`: of two labels for one id, the later counts."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), part) for part in path.parts]


def _is_data(path: Path, folder: Path) -> bool:
    return path.is_file() and not any(part[0] in "._" for part in path.relative_to(folder).parts)


def _refuse_tables(files: Sequence[Path]) -> None:
    parents = {file.absolute().parent for file in files if file.suffix in (".parquet", ".orc")}
    for folder in sorted({above for parent in parents for above in (parent, *parent.parents)}):
        for pattern, kind in _TABLES.items():
            with suppress(OSError):
                if next(folder.glob(pattern), None):
                    raise InputError(
                        f"{folder} is {kind}, whose files also hold rows that were deleted or "
                        "replaced; export its current rows to Parquet, or read it with Spark"
                    )
