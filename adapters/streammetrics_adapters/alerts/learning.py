"""Keeping what the engine learns of each figure's noise, so that a restart does not lose it."""

from collections.abc import Collection

from streammetrics.monitoring.noise import Noise

from ..signals.baseline import Group
from ..signals.storage import NamedValues, Versioned

_SAVE_EVERY = 300.0


class _StoredNoise(Versioned):
    window: str
    groups: dict[str, Noise]


class LearnedNoise:
    """The noise of each key and group. That of the whole stream goes in each snapshot, and that
    of groups, which is too large for it, is stored every five minutes.
    """

    def __init__(self, window: str, keys: Collection[str], storage: NamedValues, started: float):
        self._window, self._storage = window, storage
        self.whole: dict[str, Noise] = {}
        self._groups: dict[str, dict[str, Noise]] = {}
        for key in keys:
            stored = storage.get(f"alerts.noise.{key}", _StoredNoise)
            self._groups[key] = stored.groups if stored and stored.window == window else {}
        self._due = dict.fromkeys(keys, started + _SAVE_EVERY)

    def of(self, key: str, group: Group) -> Noise:
        table, name = (self.whole, key) if group is None else (self._groups[key], group)
        if (noise := table.get(name)) is None:
            noise = table[name] = Noise()
        return noise

    def save_if_due(self, elapsed: float, groups: Collection[str], most: int) -> None:
        """Groups that are not among `groups` are forgotten once there are more than `most`."""
        if key := next((key for key, due in self._due.items() if elapsed >= due), None):
            self._due[key] = elapsed + _SAVE_EVERY
            if len(self._groups[key]) > most:
                self._groups[key] = {g: n for g, n in self._groups[key].items() if g in groups}
            self.save([key])

    def save(self, keys: Collection[str] | None = None) -> None:
        for key in self._groups if keys is None else keys:
            self._storage.put(f"alerts.noise.{key}", _StoredNoise(self._window, self._groups[key]))
