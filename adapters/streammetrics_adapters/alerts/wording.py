"""How an alert is put into words."""

import math

from streammetrics.metrics.tables import figure
from streammetrics.monitoring.evidence import Verdict

from ..signals.baseline import Group
from ..text import duration, name
from .conditions import Condition


def where(group: Group) -> str:
    return "" if group is None else f" for {name(group)}"


def describe(condition: Condition, group: Group, verdict: Verdict) -> str:
    rule, key, value = condition.rule, name(condition.key), verdict.value
    if math.isnan(value):
        return f"{key} has no value{' now' if verdict.state == 'firing' else ' yet'}{where(group)}"
    if condition.kind == "silence":
        what = "predictions" if key == "silence" else "labels"
        if verdict.state == "ok":
            return f"{what} are arriving{where(group)}"
        return f"no {what}{where(group)} in {duration(value)}"
    if condition.kind == "verdict":
        word = "better" if rule.comparison == ">" else "worse"
        if verdict.state == "firing":
            gap = figure(abs(value))
            return f"{name(group)} is {word} than the champion in {rule.key}, by {gap}"
        return f"{name(group)} is not known to be {word} than the champion in {rule.key}"
    side = "below" if rule.comparison[0] == "<" else "above"
    if not rule.breached(value):
        side = f"not {side}"
    text = f"{key} is {figure(value)}{where(group)}, {side} {rule.limit:g}"
    return f"{text}, which may be chance" if verdict.state == "suspect" else text
