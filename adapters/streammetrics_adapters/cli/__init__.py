"""The `streammetrics` command. Each subcommand is the `command` of the module of its name.

The engine is imported only where it is needed, so that `--help` is quick.
"""

import atexit
import gc
import importlib.util
import io
import keyword
import os
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from ..errors import InputError, as_flags

# Only the invoked command's module is imported, so its summary has to stand here.
COMMANDS = {
    "demo": "Watch two models learn, over a broker of its own.",
    "inspect": "Listen to a topic briefly and print the watch command that fits.",
    "watch": "Monitor a model's predictions, sent over MQTT or HTTP.",
    "import": "Add old predictions or a file of labels to a monitor.",
    "samples": "Export a monitor's samples, or only its mistakes.",
    "history": "Export a monitor's history as CSV or Parquet.",
    "mute": "Silence a monitor's alerts for a while.",
    "drop": "Delete the samples of a period or a group from a monitor.",
    "backup": "Copy a monitor's folder, even while it runs.",
    "remove": "Delete a monitor's folder and its session at the broker.",
    "eval": "Evaluate predictions in CSV, JSON Lines or Parquet files.",
    "merge": "Combine saved states or monitors into one report.",
}


def _module(command: str) -> str:
    return f"{__name__}.{command}{'_' * keyword.iskeyword(command)}"


COMMANDS = {k: v for k, v in COMMANDS.items() if importlib.util.find_spec(_module(k))}


def main(argv: Sequence[str] | None = None) -> None:
    """Run the command line. A mistake of the user's is one line.

    Every failure has exit status 2, so that 1 only ever means that a `--fail-if` rule holds.
    """
    args = list(sys.argv[1:] if argv is None else argv)
    if argv is None and args[:1] == ["eval"]:
        _tune_for_one_job()
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label may be in any script, and a locale not
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        application(args[0] if args else "")(args, prog_name="streammetrics")
    except Exception as error:
        from streammetrics import DecodeError, InvalidSample, MergeError

        if not isinstance(error, InputError | InvalidSample | MergeError | DecodeError | OSError):
            sys.excepthook(type(error), error, error.__traceback__)
            sys.exit(2)
        message = str(error)
        if isinstance(error, OSError) and error.errno and error.filename:
            message = f"{error.filename}: {os.strerror(error.errno)}"
        say(f"error: {message}")
        sys.exit(2)


def _tune_for_one_job() -> None:
    """Settings for the whole process, which together save about a third of a short run."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads would spin
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    atexit.register(gc.freeze)  # nor is there a need to look for garbage at the exit
    sys.setswitchinterval(0.0005)  # the reading threads need the interpreter often, and briefly


def say(message: str) -> None:
    """One line on standard error, naming flags, with nothing in it that drives a terminal."""
    from ..text import printable

    print(printable(as_flags(message)), file=sys.stderr)


def application(invoked: str) -> typer.Typer:
    """The commands, of which only the `invoked` one has its options."""
    app = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name, summary in COMMANDS.items():
        module = importlib.import_module(_module(name)) if name == invoked else None
        app.command(name, short_help=summary)(module.command if module else lambda: None)
    return app


def _version(asked: bool) -> None:
    if asked:
        import streammetrics as sm

        print(f"streammetrics {sm.__version__} ({'compiled' if sm.COMPILED else 'pure Python'})")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_version, help="Show the version, and whether it is compiled."
        ),
    ] = False,
) -> None:
    """How good is your deployed model right now?"""
