"""`streammetrics merge`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from ..breakdown import layers, readings
from ..errors import refuse_repeats
from ..evaluation.states import merge
from ..text import counted
from .output import FailIf, Format, Output, Save, Target


def command(
    states: Annotated[
        list[Path],
        Argument(metavar="STATE", help="Files from eval --save, or of a metric's to_bytes()."),
    ],
    format: Format = None,
    output: Target = None,
    fail_if: FailIf = None,
    save: Save = None,
) -> None:
    """Combine saved states into one report, as if one run had read all their rows."""
    out = Output(format, output, fail_if or [], save)
    refuse_repeats(states)
    out.protect(states)
    models = merge(states)
    rules = out.rules(readings(layers(next(iter(models.values())))[-1]))
    out.deliver(
        models, rules, states[0].name if len(states) == 1 else counted(len(states), "state")
    )
