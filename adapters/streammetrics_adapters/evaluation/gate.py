"""The rules of `--fail-if`, on a metric or on the verdict on a challenger."""

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple, get_args

from streammetrics.monitoring.rules import Rule

from ..breakdown import Breakdown, Contest, Verdict, measure
from ..errors import InputError, brief, nearest

_VERDICT = re.compile(r"\s*verdict\s*(?:\(\s*(\w+)\s*\))?\s*(==?|!=|is not|is)\s*(\w+)\s*")


class VerdictRule(NamedTuple):
    key: str | None
    negated: bool
    verdict: str

    def __str__(self) -> str:
        subject = f"verdict({self.key})" if self.key else "verdict"
        return f"{subject} {'!=' if self.negated else '='} {self.verdict}"


GateRule = Rule | VerdictRule


def parse_rule(text: str, keys: Collection[str]) -> GateRule:
    if not text.strip().lower().startswith("verdict"):
        try:
            return Rule.parse(text, ["n", *keys])
        except ValueError as error:
            raise InputError(f"--fail-if: {error}") from None
    parts = _VERDICT.fullmatch(text.lower())
    if not parts or parts[3] not in get_args(Verdict):
        raise InputError(
            f"--fail-if: {brief(text)} is not a rule; "
            "write 'verdict = worse' or 'verdict(roc_auc) != better'"
        )
    if parts[1] and parts[1] not in keys:
        raise InputError(f"--fail-if: there is no metric {parts[1]!r}; {nearest(parts[1], keys)}")
    return VerdictRule(parts[1], parts[2] in ("!=", "is not"), parts[3])


def failures(
    rules: Sequence[GateRule], parts: Mapping[str, Breakdown], contests: Sequence[Contest]
) -> Iterator[str]:
    """The rules that a model breaks. An undefined figure breaks them: it shows nothing good."""
    on_metrics = [rule for rule in rules if isinstance(rule, Rule)]
    for name, part in parts.items() if on_metrics else ():
        values = measure(part.whole, intervals=0).values
        of = f" of {name!r}" if len(parts) > 1 else ""
        for rule in on_metrics:
            if math.isnan(value := values[rule.key]):
                yield f"{rule}: {rule.key}{of} is undefined"
            elif rule.breached(value):
                yield f"{rule}: {rule.key}{of} is {value:.12g}"
    for each in [rule for rule in rules if isinstance(rule, VerdictRule)]:
        if not contests:
            raise InputError(f"--fail-if '{each}' needs several models; repeat --pred, or --model")
        for contest in contests:
            key = each.key or contest.key
            about = f"{each}: by {key}, {contest.challenger!r} against {contest.champion!r} is"
            if math.isnan(contest.differences[key]):
                yield f"{about} undefined"
            elif (contest.verdicts[key] == each.verdict) != each.negated:
                yield f"{about} {contest.verdicts[key].replace('unknown', 'not known yet')}"
