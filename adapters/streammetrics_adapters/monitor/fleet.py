"""The totals of several monitors, as one metric with a group for each."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

import streammetrics as sm

from ..errors import InputError, refuse_repeats
from ..records.database import STATE
from . import archive, control


def fleet(paths: Sequence[Path]) -> sm.GroupBy:
    """Each path is a monitor's folder, or a `--state` that holds some."""
    folders = [folder for path in paths for folder in _monitors_in(path)]
    refuse_repeats(folders)
    distinct = len({folder.resolve().name for folder in folders}) == len(folders)
    totals: dict[str, sm.Suite] = {}
    whole = None
    for folder in folders:
        with control.reading(folder.resolve()) as stored:
            total = sm.from_bytes(archive.load(stored.db, "total", bytes))
        try:
            whole = total.copy() if whole is None else whole.merge(total)
        except sm.MergeError as error:
            raise InputError(f"{folder}: {error}") from None
        totals[folder.resolve().name if distinct else str(folder)] = total
    assert whole is not None
    grouped: Any = sm.GroupBy(whole.empty(), max_groups=len(totals))
    rows = [(name, total._state.dump()) for name, total in totals.items()]
    grouped._state.load(msgspec.msgpack.decode(msgspec.msgpack.encode(rows)))
    return grouped._over(grouped._state, whole._reader.holds_text())  # type: ignore[no-any-return]


def _monitors_in(path: Path) -> list[Path]:
    found = (
        [path] if (path / STATE).is_file() else sorted(p.parent for p in path.glob(f"*/{STATE}"))
    )
    if not found:
        raise InputError(f"{path} is not a monitor's folder, and holds none")
    return found
