"""`streammetrics remove`."""

import shutil
import sys
from typing import Annotated

import typer

from ..errors import InputError
from ..options import option


def command(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The monitor's --name.")],
    state: Annotated[str | None, option("The --state that it was run with.", "DIR")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    broker: Annotated[str | None, option("The broker, if not that of the last run.", "URL")] = None,
    username: Annotated[
        str | None, option("The user, if not that of the last run.", "USER")
    ] = None,
    password_file: Annotated[str | None, option("A file with the password.", "FILE")] = None,
    keep_session: Annotated[
        bool,
        typer.Option("--keep-session", help="Remove the folder only, as if the broker is gone."),
    ] = False,
) -> None:
    """Remove a monitor for good: its folder, and its session at the broker.

    A monitor that is running is stopped first. The others in its process go on.
    """
    from ..monitor import control
    from ..records.database import existing_folder
    from ..service.mqtt import last_session
    from ..sources.mqtt import end_sessions

    folder = existing_folder(state, name)
    given = {"broker": broker, "username": username, "password_file": password_file}
    access = {key: value for key, value in given.items() if value}
    session = None if keep_session else last_session(folder, **access)

    size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    print(
        f"This removes, for good:\n  {folder}, with all records and history ({size / 1e6:,.1f} MB)"
    )
    if session:
        print(
            f"  the session {session[1]} at {session[0].broker}, with the messages that wait in it"
        )
    if not yes:
        print("Go on? [y/N] ", end="", flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise InputError("nothing was removed; answer y, or pass --yes")

    control.stop(folder)
    if session:
        try:
            end_sessions(*session)
        except (OSError, InputError) as error:
            raise InputError(
                f"{name} is stopped, but nothing was removed, since its session at "
                f"{session[0].broker} could not be ended: {error}; try again, "
                "or pass --keep-session"
            ) from None
    shutil.rmtree(folder.resolve())
    if folder.is_symlink():
        folder.unlink()
    print(f"Removed {name}.")
