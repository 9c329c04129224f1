"""What a monitor's state file holds: its records, its history, and the facts about them."""

import logging
import math
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import msgspec

from ..coverage import Correction
from ..records import codec, database
from ..records.chunks import Chunk, Status, is_prediction
from ..records.frame import TIME, Frame, concatenate
from ..records.index import IdIndex
from ..records.keys import Keying
from ..records.store import RecordStore
from ..text import counted, moment
from .history import HistoryStore
from .scoring import Scorer, stored_column
from .settings import Settings

log = logging.getLogger("streammetrics")


class Meta(msgspec.Struct):
    """The small facts that are saved at each checkpoint."""

    position: int = 0
    """The last batch of the journal that the state holds."""
    time: float | None = None
    options: bytes = b""
    keying: Keying = Keying()
    models: dict[str, str] = {}
    """Each model's column, the champion first."""
    former_models: dict[str, str] = {}
    """The same for the models of earlier options, whose predictions are still stored."""
    epoch: int = 0
    """How often an option has changed that the figures rest on."""
    earlier_forms: list[tuple[int, bytes]] = []
    """For each change in what predictions mean, the next record's position and the old options."""
    halves: bool = False
    """Whether a prediction or a label has ever come without the other."""
    mostly_whole: bool = False
    """Whether most records until then had come with both."""
    as_of: float | None = None
    """Where the window ends, if labels come apart."""
    correction: Correction | None = None
    sealed_below: int = 0
    """The history of earlier chunks is final, and their records are being removed."""
    dirty: set[int] = set()
    """The minutes, counted from 1970, whose history must be computed again."""
    total_stale: bool = False
    """Whether the total must be computed again from the history."""
    retired: list[int] = msgspec.field(default_factory=lambda: [0] * len(Status))
    """How many records of each status have been removed for their age or for room."""
    removed: int = 0
    """How many of those were predictions."""


class Archive:
    """The parts of the state file, opened. A running monitor also writes through them."""

    def __init__(
        self,
        db: sqlite3.Connection,
        settings: Settings,
        on_damage: Callable[[str], None] = log.warning,
    ) -> None:
        self.db, self.settings, self._on_damage = db, settings, on_damage
        self.meta = load(db, "meta", Meta)
        self.store = RecordStore(db, self._lost)
        self.history = HistoryStore(db, settings.timezone, on_damage)
        self.scorer = Scorer(
            settings, self.meta.models, self.meta.epoch > 0, self.meta.earlier_forms
        )

    @property
    def apart(self) -> bool:
        """Whether labels come apart from their predictions, so that the window waits for them."""
        return self.settings.always_apart or (self.meta.halves and self.settings.apart)

    def read(
        self, chunks: Sequence[Chunk], since: float, until: float, names: Iterable[str] | None
    ) -> Frame:
        """The chunks' predictions that were made from `since` up to and including `until`."""
        records = concatenate([self.store.read(chunk.number, names) for chunk in chunks])
        times = records[TIME]
        return records.take(is_prediction(records) & (since <= times) & (times <= until))

    def unsealed(self) -> list[Chunk]:
        """The chunks whose records have not expired, in the order of their arrival."""
        return [c for c in self.store.chunks.values() if c.number >= self.meta.sealed_below]

    def oldest_arrival(self) -> float | None:
        """When the oldest record that has not expired arrived."""
        return next((chunk.begun for chunk in self.unsealed()), None)

    def oldest_time(self) -> float | None:
        """When the oldest prediction whose record has not expired was made."""
        oldest = min((chunk.first for chunk in self.unsealed()), default=math.inf)
        return oldest if math.isfinite(oldest) else None

    def register_model(self, name: str) -> None:
        """Give a model its column. A champion under a new name takes over the former one's."""
        models, former = self.meta.models, self.meta.former_models
        if name in models:
            return
        old_champion = next(iter(former), None)
        if name not in former and not models and old_champion not in (None, *self.settings.pred):
            former[name] = former.pop(old_champion or "")
        models[name] = former.get(name) or stored_column(len({*former.values(), *models.values()}))

    def _lost(self, chunk: Chunk) -> None:
        when = f", which arrived by {moment(round(chunk.arrived))} UTC," if chunk.arrived else ""
        self._on_damage(
            f"{counted(sum(chunk.counts), 'record')} in {self.settings.folder / database.STATE}"
            f"{when} are damaged, and are left out from now on."
        )


def create(db: sqlite3.Connection) -> None:
    for part in (RecordStore, IdIndex, HistoryStore):
        part.create(db)


def holds_samples(db: sqlite3.Connection) -> bool:
    return any(db.execute(f"SELECT 1 FROM {t} LIMIT 1").fetchone() for t in ("chunks", "periods"))


def load(db: sqlite3.Connection, name: str, kind: Any) -> Any:
    """A value of the last checkpoint, or a new one. Raises `DamagedData`."""
    if (data := database.read(db, name)) is None:
        return kind()
    try:
        plain = codec.unpack(data)
    except codec.DamagedData:
        plain = codec.unpack(database.read(db, f"{name} again") or b"")
    return msgspec.msgpack.decode(plain, type=kind)


def save(db: sqlite3.Connection, name: str, value: Any, twice: bool = False) -> None:
    """What cannot be derived from the records is saved `twice`, in case one copy is damaged."""
    data = codec.pack(msgspec.msgpack.encode(value))
    for key in [name, f"{name} again"] if twice else [name]:
        database.write(db, key, data)
