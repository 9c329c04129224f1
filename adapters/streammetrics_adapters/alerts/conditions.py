"""A monitor's rules: what each watches, where it holds, and how long it must last."""

import re
from dataclasses import dataclass, replace
from typing import Literal

import streammetrics as sm
from streammetrics.monitoring import Rule
from streammetrics.monitoring.rules import ESTIMATED

from ..errors import brief, nearest
from ..options import Options
from ..records.frame import FEATURE, PRED
from ..signals.estimates import Estimator
from ..signals.summary import has_positives

Kind = Literal["metric", "silence", "rejected", "coverage", "signal", "estimate", "verdict"]

SILENCES = ("silence", "label_silence")
_SHARES = ("rejected", "label_coverage", "missing", "positive_share")

_ENDING = re.compile(r"(.*)\s(?:(overall|per group|per topic)|for (\d[\w. ]*))", re.IGNORECASE)
_SILENCE = re.compile(r"(\w*silence) ?([<>]=?) ?(.*)", re.IGNORECASE)
_FEATURE = re.compile(r"(\w+) ?\((.*)\)( ?[<>].*)")
_VERDICT = re.compile(r"verdict ?(?:\( ?(\w+) ?\))? ?(?:==?|is ) ?(\w+)", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Condition:
    body: str
    """The rule as it is shown, without its endings."""
    key: str
    """What it watches, such as `f1` or `drift(vibration)`."""
    kind: Kind
    rule: Rule
    """For a verdict, this compares the challenger's gain on a key with 0."""
    higher_is_better: bool = True
    """For a verdict, whether the gain is the challenger's value minus the champion's."""
    name: str = ""
    overall: bool = True
    per: str | None = None
    """What else it holds for: each "group", "topic" or "challenger"."""
    hold: float = 0.0
    """The seconds that trouble must last before it fires."""

    @property
    def drifting_column(self) -> str | None:
        """The column of the records whose drift it watches, if any."""
        if self.kind != "signal" or self.rule.key != "drift":
            return None
        return PRED if self.key == "drift" else FEATURE + self.key[len("drift(") : -1]

    @property
    def is_share(self) -> bool:
        """Whether it watches a share of records."""
        return self.kind == "coverage" or self.rule.key in _SHARES


def parse_condition(text: str, options: Options) -> Condition:
    """Raises ValueError."""
    body, scope, lasting = " ".join(text.split()), "", ""
    while (ending := _ENDING.fullmatch(body)) and not (scope if ending[2] else lasting):
        body, scope, lasting = ending[1], (ending[2] or scope).lower(), ending[3] or lasting
    condition = _parse_body(body, options)
    key, kind = condition.key, condition.kind
    splits = kind in ("metric", "coverage", "signal") or key == "silence"
    if scope == "per topic" and key != "silence":
        raise ValueError(f"rule {text!r}: only silence goes per topic; group with --by @topic")
    if scope == "per group" and not (options.by and splits):
        reason = "needs --by" if splits else f"cannot go with {key}"
        raise ValueError(f"rule {text!r}: 'per group' {reason}")
    per: str | None
    if kind == "verdict":
        overall, per = False, "challenger"
    elif scope:
        overall, per = scope == "overall", None if scope == "overall" else scope[len("per ") :]
    else:
        overall, per = True, "group" if options.by and splits else None
    name = " ".join(filter(None, [condition.body, scope, lasting and f"for {lasting}"]))
    hold = sm.seconds(lasting, f"rule {text!r}:") if lasting else 0.0
    return replace(condition, name=name, overall=overall, per=per, hold=hold)


def _parse_body(text: str, options: Options) -> Condition:
    if text.lower().startswith("verdict"):
        return _parse_verdict(text, options)
    kinds = _kinds(options)
    if silence := _SILENCE.fullmatch(text):
        key, comparison, span = silence.groups()
        if comparison[0] == "<":
            raise ValueError(f"rule {text!r}: silence is trouble when long; write {key} > 5m")
        rule = Rule.parse(f"{key} > {sm.seconds(span, f'rule {text!r}:')}", kinds)
        return Condition(body=f"{rule.key} > {span}", key=rule.key, kind="silence", rule=rule)
    if parts := _FEATURE.fullmatch(text):
        rule = Rule.parse(parts[1] + parts[3], ["drift", "missing"])
        if (feature := parts[2].strip()) not in options.feature:
            hint = nearest(feature, options.feature) if options.feature else "none is given"
            raise ValueError(f"rule {text!r}: {brief(feature)} is not a --feature; {hint}")
        key, kinds[rule.key] = f"{rule.key}({feature})", "signal"
    elif text.lower().startswith("missing"):
        raise ValueError(f"rule {text!r}: name the --feature, as in 'missing(vibration) > 5%'")
    else:
        rule = Rule.parse(text, kinds)
        key = rule.key
    body = key + str(rule).removeprefix(rule.key)
    condition = Condition(body=body, key=key, kind=kinds[rule.key], rule=rule)
    if condition.is_share and rule.limit > 1:
        raise ValueError(f"rule {text!r}: {key} is never above 1; write 0.8 or 80%, not 80")
    if condition.kind == "coverage" and not options.id:
        raise ValueError(f"rule {text!r}: {key} is for labels that come apart, paired by --id")
    return condition


def _kinds(options: Options) -> dict[str, Kind]:
    """The keys that a rule may name. A suite's own key comes before another of the same name."""
    task, members = options.description(), options.suite().members
    kinds: dict[str, Kind] = dict.fromkeys(["n", *members], "metric")
    kinds |= dict.fromkeys(SILENCES, "silence")
    kinds |= {"rejected": "rejected", "label_coverage": "coverage"}
    kinds.setdefault("coverage", "coverage")
    kinds["drift"] = "signal"
    if has_positives(task):
        kinds["positive_share"] = "signal"
    return kinds | {ESTIMATED + key: "estimate" for key in Estimator(options).members}


def _parse_verdict(text: str, options: Options) -> Condition:
    parts = _VERDICT.fullmatch(text)
    if not parts or (verdict := parts[2].lower()) not in ("better", "worse"):
        raise ValueError(f"rule {text!r}: write 'verdict = worse' or 'verdict(roc_auc) = better'")
    if len(options.pred) < 2 and not options.model:
        raise ValueError(
            f"rule {text!r}: a verdict needs several models; repeat --pred, or --model"
        )
    suite = options.suite()
    metric = (parts[1] or options.description().headline[0]).lower()
    ranked = [key for key in suite.members if suite[key].higher_is_better is not None]
    if metric not in ranked:
        raise ValueError(f"rule {text!r}: no verdict on {metric!r}; {nearest(metric, ranked)}")
    key = f"verdict({metric})" if parts[1] else "verdict"
    rule = Rule(metric, ">" if verdict == "better" else "<", 0.0)
    higher = bool(suite[metric].higher_is_better)
    return Condition(
        body=f"{key} = {verdict}", key=key, kind="verdict", rule=rule, higher_is_better=higher
    )
