"""A monitor's metrics: over all time, over the window, for each group, and in history."""

import sqlite3
from typing import Any

import msgspec

import streammetrics as sm

from ..decode import Samples
from ..join.halves import without
from .history import History
from .settings import Settings


class Scores:
    """The window goes by when a pair became complete, and history by the prediction's own time."""

    def __init__(self, settings: Settings, db: sqlite3.Connection) -> None:
        self._settings = settings
        self.total = settings.suite()
        self.history = History(db, settings.suite())
        self.changed: dict[str, float] = {}
        """Each group, and when it last got a sample."""
        self.restart_windows()

    def restart_windows(self) -> None:
        settings = self._settings
        self.window: Any = settings.windowed(settings.suite())
        self.groups: Any = settings.grouped(self.window.empty()) if settings.by else None
        self.changed = {}

    def add(self, now: float, pairs: Samples) -> tuple[Samples, list[sm.InvalidSample]]:
        """Returns the pairs that were taken, and why each other was not."""
        refused = self.total.update_valid(pairs.true, pairs.pred, pairs.weight)
        pairs = without(pairs, [error.index for error in refused])
        if not pairs:
            return pairs, refused
        self.window.update_valid(pairs.true, pairs.pred, pairs.weight, t=now)
        names = None
        if self.groups is not None:
            self.groups.update_valid(pairs.true, pairs.pred, pairs.weight, t=now, key=pairs.key)
            names, distinct = pairs.key, set(pairs.key)
            if len(self.groups) > self._settings.max_groups:
                names = [name if name in self.groups else sm.OTHER for name in names]
                distinct = set(names)
            self.changed.update(dict.fromkeys(distinct, now))
        self.history.add(now, pairs, names, len(self.changed))
        return pairs, refused

    def advance(self, now: float) -> None:
        """Let the samples that are too old leave the windows."""
        self.window.advance(now)
        if self.groups is not None:
            self.groups.advance(now)

    def recent(self, now: float, group: str | None = None) -> sm.Suite:
        """A copy of the window, or of one group's."""
        window = self.window if group is None else self.groups[group]
        window.advance(now)
        suite: sm.Suite = window.snapshot()
        return suite

    def dump(self) -> bytes:
        groups = None if self.groups is None else self.groups.to_bytes()
        return msgspec.msgpack.encode((self.total.to_bytes(), self.window.to_bytes(), groups))

    def load(self, data: bytes) -> bool:
        """False if the stored windows are of another length, so that the new ones start empty."""
        total, window, groups = (
            part and sm.from_bytes(part) for part in msgspec.msgpack.decode(data)
        )
        self.total = total
        if window.settings != self.window.settings:
            return False
        self.window, self.groups = window, groups
        self.changed = dict.fromkeys(groups or (), 0.0)
        return True
