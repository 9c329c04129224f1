"""The report on finished metrics, which `html.py` and the terminal draw."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar

import msgspec

import streammetrics as sm

from .. import text
from ..breakdown import (
    Breakdown,
    Contest,
    Measurement,
    confusion_of,
    headline,
    ideal,
    measure,
    readings,
)
from ..plots.timeline import Timeline
from ..records.frame import Frame
from ..tasks import task_of
from . import panels, tables, verdicts
from .causes import Diagnosis
from .content import Callout, Card, Chart, Facts, Listing, Page, Panel, Tile

T = TypeVar("T")
Models = Mapping[str, sm.Metric | Breakdown]


class Report:
    """`method` says how the metrics were made, as in {"Weights": "amount"}."""

    def __init__(
        self,
        models: Models,
        notes: Sequence[str] = (),
        method: Mapping[str, str] = {},
        contests: Sequence[Contest] = (),
        samples: Frame | None = None,
    ) -> None:
        self._parts = {
            name: model if isinstance(model, Breakdown) else Breakdown(model)
            for name, model in models.items()
        }
        self._contests = contests
        self._wholes = {name: part.whole for name, part in self._parts.items()}
        self._first = next(iter(self._wholes))
        self._diagnosis = None
        if samples is not None and (task := task_of(self._wholes[self._first])) and task.has_loss:
            self._diagnosis = Diagnosis(samples, task, model=self._first * (len(models) > 1))
        self._short = dict(zip(models, text.short_names(list(models), 24), strict=True))
        self.notes = list(map(text.printable, notes))
        self.method = [
            Tile(text.name(label), text.name(value, 400)) for label, value in method.items()
        ]

    def page(self, title: str, points: panels.Points) -> Page:
        cards = [
            Card(text.name(name), "", [text.counted(m.n, "sample")], tables.tiles(m, headline(m)))
            for name, m in self._wholes.items()
        ]
        for card, name in zip(cards, self._wholes, strict=True):
            card.notices = [verdicts.verdict(c) for c in self._contests if c.challenger == name]
        cards[-1].notices = [*cards[-1].notices, *(Callout("note", note) for note in self.notes)]
        first, several = self._wholes[self._first], len(self._wholes) > 1
        if task := task_of(first):  # of several quantiles, the middle one is plotted
            points = {name: (true, task.decisions(pred)) for name, (true, pred) in points.items()}
        shown: list[Panel] = []
        if self.method:
            shown.append(Facts("How this report was made", "", 6, self.method, prose=True))
        if several:
            shown.append(self.metrics())
        shown += [*self._timelines(), *panels.residuals(self._briefly(points))]
        shown += self._diagnosis.report() if self._diagnosis else []
        shown += panels.details(self._briefly(self._wholes), self._short[self._first])
        for name, whole in list(self._wholes.items())[1:]:
            shown += panels.confusions(whole, self._short[name])
        if not several and isinstance(first, sm.Suite):
            shown.append(panels.every_metric(first))
        return Page(text.printable(title), cards, [*shown, *self._breakdowns()])

    def metrics(self) -> Listing:
        return verdicts.comparison(self._wholes, self._contests)

    def verdicts(self) -> list[Callout]:
        return list(map(verdicts.verdict, self._contests))

    def listings(self) -> Iterator[Listing]:
        """The tables besides `metrics`, for where there are no charts."""
        for name, whole in self._wholes.items():
            if panels.is_complete(whole) and (confusion := confusion_of(whole)):
                fits = len(confusion) <= panels.MATRIX_CLASSES
                listing = (tables.confusion if fits else tables.mistakes)(confusion, whole.n)
                listing.scope = text.name(name) if len(self._wholes) > 1 else ""
                yield listing
        yield from panels.listings(self._wholes, self._first)
        if self._diagnosis and self._diagnosis.searchable:
            yield self._diagnosis.listing()
        yield from self._breakdowns()

    def _briefly(self, models: Mapping[str, T]) -> dict[str, T]:
        """The same by short names, which fit a legend."""
        return {self._short.get(name, name): each for name, each in models.items()}

    def _breakdowns(self) -> Iterator[Listing]:
        """The groups and the windows, each as one table of all models that have the first key."""
        first = self._wholes[self._first]
        if not (keys := headline(first)):
            return
        aim = ideal(first, keys[0])
        parts = {name: p for name, p in self._parts.items() if keys[0] in readings(p.whole)}
        keys = keys if len(parts) == 1 else keys[:1]

        def measured(kind: str) -> dict[str, dict[Any, Measurement]]:
            return {
                name: {key: measure(m, keys, intervals=1) for key, m in getattr(part, kind).items()}
                for name, part in parts.items()
            }

        for title, kind in [("Each field alone", "alone"), ("Groups", "groups")]:
            if any((groups := measured(kind)).values()):
                yield msgspec.structs.replace(tables.groups(groups, keys, aim), title=title)
        if any((windows := measured("windows")).values()):
            yield tables.windows(windows, keys, aim, self._parts[self._first].zone)

    def _timelines(self) -> Iterator[Panel]:
        first = self._parts[self._first]
        task = task_of(first.whole)
        keys = [*task.timelines, "roc_auc"] if task else headline(first.whole)[:1]
        for key in [key for key in keys if first.windows and key in readings(first.whole)]:
            timeline = Timeline(first.zone)
            for i, (name, part) in enumerate(self._parts.items()):
                if key in readings(part.whole):
                    periods = {when: measure(m, [key]) for when, m in part.windows.items()}
                    timeline.measured(self._short[name], periods, key, i)
            note = "The band is the 95% interval."
            yield Chart(f"{text.heading(key)} over time", note, 3, timeline.figure())
