"""`streammetrics backup`."""

import shutil
import tempfile
from pathlib import Path
from typing import Annotated

from typer import Argument

from ..errors import InputError
from ..records.database import existing_folder
from . import say
from .records import Name, StateRoot


def command(
    name: Name,
    folder: Annotated[Path, Argument(metavar="FOLDER", help="The copy goes to FOLDER/NAME.")],
    state: StateRoot = None,
) -> None:
    """Copy all that a monitor has stored, as of one moment. The monitor may be running.

    To use the copy, pass FOLDER as --state, or put FOLDER/NAME in the place of the original.
    """
    from ..monitor import control

    source, target = existing_folder(state, name), folder.resolve() / name
    if target.exists():
        raise InputError(f"{target} exists already; choose another folder")
    folder.mkdir(parents=True, exist_ok=True)
    # The copy gets its name only once it is whole.
    draft = Path(tempfile.mkdtemp(prefix=f".{name}-", dir=target.parent))
    try:
        control.request(source, "backup", {"folder": str(draft)})
        draft.rename(target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    say(f"{name} is copied to {target}; to use the copy, pass --state {folder}")
