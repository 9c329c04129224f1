"""Conditions such as ``f1 < 0.8``, which say when a figure is bad."""

import difflib
import math
import operator
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_RULE = re.compile(r"\s*(\w+)\s*([<>]=?)\s*([^\s%]+)\s*(%?)\s*")

ESTIMATED = "estimated_"
"""What a rule on an `Estimate` puts before a key."""

# The keys that vary as a proportion does, with their lowest values.
SHARES = {"mcc": -1.0, "cohen_kappa": -1.0} | {
    prefix + key: 0.0
    for prefix in ("", "macro_", "micro_", "weighted_")
    for key in (
        *("accuracy", "balanced_accuracy", "precision", "recall", "specificity", "fpr"),
        *("f1", "jaccard", "npv", "top_k_accuracy", "roc_auc", "average_precision", "rejected"),
    )
}


@dataclass(frozen=True)
class Rule:
    """A key, a comparison and a limit. The rule describes trouble, not health.

    >>> rule = Rule.parse("F1 < 80%")
    >>> str(rule), rule.breached(0.75)
    ('f1 < 0.8', True)
    """

    key: str
    comparison: str
    limit: float

    @classmethod
    def parse(cls, text: str, keys: Collection[str] | None = None) -> Self:
        """Read a rule, on one of `keys` if they are given. Raises ValueError."""
        match = _RULE.fullmatch(text)
        if not match:
            raise ValueError(
                f"{text!r} is not a rule; write a metric, one of < <= > >= and a limit, "
                "such as 'f1 < 0.8'"
            )
        key, comparison, number, percent = match.groups()
        key = key.lower()
        if keys is not None and key not in keys:
            nearest = difflib.get_close_matches(key, keys, n=1)
            hint = f"did you mean {nearest[0]!r}?" if nearest else f"there are: {', '.join(keys)}"
            raise ValueError(f"rule {text!r}: there is no metric {key!r} here; {hint}")
        try:
            # Scaling in the text keeps 7% at exactly 0.07.
            limit = float(f"{number}e-2" if percent else number)
        except ValueError:
            limit = math.nan
        if not math.isfinite(limit):
            raise ValueError(f"rule {text!r}: {number!r} is not a number such as 0.8 or 80%")
        if limit > 1 and (key.removeprefix(ESTIMATED) in SHARES or key == "drift"):
            raise ValueError(f"rule {text!r}: {key} is never above 1; write 0.8 or 80%, not 80")
        return cls(key, comparison, limit)

    def breached(self, value: float) -> bool:
        """Whether `value` is on the bad side of the limit. NaN is on neither side."""
        return bool(_COMPARISONS[self.comparison](value, self.limit))

    def __str__(self) -> str:
        return f"{self.key} {self.comparison} {self.limit:.12g}"
