"""`streammetrics import`."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
from typer import Argument

from ..errors import InputError, brief
from ..options import build, option
from ..records.database import existing_folder
from ..text import counted
from . import say
from .records import Name, StateRoot

_FILES = "Logs of predictions, in any format that eval reads. They may hold the labels too."
_OTHER = "If the files differ from the monitor's messages"


def _other(help: str, metavar: str = "FIELD") -> Any:
    return option(help, metavar, _OTHER)


def command(
    name: Name,
    files: Annotated[list[Path] | None, Argument(metavar="FILE", help=_FILES)] = None,
    labels: Annotated[list[Path] | None, option("Labels, to be joined by id.", "FILE")] = None,
    label: Annotated[
        str | None,
        option("The label of every row of --labels, for a file that only lists ids.", "VALUE"),
    ] = None,
    state: StateRoot = None,
    skip_bad: Annotated[
        bool, option("Count bad rows and go on.", None, None, "--skip-bad")
    ] = False,
    true: Annotated[str | None, _other("The true label or value.")] = None,
    pred: Annotated[str | None, _other("The prediction; of several models, the first's.")] = None,
    time: Annotated[str | None, _other("When the prediction was made.")] = None,
    id: Annotated[list[str] | None, _other("The prediction's id.")] = None,
    label_id: Annotated[list[str] | None, _other("The label's id.")] = None,
    decimal: Annotated[str | None, _other("The decimal mark: . or ,", "MARK")] = None,
    time_format: Annotated[
        str | None, _other("day-first, month-first, seconds or excel.", "FORMAT")
    ] = None,
    timezone: Annotated[str | None, _other("The zone of times that name none.", "ZONE")] = None,
    encoding: Annotated[str, _other("Of text files, such as cp1252.", "NAME")] = "utf-8",
) -> None:
    """Add old logs, or a file of labels, to a monitor's records. The monitor may be running.

    They fill the past and raise no alert. A row that was imported before counts once.
    """
    from ..monitor.control import Control
    from ..monitor.importing import Importer
    from ..monitor.settings import Settings
    from ..sources.files.folders import sources

    if not (files or labels):
        raise InputError("name the logs to import, or a file of --labels")
    if label is not None and not labels:
        raise InputError("--label goes with --labels, the file that lists the ids")
    with Control(existing_folder(state, name)) as monitor:
        own = monitor.settings
        if labels and not own.id:
            raise InputError(f"{name} has no --id, by which labels could find their predictions")
        if any(fields and len(fields) != len(own.id) for fields in (id, label_id)):
            raise InputError(f"{name}'s ids have {counted(len(own.id), 'field')}; give as many")
        given = {"true": true, "pred": pred and [pred, *own.pred[1:]], "time": time, "id": id}
        given |= {
            "label_id": label_id,
            "decimal": decimal,
            "time_format": time_format,
            "timezone": timezone,
        }
        options = msgspec.structs.asdict(own) | {
            key: value for key, value in given.items() if value
        }
        settings = build(Settings, {k: v for k, v in options.items() if v is not None}, prefix="--")
        importer = Importer(monitor, settings, skip_bad, label)
        before = monitor.request("counts")
        importer.read(sources(files or [], encoding), sources(labels or [], encoding))
        change = {key: count - before[key] for key, count in monitor.request("settle").items()}
    counts = importer.counts
    read = [
        counted(counts[f"{kind}s"], kind) for kind in ("prediction", "label") if counts[f"{kind}s"]
    ]
    waiting = change["waiting"]
    gained = f"; {name} has {counted(max(change['samples'], 0), 'more sample')}"
    only_waiting = waiting > 0 and not change["samples"]
    say(f"Read {' and '.join(read) or 'nothing'}{'' if only_waiting else gained}.")
    for source in importer.without_predictions[:1]:
        say(f"{source.name} has no column {brief(settings.pred[0])}, so it was read as labels.")
    if waiting > 0:
        wait = "waits for its label" if waiting == 1 else "wait for their labels"
        say(f"{counted(waiting, 'prediction')} {wait}; send those, or import them with --labels.")
    notes = {
        "had been seen before": change["duplicate"] - change["conflicting"],
        "corrected an earlier label": change["conflicting"],
        "got no label within --wait": change["expired"] if counts["predictions"] else 0,
        "found no prediction, and will wait for one": change["early"],
        "could not be scored, as the monitor's log explains": change["refused"],
        "had no value, and were left out": counts["empty"],
        "could not be read, and were skipped": counts["bad"],
    }
    for text, count in notes.items():
        if count > 0:
            say(f"{counted(count, 'row')} {text}.")
    for example in importer.examples:
        say(f"  {example}")
    if counts["predictions"] and not settings.time:
        say("With no --time, the predictions are dated now.")
