"""What to measure and where it is in the data, and what is built from that."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    Literal,
)
from zoneinfo import ZoneInfo

import msgspec

import streammetrics as sm

from ..decode import BadValue, Fields, Label, Values
from ..decode.binary import Predictions
from ..decode.fields import split_models
from ..decode.labels import fold, whole_or_text
from ..decode.numbers import DecimalMark
from ..decode.quantiles import level_of
from ..decode.times import TimeFormat
from ..errors import InputError, as_flags, brief
from ..tasks import TASKS, Task
from .structs import option

if TYPE_CHECKING:
    TaskName = str
else:
    TaskName = Literal[tuple(TASKS)]


_TASK_OPTIONS: dict[str, tuple[Any, ...]] = {
    "positive": (None,),
    "threshold": (None, 0.5),
    "predictions": ("probability", "label"),
    "classes": ([],),
    "quantiles": ([],),
    "fp_cost": (None,),
    "fn_cost": (None,),
}
"""The options that only some tasks have, each with the values that ask nothing of the others."""


def _field(help: str) -> Any:
    return option(help, "FIELD", "Fields")


def _model(help: str, metavar: str) -> Any:
    return option(help, metavar, "Model")


def _writing(help: str, metavar: str) -> Any:
    return option(help, metavar, "How values are written")


class Options(msgspec.Struct, kw_only=True, frozen=True):
    """What to measure, and where it is in the data."""

    task: Annotated[TaskName, _model(f"One of {', '.join(TASKS)}.", "TASK")]
    true: Annotated[str, _field("The true label or value.")]
    pred: Annotated[list[str], _field("The prediction. Repeat it to compare models.")] = []
    model: Annotated[str | None, _field("Names the model that made the prediction.")] = None
    feature: Annotated[list[str], _field("An input of the model, to keep and watch.")] = []
    weight: Annotated[str | None, _field("The sample's weight.")] = None
    time: Annotated[str | None, _field("When the prediction was made.")] = None
    by: Annotated[list[str], _field("Report each value of this field apart.")] = []
    id: Annotated[list[str], _field("What pairs a prediction with its label.")] = []
    label_id: Annotated[list[str], _field("The id, if labels have it elsewhere.")] = []
    match_within: Annotated[
        str | None,
        option("Pair with the nearest label in time; a part of --id is a time.", "SPAN", "Fields"),
    ] = None
    classes: Annotated[
        list[str], _model("The classes of a plain list of scores, in its order.", "A,B,…")
    ] = []
    positive: Annotated[str | None, _model("The positive class, if not 1 or true.", "LABEL")] = None
    threshold: Annotated[
        float | None,
        _model("A score at or above it is positive. Default: a probability of 0.5.", "X"),
    ] = None
    predictions: Annotated[
        Predictions,
        _model("What the model gives: probability, logit, score (any scale) or label.", "KIND"),
    ] = "probability"
    quantiles: Annotated[
        list[str], _model("The levels that a forecast has, in its order.", "0.1,0.5,…")
    ] = []
    fp_cost: Annotated[float | None, _model("What a false positive costs.", "X")] = None
    fn_cost: Annotated[float | None, _model("What a false negative costs.", "X")] = None
    default_label: Annotated[
        str | None, _model("The label of a prediction that never gets one.", "LABEL")
    ] = None
    window: Annotated[
        str | None, _model("A length of time (15m, 1h) or a number of samples (1000).", "SPAN")
    ] = None
    max_groups: Annotated[int, _model("Further groups are counted as one.", "N")] = 10_000
    max_classes: Annotated[int, _model("A further class is refused.", "N")] = 2000
    decimal: Annotated[DecimalMark | None, _writing("The decimal mark: . or ,", "MARK")] = None
    time_format: Annotated[
        TimeFormat | None, _writing("day-first, month-first, seconds or excel.", "FORMAT")
    ] = None
    timezone: Annotated[str, _writing("The zone of times that name none.", "ZONE")] = "UTC"

    def __post_init__(self) -> None:
        for name in ("pred", "by", "id", "label_id", "feature"):
            names = [part.strip() for text in getattr(self, name) for part in text.split(",")]
            if not all(names):
                raise InputError(f"--{name.replace('_', '-')} has an empty name")
            if name != "pred":
                msgspec.structs.force_setattr(self, name, list(dict.fromkeys(names)))
        for name in ("classes", "quantiles"):
            parts = [part.strip() for text in getattr(self, name) for part in text.split(",")]
            msgspec.structs.force_setattr(self, name, parts)
        self._refuse_options_of_other_tasks()
        msgspec.structs.force_setattr(self, "pred", self._models())
        if self.model and len(self.pred) > 1:
            raise InputError("give several --pred or --model, not both")
        if self.label_id and len(self.label_id) != len(self.id):
            raise InputError("--label-id needs as many fields as --id")
        if self.match_within is not None:
            if not self.id:
                raise InputError("--match-within needs an --id, of which one field is a time")
            sm.seconds(self.match_within, "--match-within")
        suite = self.suite()
        self.default_truth()
        if self.window and self.window.strip().endswith("mo"):  # only `eval` has months
            with _naming_window():
                sm.Tumbling(suite, period=self.window)
        else:
            self.grouped(self.windowed(suite))

    def _refuse_options_of_other_tasks(self) -> None:
        for name, harmless in _TASK_OPTIONS.items():
            tasks = [task for task in TASKS if name in TASKS[task].options()]
            if getattr(self, name) not in harmless and self.task not in tasks:
                raise InputError(
                    f"--{name.replace('_', '-')} goes with --task {' or '.join(tasks)}"
                )

    @property
    def window_size(self) -> int | None:
        """The number of samples in the window, if it is not a length of time."""
        return int(self.window) if self.window and self.window.isdecimal() else None

    def description(self) -> Task:
        """The task, with the options that go with it."""
        task = TASKS[self.task]
        given = {name: getattr(self, name) for name in task.options()}
        if "positive" in given:
            given["positive"] = self._positive()
        if "quantiles" in given:
            given["quantiles"] = self._levels()
        return task(**{name: tuple(v) if type(v) is list else v for name, v in given.items()})

    def suite(self) -> sm.Suite:
        try:
            return self.description().suite()
        except ValueError as error:
            # The engine begins such a message with the name of the option.
            raise InputError(as_flags(re.sub(r"^(\w+) must", r"\1= must", str(error)))) from None

    def windowed(self, metric: sm.Metric) -> sm.Metric:
        """`metric` over the latest `window`, if there is one."""
        if self.window is None:
            return metric
        with _naming_window():
            if self.window_size is not None:
                return sm.Rolling(metric, size=self.window_size)
            return sm.Sliding(metric, period=self.window)

    def grouped(self, metric: sm.Metric) -> sm.Metric:
        """`metric` for each group, if there are groups."""
        return sm.GroupBy(metric, max_groups=self.max_groups) if self.by else metric

    def values(self) -> Values:
        try:
            zone = UTC if self.timezone == "UTC" else ZoneInfo(self.timezone)
        except (LookupError, ValueError, OSError):
            raise InputError(
                f"unknown time zone {brief(self.timezone)}; write it like Europe/Berlin"
            ) from None
        task = self.description()
        try:
            return task.values(decimal=self.decimal, time_format=self.time_format, zone=zone)
        except BadValue as error:
            raise InputError(as_flags(str(error))) from None

    def fields(
        self, values: Values, half: Literal["pred", "true", "optional"] | None = None
    ) -> Fields:
        """The mapping for whole pairs, for one half, or for predictions whose truth is optional."""
        if half == "true":
            return Fields(values, true=self.true, id=self.label_id or self.id)
        if not self.pred:
            raise InputError("missing --pred")
        return Fields(
            values,
            true=None if half == "pred" else self.true,
            optional_truth=half == "optional",
            pred=self.pred,
            weight=self.weight,
            time=self.time,
            by=self.by,
            id=self.id,
            model=self.model,
            features=self.feature,
        )

    def default_truth(self) -> Label | None:
        """`default_label`, as a metric is given it."""
        return self.truth_of("--default-label", self.default_label)

    def truth_of(self, flag: str, text: str | None) -> Label | None:
        """A label that was given on the command line, as a metric is given it."""
        if text is None:
            return None
        try:
            truth: Label = self.values().reader("true")(text)
            self.suite().check_true(truth)
        except BadValue as error:
            raise InputError(f"{flag} {brief(text)} {error}") from None
        except sm.InvalidSample as error:
            advice = f"; {error.advice}" if error.advice else ""
            raise InputError(f"{flag} {brief(text)} {error.problem}{advice}") from None
        return truth

    def _models(self) -> list[str]:
        """One text for each model, with commas in it if its prediction has several fields."""
        if (values := self.values()).parts:
            return list(split_models(values, self.pred))
        return list(dict.fromkeys(name.strip() for text in self.pred for name in text.split(",")))

    def _levels(self) -> list[float]:
        """Those of `quantiles`, or else those that the fields of the prediction are named for."""
        spread = [text.split(",") for text in self.pred if "," in text]
        names = self.quantiles or next(iter(spread), self.pred)
        levels = [level for level in map(level_of, names) if level is not None]
        if not 2 <= len(levels) == len(names):
            raise InputError("give two or more levels between 0 and 1, as --quantiles 0.1,0.5,0.9")
        return levels

    def _positive(self) -> Label | None:
        try:
            return None if self.positive is None else whole_or_text(fold(self.positive))
        except BadValue as error:
            raise InputError(f"--positive {brief(self.positive)} {error}") from None


@contextmanager
def _naming_window() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(re.sub("^(period|size)", "--window", str(error))) from None
