"""Challengers against the champion: the verdict in a sentence, and all models in one table."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from streammetrics.metrics.tables import figure, span

from .. import text
from ..breakdown import UNDEFINED, Contest
from . import tables
from .content import Callout, Cell, Listing

_OTHERS_NAMED = 3


def verdict(contest: Contest) -> Callout:
    """The verdict by the contest's key, and the other keys on which the evidence says otherwise."""
    champion, challenger = text.short_names([contest.champion, contest.challenger], 40)
    key, state = contest.key, contest.verdict
    if state == "unknown":
        claim = f"It is not known yet whether {challenger} beats {champion}"
    else:
        claim = f"{challenger} is {state} than {champion}"
    interval = span(contest.intervals.get(key, UNDEFINED))
    difference = _signed(contest.differences.get(key, math.nan))
    evidence = f"{text.heading(key)} {difference}" + (f" ({interval})" if interval else "")
    words = f"{claim}: {evidence}, on {text.counted(contest.n, 'shared sample')}."
    for other in ("better", "worse"):
        if other != state and (keys := [k for k, v in contest.verdicts.items() if v == other]):
            named, rest = ", ".join(map(text.heading, keys[:_OTHERS_NAMED])), keys[_OTHERS_NAMED:]
            words += f" It is {other} by {named}{f' and {len(rest)} more' if rest else ''}."
    return Callout(state, words)


def comparison(models: Mapping[str, Any], contests: Sequence[Contest]) -> Listing:
    """Every metric of every model, and each challenger's difference from the champion."""
    listing = tables.metrics(models)
    names = text.short_names([contest.challenger for contest in contests], 18)
    for name, contest in zip(names, contests, strict=True):
        listing.columns.append("Difference" if len(contests) == 1 else f"Difference of {name}")
        for row in listing.rows:
            row.append(_difference(contest, str(row[0].value)))
    if contests:
        listing.note += (
            f" A difference is from {text.name(contests[0].champion, 40)}, on the samples that "
            "both predicted, and is called better or worse only if chance does not explain it."
        )
    return listing


def _difference(contest: Contest, key: str) -> Cell:
    if key == "samples":
        return tables.count(contest.n)
    if key not in contest.intervals:
        return Cell("", math.nan)
    value, state = contest.differences[key], contest.verdicts.get(key, "unknown")
    interval = span(contest.intervals[key])
    return Cell(_signed(value), value, interval, "" if state == "unknown" else state)


def _signed(value: float) -> str:
    return f"+{figure(value)}" if value > 0 else figure(value)
