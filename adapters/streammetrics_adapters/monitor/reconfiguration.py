"""Applying changed options to the records that a monitor has stored."""

import math

import numpy as np

from ..records.chunks import ROW_BITS, STATUS, Status
from ..records.frame import TIME
from ..records.join import Joiner
from .archive import Archive
from .filing import Filer
from .settings import Settings
from .window_updater import WindowUpdater

_OPTIONS_OF_THE_HISTORY = ("weight", "by", "max_groups", "timezone", "default_label")
"""Besides those of the task, these are the options that the stored history depends on."""


def reconfigure(archive: Archive, joiner: Joiner, filer: Filer, recent: WindowUpdater) -> None:
    """Mark what the archive's settings outdate, so that the monitor computes it again."""
    meta, new = archive.meta, archive.settings
    old = Settings.from_stored(meta.options, new.folder) if meta.options else new
    champion, models = archive.scorer.champion, dict(meta.models)
    if not models or (old.pred, old.model, old.champion) != (new.pred, new.model, new.champion):
        _reorder_models(archive, old)
    if old.task == new.task and old.description().form != new.description().form:
        archive.store.close_chunk(math.inf)
        end = (max(archive.store.chunks, default=0) + 1) << ROW_BITS
        meta.earlier_forms.append((end, meta.options))
    if meta.keying != new.keying():
        joiner.reindex()
    changed = [name for name in _OPTIONS_OF_THE_HISTORY if getattr(old, name) != getattr(new, name)]
    rescored = old.description() != new.description() or champion != archive.scorer.champion
    if rescored or "default_label" in changed or old.wait_seconds != new.wait_seconds:
        reopen_waits(archive, joiner, filer)
    if "default_label" in changed or (new.default_label and old.wait != new.wait):
        meta.as_of = None
    if rescored or changed or (models and models != meta.models):
        meta.epoch += rescored
        recent.correction = None
        filer.invalidate_all()
    meta.options, meta.keying = new.stored(), new.keying()
    archive.scorer.reread = meta.epoch > 0


def reopen_waits(archive: Archive, joiner: Joiner, filer: Filer) -> None:
    """Take back all default labels, ended waits and refusals, so that they are decided anew."""
    for chunk in archive.unsealed():
        if chunk.counts[Status.DEFAULTED] or chunk.counts[Status.REFUSED]:
            records = archive.store.read(chunk.number, [TIME])
            taken_back = np.isin(records[STATUS], (Status.DEFAULTED, Status.REFUSED))
            filer.invalidate(records[TIME][taken_back])
        if chunk.number in archive.store.chunks:  # reading it may have found it damaged
            joiner.reopen_waits(chunk.number)


def _reorder_models(archive: Archive, old: Settings) -> None:
    """List the models as the new options do. Each keeps the column that it had."""
    meta, new, models = archive.meta, archive.settings, dict(archive.meta.models)
    earlier = {name: column for name, column in meta.former_models.items() if name not in models}
    meta.former_models = models | earlier
    meta.models.clear()
    seen = list(models) if old.model and new.model else []
    for name in [*filter(None, [new.champion]), *seen] if new.model else new.pred:
        archive.register_model(name)
