"""The options that set alerts up, and the rules that the service adds to the engine's."""

import re
from dataclasses import dataclass
from typing import Annotated, Any, Self

import streammetrics as sm
from streammetrics.monitoring import Rule

from ..errors import InputError, brief
from ..options import Options, option
from .webhook import check_url

SILENCES = ("silence", "label_silence")

_SCOPE = re.compile(r"(.*?)(?:\s(overall|per group|per topic))?", re.IGNORECASE)
_SILENCE = re.compile(r"(\w*silence) ?([<>]=?) ?(.*)", re.IGNORECASE)


def _alerts(help: str, metavar: str) -> Any:
    return option(help, metavar, "Alerts")


class AlertOptions(Options, kw_only=True, frozen=True):
    """What to measure, when to call it trouble, and whom to tell."""

    window: Annotated[
        str, option("A length of time (15m) or a number of samples (1000).", "SPAN", "Model")
    ] = "1h"
    alert: Annotated[
        list[str],
        _alerts(
            "What trouble is: 'f1 < 0.8', 'drift > 0.2', 'silence > 5m', 'rejected > 5%'. "
            "It holds overall and for each group, unless it ends in 'overall' or 'per group'.",
            "RULE",
        ),
    ] = []  # noqa: RUF012
    alert_topic: Annotated[str, _alerts("Where to publish alerts; '' for nowhere.", "TOPIC")] = (
        "streammetrics/{name}/alerts"
    )
    webhook: Annotated[str | None, _alerts("Where to POST alerts as JSON.", "URL")] = None
    reference: Annotated[int, _alerts("Drift is from the first N predictions.", "N")] = 1000

    def __post_init__(self) -> None:
        super().__post_init__()
        if any(c.rule.key == "label_silence" for c in self.conditions()) and not self.id:
            raise InputError("label_silence is for labels that come apart, on --label-topic")
        if self.webhook is not None:
            check_url(self.webhook)
        if self.reference < 1:
            raise InputError("--reference is a number of predictions, at least 1")
        if re.search("[+#\0]", self.alert_topic):
            raise InputError(f"--alert-topic {brief(self.alert_topic)} must not hold + or #")

    def conditions(self) -> list["Condition"]:
        keys = ["n", *self.suite().members, "drift", "rejected", *SILENCES]
        try:
            found = [Condition.parse(text, keys, grouped=bool(self.by)) for text in self.alert]
        except ValueError as error:
            raise InputError(str(error)) from None
        return list(dict.fromkeys(found))


@dataclass(frozen=True)
class Condition:
    """A rule, and where it holds."""

    name: str
    rule: Rule
    overall: bool
    per: str | None
    """Either "group" or "topic", if the rule holds for each of those."""

    @classmethod
    def parse(cls, text: str, keys: list[str], grouped: bool) -> Self:
        parts = _SCOPE.fullmatch(" ".join(text.split()))
        assert parts
        body, scope = parts[1], (parts[2] or "").lower()
        if silence := _SILENCE.fullmatch(body):
            key, comparison, span = silence.groups()
            if comparison[0] == "<":
                raise ValueError(f"rule {text!r}: silence is trouble when long; write {key} > 5m")
            seconds = sm.seconds(span, f"rule {text!r}:")
            rule = Rule.parse(f"{key} > {seconds}", keys)
            name = f"{rule.key} > {span}"
        else:
            rule = Rule.parse(body, keys)
            name = str(rule)

        splits = rule.key not in ("rejected", "label_silence")
        if scope == "per topic" and rule.key != "silence":
            raise ValueError(f"rule {text!r}: only silence goes per topic; group with --by @topic")
        if scope == "per group" and not (grouped and splits):
            reason = "needs --by" if splits else f"cannot go with {rule.key}"
            raise ValueError(f"rule {text!r}: 'per group' {reason}")
        if not scope:
            return cls(name, rule, True, "group" if grouped and splits else None)
        per = None if scope == "overall" else scope.removeprefix("per ")
        return cls(f"{name} {scope}", rule, per is None, per)
