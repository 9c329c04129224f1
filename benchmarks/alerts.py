"""How often alerts cry wolf, and how surely they catch a real fall, by simulation.

A model that is exactly on its limit is watched for many windows. Then it is made worse by six
standard errors of the window's value, and given one window to fire. `--soak` runs five
times as many windows, and the names of keys, or "runs", pick cases. Runs are errors whose cause is
correlated from one sample to the next, and those cases first get 30 windows to learn in. More
tables give the error of `Estimate` under a shift of the inputs, and what all this costs.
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
from benchmarks.intervals import softmax, wandering
from benchmarks.timing import QUICK, best, duration, table
from streammetrics.monitoring import Rule
from streammetrics.monitoring.alert import assess
from streammetrics.monitoring.estimate import HEADLINES
from streammetrics.monitoring.evidence import Verdict
from streammetrics.monitoring.noise import Noise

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


def in_runs(rho: float, numbers: bool = False) -> Model:
    """An accuracy of 0.9, or standard normal errors, that follow a wandering value."""

    def draw(rng: np.random.Generator, n: int, harm: float) -> tuple[Any, Any]:
        x = wandering(rng, n, rho)
        if numbers:
            return np.full(n, 30.0), 30 + x * (1 + 3 * harm)
        return np.ones(n), (x < 1.2816 - 3 * harm) * 1.0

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
    learning: int = 0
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
        verdict, noise = Verdict(), Noise()
        for turn, harm in enumerate(harms):
            y, p = self.model(self.rng, self.size, harm)
            t = np.arange(self.size) + turn * self.size
            start = fired = 0
            while start < self.size:
                n = max(window.n, 1) if self.window == "Tumbling" else self.size
                errors = self.sign * (verdict.value - self.limit) / self.error
                room = 3.2 - errors * math.sqrt(n / self.size)
                room = max(room, 1.0) if self.learning else room  # runs make a smoother figure
                step = int(n * min(room / 6, 0.7) ** 2 / 2) if room > 0 else 1
                part = slice(start, start + max(step, 1))
                window.update_many(y[part], p[part], **{"t": t[part]} if timed else {})
                before, verdict = verdict, assess(rule, window, verdict, self.groups or 1, noise)
                fired += verdict.state == "firing" != before.state
                start = part.stop
            yield fired

    def false_alarms(self, windows: int) -> int:
        """In streams of up to 200 windows where there are runs, so that young ones count too."""
        length = min(windows, 200) if self.learning else windows
        streams = (
            self.watch(iter([0.0] * (self.learning + length))) for _ in range(windows // length)
        )
        return sum(sum(list(stream)[self.learning :]) for stream in streams)

    def early_alarms(self, streams: int) -> int:
        return sum(sum(self.watch(itertools.repeat(0.0, self.learning))) for _ in range(streams))

    def power(self, trials: int) -> float:
        harm, before = self.harm(6), self.learning or (3 if self.window == "Fading" else 1)
        runs = (list(self.watch(iter([0.0] * before + [harm]))) for _ in range(trials))
        return sum(any(run[-2:]) for run in runs) / trials


def cases() -> Iterator[Case]:
    for size in (100, 200, 500, 1000):
        yield Case("accuracy", sm.Binary, BALANCED, size)
    for window in ("Sliding", "Tumbling", "Fading"):
        yield Case("accuracy", sm.Binary, BALANCED, window=window)
    for groups in (10, 100):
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
    for rho in (0, 0.5, 0.8, 0.95):
        yield Case("accuracy", sm.Binary, in_runs(rho), note=f"runs of {rho}", learning=30)
    yield Case("mae", sm.Regression, in_runs(0.95, True), note="runs of 0.95", learning=30)


def row(case: Case) -> list[object]:
    windows, trials = (100, 5) if QUICK else (10_000, 500) if "--soak" in sys.argv else (2000, 100)
    if QUICK:
        case.population = 20_000
    rule = f"{case.key} {'<' if case.sign < 0 else '>'} {case.limit:.3g}"
    note = f"{case.groups} groups" if case.groups else case.note
    return [
        f"{rule}, {note}" if note else rule,
        f"{case.window} {case.size:,}",
        # Independent groups, each watched for a part of the windows.
        f"{case.false_alarms(windows)} in {windows // (case.groups or 1):,}",
        f"{case.power(trials):.0%}",
        f"{case.early_alarms(trials // 3)} in {trials // 3 * 30:,}" if case.learning else "",
    ]


def sigmoid(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))


def estimate_errors() -> Iterator[list[object]]:
    """The input moves from N(0, 1) to N(0.5, 0.7²). Each cell is the mean error of 20 trials."""
    rng = np.random.default_rng(0)

    def measured(x: Any) -> sm.Binary:
        suite = sm.Binary()
        suite.update_many(rng.random(len(x)) < chance(x), score(x))
        return suite

    for name, chance, score in [  # noqa: B007
        ("calibrated", lambda x: sigmoid(2 * x), lambda x: sigmoid(2 * x)),
        ("overconfident", lambda x: sigmoid(1.5 * x), lambda x: sigmoid(5 * x + 1)),
        ("timid, sharp boundary", lambda x: np.where(x > 0, 0.97, 0.03), sigmoid),
        (
            "7% positive, scores too high",
            lambda x: sigmoid(2 * x - 4),
            lambda x: sigmoid(2 * x - 2),
        ),
    ]:
        shifted = rng.normal(0.5, 0.7, 5000 if QUICK else 1_000_000)
        truth = measured(shifted).get()
        for labels in (2000,) if QUICK else (2000, 20_000, 200_000):
            errors = []
            for _ in range(1 if QUICK else 20):
                estimate = sm.Estimate(labelled := measured(rng.normal(0, 1, labels)))
                estimate.update_many(score(rng.choice(shifted, 50_000)))
                found = estimate.get(), labelled.get()
                errors.append([[abs(f[key] - truth[key]) for key in HEADLINES] for f in found])
            estimated, stale = np.mean(errors, axis=0)
            yield [name, f"{labels:,}", *(f"{e:.4f}" for e in estimated), f"{stale.max():.3f}"]


def multiclass_errors() -> Iterator[list[object]]:
    """Four inputs move and narrow. Each cell is the mean error of 10 trials, from 20,000 labels."""
    rng, n = np.random.default_rng(0), 2000 if QUICK else 20_000
    for name, classes, confidence, offset in [
        ("calibrated", 5, 1, 0),
        ("3 times too confident", 5, 3, 0),
        ("3 times too confident", 10, 3, 0),
        ("half as confident as is right", 10, 0.5, 0),
        ("twice too confident, and biased by class", 5, 2, 0.7),
    ]:
        errors = []
        for _ in range(1 if QUICK else 10):
            weights, bias = rng.normal(0, 1.2, (4, classes)), rng.normal(0, offset, classes)
            labelled, truth = sm.Multiclass(), sm.Multiclass()
            for suite, centre, spread in (labelled, 0, 1), (truth, [0.5, 0, -0.3, 0], 0.7):
                z = rng.normal(centre, spread, (n, 4)) @ weights
                p = softmax(confidence * (z + bias))
                suite.update_many((z + rng.gumbel(size=z.shape)).argmax(axis=1), p)
            estimate = sm.Estimate(labelled)
            estimate.update_many(p)
            found = [(estimate, "accuracy"), (estimate, "macro_f1"), (labelled, "accuracy")]
            errors.append([abs(source[key].get() - truth[key].get()) for source, key in found])
        yield [name, classes, *(f"{error:.3f}" for error in np.mean(errors, axis=0))]


def costs() -> Iterator[list[str]]:
    n = 2000 if QUICK else 200_000
    y, p = (column.tolist() for column in BALANCED(np.random.default_rng(0), n, 0))
    labelled = sm.Binary()
    labelled.update_many(y, p)

    def each(take: Callable[[float], object]) -> Callable[[], object]:
        return lambda: list(map(take, p))

    def checked(rule: str) -> Callable[[], None]:
        def run() -> None:
            alert = sm.Alert(window := sm.Rolling(sm.Binary(), size=1000), rule)
            for pair in zip(y, p, strict=True):
                window.update(*pair)
                alert.check()

        return run

    for name, run in [
        ("`update` and `check`, well within the limit", checked("accuracy < 0.8")),
        ("`update` and `check`, past the limit", checked("accuracy < 0.95")),
        ("`Estimate.update`", each(sm.Estimate(labelled).update)),
        ("`Drift.update`", each(sm.Drift(1000).update)),
    ]:
        yield [name, duration(best(run, rounds=3)[0] / n)]


def main() -> None:
    every = list(cases())
    chosen = [case for case in every if {case.key, case.note.partition(" ")[0]} & set(sys.argv)]
    header = ["rule", "window", "false alarms, in windows", "a fall of 6 errors is caught"]
    header.append("false alarms while learning")
    table("Alerts", header, map(row, chosen or every[:: 6 if QUICK else 1]))
    if not chosen:
        header = ["model", "labels", *HEADLINES, "worst error of the old figures"]
        table("Error of the estimate after a shift of the inputs", header, estimate_errors())
        header = ["model", "classes", "accuracy", "macro_f1", "error of the old accuracy"]
        table("Error of the estimate for many classes", header, multiclass_errors())
        table("Cost per sample", ["what", "time"], costs())


if __name__ == "__main__":
    main()
