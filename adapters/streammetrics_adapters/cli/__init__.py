"""The `streammetrics` command. Each subcommand is the `command` of the module of its name.

The engine is imported only where it is needed, so that `--help` is quick.
"""

import argparse
import atexit
import gc
import importlib
import io
import keyword
import os
import sys
from collections.abc import Callable, Sequence
from inspect import signature
from typing import Annotated, Any, NoReturn, get_args, get_origin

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
    "eval": "Evaluate predictions in CSV, JSON or Parquet files.",
    "merge": "Combine saved states or monitors into one report.",
}


def _module(command: str) -> str:
    return f"{__name__}.{command}{'_' * keyword.iskeyword(command)}"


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
        if args[:1] == ["eval"]:
            _evaluate_directly(args[1:])
        application(args[0] if args else "")(args, prog_name="streammetrics")
    except BrokenPipeError:  # the reader has had enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(2)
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


def _evaluate_directly(args: Sequence[str]) -> None:
    """Run `eval` and exit, unless its arguments need Typer."""
    from .eval import command

    if (arguments := parse(command, args)) is not None:
        try:
            command(**arguments)
        except KeyboardInterrupt:
            sys.exit(130)
        sys.exit(0)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(message)


def parse(command: Callable[..., None], args: Sequence[str]) -> dict[str, Any] | None:
    """The arguments to call `command` with, or None to leave help and mistakes to Typer.

    Typer takes longer to prepare its parser than `eval` takes to score three million rows.
    """
    parser = _Parser(add_help=False, allow_abbrev=False)
    for name, parameter in signature(command).parameters.items():
        hint, info = get_args(parameter.annotation)
        kind = get_args(hint)[0] if type(None) in get_args(hint) else hint
        if isinstance(info, typer.models.ArgumentInfo):
            parser.add_argument(name, nargs="*", type=get_args(kind)[0])
            continue
        named = [flag for flag in (info.default, *(info.param_decls or ())) if type(flag) is str]
        how: dict[str, Any] = {"action": "store_true"} if kind is bool else {"type": kind}
        if get_origin(kind) is list:
            how = {"action": "append", "type": get_args(kind)[0]}
        flags = named or [f"--{name.replace('_', '-')}"]
        parser.add_argument(*flags, dest=name, default=parameter.default, **how)
    try:
        return None if "--" in args else vars(parser.parse_intermixed_args(args))
    except ValueError:
        return None


def _tune_for_one_job() -> None:
    """Settings for the whole process, which together save about a third of a short run."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads would spin
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    atexit.register(gc.freeze)  # nor is there a need to look for garbage at the exit
    bytes(30 << 20)  # once glibc has freed a large block, it reuses memory for the smaller ones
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
