"""`streammetrics eval`."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from ..errors import InputError, brief
from ..options import Options, flags, option
from ..text import counted
from .output import FailIf, Format, Output, Save, Target

if TYPE_CHECKING:
    from ..sources.files.inputs import Source

_FILES = "CSV, JSON, Parquet, Feather or ORC, packed or not; a folder; - for standard input."
_CLASSES = "A column for each class, as in cat,dog,bird or 'p_*'. Repeat it to compare models."
_LABELS = "A file or folder that has --true, to be joined by --id."
_LABEL = "The label of every row of --labels, for a file that only lists ids."
_WRITING = "How values are written"


@flags
def command(
    options: Options,
    files: Annotated[list[Path] | None, Argument(metavar="FILE", help=_FILES)] = None,
    probabilities: Annotated[list[str] | None, option(_CLASSES, "FIELDS", "Fields")] = None,
    labels: Annotated[list[Path] | None, option(_LABELS, "FILE", "Fields")] = None,
    label: Annotated[str | None, option(_LABEL, "VALUE", "Fields")] = None,
    format: Format = None,
    output: Target = None,
    fail_if: FailIf = None,
    save: Save = None,
    encoding: Annotated[str, option("Of text files, such as cp1252.", "NAME", _WRITING)] = "utf-8",
    skip_bad: Annotated[
        bool, option("Count bad rows and go on, instead of stopping.", None, _WRITING, "--skip-bad")
    ] = False,
) -> None:
    """Evaluate the predictions in files of any size.

    Repeat --pred to compare models. With --time, --window 1d gives the figures of each day.

    Example: streammetrics eval log.csv --task binary --true label --pred score
    """
    from ..evaluation.evaluation import Evaluation
    from ..sources.files.folders import sources

    _check(options, probabilities or (), bool(labels), encoding)
    if label is not None and not (labels and options.default_label is not None):
        raise InputError("--label goes with --labels, and with --default-label for all other ids")
    if not files and sys.stdin.isatty():
        raise InputError("name a file to evaluate, or pipe one in")
    out = Output(format, output, fail_if or [], save)
    rules = out.rules(options.suite().members)
    truths = sources(labels or [], encoding)
    predictions = sources(files or [Path("-")], encoding, besides=truths)
    out.protect([source.path for source in (*predictions, *truths)])
    with _progress([*truths, *predictions]) as advance:
        results = Evaluation(
            options,
            predictions,
            truths,
            probabilities or (),
            label=label,
            skip=skip_bad,
            excerpt=out.format == "html" or bool(options.feature),
            on_batch=advance,
        ).run()
    one = Path(predictions[0].name).name if len(predictions) == 1 else None
    out.deliver(results, rules, one or counted(len(predictions), "file"))


def _check(options: Options, probabilities: Sequence[str], labels: bool, encoding: str) -> None:
    if not options.pred and not probabilities:
        raise InputError("missing --pred")
    if options.true in options.pred and not labels:
        raise InputError(f"--true and --pred both name {brief(options.true)}")
    if probabilities and not {"classes", "labels"} & set(options.description().panels):
        raise InputError(
            "--probabilities goes with --task multiclass or multilabel; "
            "of two classes, pass the positive one's column as --pred"
        )
    if labels and not options.id:
        raise InputError("--labels needs --id, the field that pairs a prediction with its label")
    if (options.label_id or options.match_within) and not labels:
        raise InputError(
            f"--{'label-id' if options.label_id else 'match-within'} goes with --labels"
        )
    if options.model and not options.id:
        raise InputError("--model needs --id, to score the models on the rows that they share")
    if options.model and len(options.pred) + len(probabilities) > 1:
        raise InputError("give several predictions or --model, not both")
    if options.window and options.window_size is None and not options.time:
        raise InputError(f"--window {options.window} needs --time, the field with each row's time")
    try:
        "a".encode(encoding)
    except LookupError:
        raise InputError(f"unknown --encoding {brief(encoding)}; try cp1252 or utf-16") from None


@contextmanager
def _progress(sources: Sequence["Source"]) -> Iterator[Callable[[], None]]:
    """What moves a bar on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import Progress

    sizes = [source.size for source in sources]
    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Reading", total=None if None in sizes else sum(filter(None, sizes)))
        yield lambda: bar.update(task, completed=sum(source.done for source in sources))
