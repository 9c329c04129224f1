"""`streammetrics merge`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from ..breakdown import layers, readings
from ..errors import refuse_repeats
from ..evaluation.results import Results
from ..evaluation.states import LONE, merge
from ..text import counted
from .output import FailIf, Format, Output, Save, Target


def command(
    states: Annotated[
        list[Path],
        Argument(
            metavar="STATE",
            help="Monitors' folders, files from eval --save, or a metric's to_bytes().",
        ),
    ],
    format: Format = None,
    output: Target = None,
    fail_if: FailIf = None,
    save: Save = None,
) -> None:
    """Combine saved states into one report, as if one run had read all their rows.

    Of monitors' folders it shows the totals, together and for each. The monitors may be running.
    """
    out = Output(format, output, fail_if or [], save)
    refuse_repeats(states)
    out.protect(states)
    files, folders = (
        [path for path in states if path.is_dir() == wanted] for wanted in (False, True)
    )
    models = merge(files)
    if folders:
        from ..monitor.fleet import fleet

        totals = fleet(folders)
        models = (
            models.merge(Results({LONE: totals.snapshot()})) if files else Results({LONE: totals})
        )
    rules = out.rules(readings(layers(next(iter(models.values())))[-1]))
    out.deliver(
        models, rules, states[0].name if len(states) == 1 else counted(len(states), "state")
    )
