"""One run of `eval`. It reads the files once, unless what it finds calls for another pass."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from ..decode.arrow import Array
from ..options import Options
from ..sources.files.inputs import Source
from ..text import counted, percent
from .batch import RowBatch
from .ids import RepeatFilter
from .joining import LabelJoin
from .ledger import Ledger
from .pivot import pivoted
from .reading import PredictionReader
from .results import Results
from .scoreboard import Scoreboard
from .weighting import CoverageSurvey, Weighting

_QUICK_SURVEY = 1 << 16
_FULL_SURVEY = 1 << 24


class Evaluation:
    """Each of `probabilities` is a model: a pattern or a list that names a column for each class.

    With `skip`, bad rows are counted. Otherwise the first one raises `InputError`. With
    `excerpt`, the results hold a sample of the rows. `label` is that of every row of `labels`.
    """

    def __init__(
        self,
        options: Options,
        sources: Sequence[Source],
        labels: Sequence[Source] = (),
        probabilities: Sequence[str] = (),
        *,
        label: str | None = None,
        skip: bool = False,
        excerpt: bool = False,
        on_batch: Callable[[], None] = lambda: None,
    ) -> None:
        self._options, self._sources, self._probabilities = options, sources, probabilities
        self._labels, self._label = labels, label
        self._task, self._excerpt = options.description(), excerpt
        self._before = Ledger(skip, on_batch)
        """What became of the rows of labels."""
        self._joiner: LabelJoin | None = None
        self._repeated: Array | None = None

    def run(self) -> Results:
        with ExitStack() as stack:
            for source in self._sources:
                source.keep_copy(stack)
            if self._labels:
                self._joiner = LabelJoin(self._options)
                self._joiner.read(self._labels, self._before, self._label)
            elif self._options.model:
                self._read_own_labels()
            results, survey = self._score()
            if len(repeated := self._repeats.found()):
                self._repeated = repeated
                if not self._joiner:  # a later row may correct a label
                    self._read_own_labels()
                results, survey = self._score()
            if survey.needs_more_rows():
                survey = CoverageSurvey(self._task, _FULL_SURVEY)
                for batch in self._batches():
                    survey.add(batch)
            weighting = survey.weighting()
            return self._corrected(results, weighting) if weighting else results

    def _read_own_labels(self) -> None:
        self._joiner = LabelJoin(self._options, own=True)
        self._joiner.read(self._sources, self._before.copy())

    def _batches(self) -> Iterator[RowBatch]:
        """One pass, which starts a new account of the rows."""
        options, self._ledger = self._options, self._before.copy()
        self._repeats = RepeatFilter(self._repeated)
        self._reader = PredictionReader(
            options, self._probabilities, self._ledger, self._joiner, self._repeats
        )
        held = []
        for batch in self._reader.read(self._sources):
            if options.model or (self._ledger.skip and len(batch.predictions) > 1):
                batch.screen(options.suite())
            if not options.model:
                yield batch
            elif batch.predicted.any():
                batch.written = batch.written if self._excerpt else {}
                held.append(batch)
        if held:
            yield (whole := pivoted(held, self._ledger))
            for refusal in whole.refusals:  # such as one class too many
                raise self._ledger.nothing_left(refusal.reason)

    def _score(self) -> tuple[Results, CoverageSurvey]:
        board = Scoreboard(self._options, self._excerpt)
        # With ids, memory grows with the rows anyway.
        survey = CoverageSurvey(self._task, _FULL_SURVEY if self._options.id else _QUICK_SURVEY)
        scored = 0
        for batch in self._batches():
            board.add(batch)
            survey.add(batch)
            scored += int(np.count_nonzero(batch.labelled))
        if self._joiner:
            self._joiner.check_some_matched()
        if not scored:
            raise self._ledger.nothing_left("no row has both a truth and a prediction")
        results = board.results()
        results.notes = self._ledger.notes() + (self._joiner.notes() if self._joiner else [])
        results.notes += self._reader.suspicions.notes()
        results.method = self._method(scored)
        return results, survey

    def _method(self, scored: int) -> dict[str, str]:
        options, left_out = self._options, self._ledger.rows_left_out - self._before.rows_left_out
        threshold = (
            getattr(self._task, "threshold", None) if self._task.output == "scores" else None
        )
        method = {
            "Predictions": _names(self._sources),
            "Truth": f"{options.true} in {_names(self._labels)}" if self._labels else options.true,
            "Positive label": options.positive,
            "Threshold": threshold,
            "Weights": options.weight,
            "Label of every listed id": self._label,
            "Default label": options.default_label,
            "Labels matched within": options.match_within,
            "Time zone": options.timezone if options.time and options.window else None,
            "Rows": f"{scored:,} scored" + (f", {left_out:,} left out" if left_out else ""),
        }
        return {label: str(value) for label, value in method.items() if value is not None}

    def _corrected(self, uncorrected: Results, weighting: Weighting) -> Results:
        board = Scoreboard(self._options, self._excerpt)
        for batch in self._batches():
            board.add(weighting.applied(batch))
        results, correction = board.results(), weighting.correction
        results.uncorrected, results.notes = uncorrected, uncorrected.notes
        own = [self._options.weight] if self._options.weight else []
        weights = " × ".join([*own, f"1 / the coverage of each band of {weighting.model}"])
        results.method = uncorrected.method | {"Weights": weights}
        low, high = map(percent, correction.coverages)
        results.notes.append(
            f"The share of rows with a label goes from {low} to {high}, depending on "
            f"{weighting.model!r}. The figures are corrected: each labelled row also stands for "
            "the unlabelled ones like it."
        )
        if correction.undefined:
            # One model's bands may lie on both sides of another's threshold.
            results.undefined = dict.fromkeys(results, frozenset(self._options.suite().members))
            results.undefined[weighting.model] = correction.undefined_in(self._options.suite())
            results.notes.append(
                "Some range of the predictions has no labels, or almost none, so the figures that "
                "depend on it are undefined. Label a random sample of those rows."
            )
        return results


def _names(sources: Sequence[Source]) -> str:
    """Without their folders, since a report is passed around."""
    names = [Path(source.name).name for source in sources]
    return ", ".join(names) if len(names) <= 3 else counted(len(names), "file")
