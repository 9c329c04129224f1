"""Whether a figure is past its limit by more than chance, however often one looks.

The mean of a moving window strays z standard errors to one side about z·φ(z) times per window
(it is a Slepian process): far more often than one look finds it there. Tests are sized by that.
"""

import functools
import math
from typing import Any, Literal, NamedTuple

from streammetrics.monitoring.rules import SHARES, Rule

State = Literal["ok", "suspect", "firing"]
SEVERITY = {"ok": 0, "suspect": 1, "firing": 2}

# False alarms per window to aim for. The promise is 0.001; the rest allows for approximations,
# of which a plain count of samples needs the fewest.
_RISK, _RISK_OF_A_COUNT = 0.0007, 0.0009
_Z_TO_RECOVER = 3.0


class Verdict(NamedTuple):
    state: State = "ok"
    value: float = math.nan
    proof: float = math.nan
    """While firing, the latest value that was bad beyond doubt."""


def judge(
    rule: Rule, figure: Any, before: Verdict, looks: float = 1.0, factor: float = 1.0
) -> Verdict:
    """The next verdict on a figure, which has a metric's `get`, `interval` and `n`.

    `looks` is how many moving windows share one allowance of false alarms. `factor` is how many
    times the figure's variance exceeds what its interval assumes; above 1, it needs `widened` too.

    An alert ends only when the value is within the limit and clearly better than its proof. So it
    does not flap about the limit, nor end because the window has run low on samples.
    """
    value = figure.get()
    # No chance explains a largest error, or the one mistake that breaks "accuracy < 1".
    if rule.key == "max_error" or (rule.key in SHARES and not SHARES[rule.key] < rule.limit < 1):
        return judge_fact(rule, value, before)
    if rule.breached(value):
        risk = _RISK_OF_A_COUNT if rule.key in ("accuracy", "rejected") else _RISK
        z = _sigmas(risk / round(looks, 1))
        if _is_beyond(rule.key, figure, value, rule.limit, z, factor):
            return Verdict("firing", value, value)
        if before.state != "firing":
            return Verdict("suspect", value)
    elif before.state != "firing" or _is_beyond(
        rule.key, figure, value, before.proof, _Z_TO_RECOVER, factor
    ):
        return Verdict("ok", value)
    return Verdict("firing", value, before.proof)


def judge_fact(rule: Rule, value: float, before: Verdict, margin: float = 0.0) -> Verdict:
    """For a value that is not an estimate. Its alert ends once it is `margin` inside the limit."""
    if before.state == "firing":
        bad = math.isnan(value) or rule.breached(value) or abs(value - rule.limit) < margin
    else:
        bad = rule.breached(value)
    return Verdict("firing" if bad else "ok", value)


@functools.lru_cache(256)
def _sigmas(risk: float) -> float:
    """The z at which z·φ(z) is `risk`."""
    z = 4.0
    for _ in range(8):
        z = math.sqrt(2 * math.log(z / risk / math.sqrt(math.tau)))
    return z


def _is_beyond(key: str, figure: Any, value: float, mark: float, z: float, factor: float) -> bool:
    """Whether `value` lies at least `z` standard errors from `mark`."""
    # So few samples could all fall on one side by chance, and then understate their spread.
    if math.isnan(value) or (key not in SHARES and figure.n * math.log(4) < z * z):
        return False
    least, level = SHARES.get(key, math.inf), math.erf(z / math.sqrt(2))
    if not least < mark < 1:
        low, high = figure.interval(level) if factor == 1 else figure.widened(level, factor)
        return bool(mark < low or mark > high)
    low, high = figure.interval(level)
    # This far out, a proportion's skew makes Wilson's interval wrong severalfold. It still tells
    # the effective sample size, with which the likelihood ratio is close to exact.
    end = low if value > mark else high
    seen, end, mark = ((share - least) / (1 - least) for share in (value, end, mark))
    if seen == end or seen < 0:
        return False
    n = z * z * end * (1 - end) / (seen - end) ** 2 / factor
    pairs = (seen, mark), (1 - seen, 1 - mark)
    squared = 2 * n * sum(p * math.log(p / q) for p, q in pairs if p > 0)
    # A window's count rises to k about (k − np) × P(k) times per window (Wallenstein and Neff).
    # By Stirling's formula that is wald × φ(√squared), which is to be at most z·φ(z).
    wald = n * abs(seen - mark) / math.sqrt(max(n * seen * (1 - seen), 1 / math.tau))
    return bool(squared > 4 and squared - 2 * math.log(wald / z) >= z * z)
