"""The batches of several files, of which each has its own conventions."""

from collections.abc import Iterable, Iterator, Sequence

from ..options import Options
from ..sources.files.conventions import Conventions
from ..sources.files.folders import each_file
from ..sources.files.inputs import Source
from ..sources.files.rows import Rows, Wanted
from .ledger import Ledger


def file_batches(
    sources: Sequence[Source],
    names: Iterable[str],
    options: Options,
    ledger: Ledger,
    categories: Iterable[str] = (),
) -> Iterator[tuple[Conventions, Rows]]:
    """The batches that have rows, each with the conventions of its file."""
    names, categories = list(dict.fromkeys(names)), set(categories)

    def read(source: Source) -> Iterator[tuple[Conventions, Rows]]:
        wanted = Wanted(
            names, paired=[options.true, *options.pred], cells=1 << 20, categories=categories
        )
        file = Conventions(source.name, options.values(), wanted)
        for rows in source.rows(wanted):
            if len(rows.places):
                yield file, rows
            else:
                ledger.refuse(file.source, rows, [])
            ledger.on_batch()

    return each_file(sources, read, ledger.side_files)
