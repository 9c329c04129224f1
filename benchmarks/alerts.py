"""How often alerts cry wolf, and how surely they catch a real fall, by simulation.

A model that is exactly on its limit is watched for many windows. Then it is made worse by six
standard errors of the window's value, and given one window to fire.
"""

import itertools
import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

import streammetrics as sm
from benchmarks.timing import QUICK, table
from streammetrics.monitoring import Rule
from streammetrics.monitoring.alert import assess
from streammetrics.monitoring.evidence import Verdict

Model = Callable[[np.random.Generator, int, float], tuple[Any, Any]]
"""Draws n truths and predictions. Its last argument is the harm done: 0 for none, up to 1."""


def classifier(positives: float, separation: float) -> Model:
    """Calibrated while unharmed; harm brings the classes' scores together."""

    def draw(rng: np.random.Generator, n: int, harm: float) -> tuple[Any, Any]:
        y = rng.random(n) < positives
        x = rng.standard_normal(n) + (y - 0.5) * separation * (1 - harm)
        return y, 1 / (1 + np.exp(-separation * x) * (1 - positives) / positives)

    return draw


def regressor(freedom: float = 1000, shift: bool = False) -> Model:
    """Errors follow Student's t; harm widens them or, with `shift`, moves them."""

    def draw(rng: np.random.Generator, n: int, harm: float) -> tuple[Any, Any]:
        y, error = rng.normal(30, 3, n), rng.standard_t(freedom, n)
        return y, y + (error + 3 * harm if shift else error * (1 + 3 * harm))

    return draw


def five_classes(rng: np.random.Generator, n: int, harm: float) -> tuple[Any, Any]:
    y = rng.choice(5, n, p=[0.4, 0.25, 0.15, 0.1, 0.1])
    return y, np.where(rng.random(n) < 0.2 + 0.8 * harm, rng.integers(5, size=n), y)


BALANCED, RARE = classifier(0.5, 2.56), classifier(0.1, 2.56)
WINDOWS: dict[str, Callable[[sm.Metric, int], sm.Metric]] = {
    "Rolling": lambda suite, size: sm.Rolling(suite, size=size),
    "Sliding": lambda suite, size: sm.Sliding(suite, period=size),
    "Tumbling": lambda suite, size: sm.Tumbling(suite, period=size, keep=1),
    # Its effective sample size is then `size`.
    "Fading": lambda suite, size: sm.Fading(suite, half_life=size * math.log(2) / 2),
}


@dataclass
class Case:
    key: str
    suite: Callable[[], sm.Suite]
    model: Model
    size: int = 1000
    window: str = "Rolling"
    groups: int = 0
    note: str = ""
    population: int = 2_000_000

    def __post_init__(self) -> None:
        self.rng = np.random.default_rng(1)
        self.sign = -1 if self.suite()[self.key].higher_is_better else 1

    def value(self, rng: np.random.Generator, n: int, harm: float) -> float:
        suite = self.suite()
        suite.update_many(*self.model(rng, n, harm))
        return suite[self.key].get()

    @cached_property
    def limit(self) -> float:
        return self.value(np.random.default_rng(0), self.population, 0)

    @cached_property
    def error(self) -> float:
        return float(np.std([self.value(self.rng, self.size, 0) for _ in range(2000)]))

    def harm(self, errors: float) -> float:
        """The harm that worsens the value by so many standard errors."""
        low, high = 0.0, 1.0
        for _ in range(10):
            harm = (low + high) / 2
            value = self.value(np.random.default_rng(0), self.population // 4, harm)
            worse = self.sign * (value - self.limit) > errors * self.error
            low, high = (low, harm) if worse else (harm, high)
        return (low + high) / 2

    def watch(self, harms: Iterator[float]) -> Iterator[int]:
        """Run a window at each harm, and yield how often the alert began to fire in it.

        The alert is checked after every sample while the value is near firing, and after larger
        steps where it is too far away to get there. Other groups only share the allowance.
        """
        window: Any = WINDOWS[self.window](self.suite(), self.size)
        timed = self.window in ("Sliding", "Tumbling")
        rule = Rule.parse(f"{self.key} {'<' if self.sign < 0 else '>'} {self.limit}")
        verdict = Verdict()
        for turn, harm in enumerate(harms):
            y, p = self.model(self.rng, self.size, harm)
            t = np.arange(self.size) + turn * self.size
            start = fired = 0
            while start < self.size:
                n = max(window.n, 1) if self.window == "Tumbling" else self.size
                errors = self.sign * (verdict.value - self.limit) / self.error
                room = 3.2 - errors * math.sqrt(n / self.size)
                step = int(n * min(room / 6, 0.7) ** 2 / 2) if room > 0 else 1
                part = slice(start, start + max(step, 1))
                window.update_many(y[part], p[part], **{"t": t[part]} if timed else {})
                before, verdict = verdict, assess(rule, window, verdict, self.groups or 1)
                fired += verdict.state == "firing" != before.state
                start = part.stop
            yield fired

    def false_alarms(self, windows: int) -> int:
        return sum(self.watch(itertools.repeat(0.0, windows)))

    def power(self, trials: int) -> float:
        harm, before = self.harm(6), 3 if self.window == "Fading" else 1
        runs = (list(self.watch(iter([0.0] * before + [harm]))) for _ in range(trials))
        return sum(any(run) for run in runs) / trials


def cases() -> Iterator[Case]:
    for size in (100, 200, 500, 1000, 5000):
        yield Case("accuracy", sm.Binary, BALANCED, size)
    for window in ("Sliding", "Tumbling", "Fading"):
        yield Case("accuracy", sm.Binary, BALANCED, window=window)
    for groups in (10, 1000):
        yield Case("accuracy", sm.Binary, BALANCED, groups=groups)
    for key in ("f1", "roc_auc", "log_loss", "mcc"):
        yield Case(key, sm.Binary, BALANCED)
    for key in ("f1", "recall", "precision", "roc_auc", "average_precision"):
        yield Case(key, sm.Binary, RARE, note="10% positive")
    yield Case("macro_f1", sm.Multiclass, five_classes, note="5 classes")
    for key in ("mae", "rmse", "r2"):
        yield Case(key, sm.Regression, regressor())
        yield Case(key, sm.Regression, regressor(5), note="heavy tails")
    yield Case("pearson", sm.Regression, regressor(5), note="heavy tails")
    yield Case("bias", sm.Regression, regressor(shift=True))


def row(case: Case) -> list[object]:
    windows, trials = (20, 5) if QUICK else (10_000, 500)
    if QUICK:
        case.population = 20_000
    alarms = case.false_alarms(windows)
    rule = f"{case.key} {'<' if case.sign < 0 else '>'} {case.limit:.3g}"
    note = f"one of {case.groups:,} groups" if case.groups else case.note
    return [
        f"{rule}, {note}" if note else rule,
        f"{case.window} {case.size:,}",
        f"{alarms} in {windows:,}",
        f"{case.power(trials):.0%}",
    ]


if __name__ == "__main__":
    wanted = [word for word in sys.argv[1:] if not word.startswith("-")]
    chosen = [case for case in cases() if not wanted or case.key in wanted]
    header = ["rule", "window", "false alarms, in windows", "a fall of 6 errors is caught"]
    table("Alerts", header, map(row, chosen[:: 6 if QUICK else 1]))
