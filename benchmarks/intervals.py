"""How often 95% intervals hold the truth, and how wide they are, by simulation.

The ideal width is that of the middle 95% of the values over all trials. The truth is the value of
one stream of two million samples. A last table asks `Paired` for its winner after every sample.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import streammetrics as sm
from benchmarks.timing import QUICK, table

TRIALS, POPULATION = (10, 50_000) if QUICK else (500, 2_000_000)
Stream = Callable[[np.random.Generator, int], tuple[Any, ...]]


def wandering(rng: np.random.Generator, n: int, rho: float) -> Any:
    """Standard normal values, each correlated by `rho` with the one before."""
    kernel = rho ** np.arange(150.0) if rho else np.ones(1)
    noise = rng.normal(size=n + len(kernel) - 1)
    return np.convolve(noise, kernel / np.linalg.norm(kernel), "valid")


def softmax(z: Any) -> Any:
    odds = np.exp(z - z.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def weighted_errors(rng: np.random.Generator, n: int) -> tuple[Any, ...]:
    amount = rng.lognormal(0, 1, n)
    return np.zeros(n), np.sqrt(amount) * rng.normal(size=n), amount


def downsampled(rng: np.random.Generator, n: int) -> tuple[Any, ...]:
    y = rng.random(n) < 0.5
    return y, rng.normal(2.5 * y), np.where(y, 1.0, 100.0)


def well_ranked(rng: np.random.Generator, n: int) -> tuple[Any, ...]:
    y = rng.random(n) < 0.05
    return y, rng.normal(2.9 * y)


def lognormal(rng: np.random.Generator, n: int) -> tuple[Any, ...]:
    y = rng.lognormal(size=n)
    return y, rng.normal(y)


def scores(rng: np.random.Generator, n: int, rho: float) -> tuple[Any, ...]:
    y = rng.random(n) < 0.4
    return y, 1 / (1 + np.exp((1 - 2 * y) * (1.28 + wandering(rng, n, rho))))


def errors(rng: np.random.Generator, n: int, rho: float) -> tuple[Any, ...]:
    y = 20 + 2 * wandering(rng, n, rho)
    return y, y + wandering(rng, n, rho)


def two_scores(rng: np.random.Generator, n: int, gain: float = 0.06) -> tuple[Any, ...]:
    y, common = rng.random(n) < 0.3, rng.normal(size=n)
    logits = (separation * y - 1 + rng.normal(common, 0.2) for separation in (1.5, 1.5 + gain))
    return y, tuple(1 / (1 + np.exp(-z)) for z in logits)


def two_forecasts(rng: np.random.Generator, n: int, rho: float) -> tuple[Any, ...]:
    y, common = rng.normal(20, 3, n), rng.normal(size=n)
    return y, tuple(y + common + wandering(rng, n, rho) / 2 for _ in range(2))


def coverage(make: Callable[[], Any], stream: Stream, n: int, keys: str) -> list[str]:
    """For each key, the share of intervals that hold the truth, and their width over the ideal."""
    rng, whole = np.random.default_rng(0), make().snapshot()
    whole.update_many(*stream(rng, POPULATION))
    found = []
    for _ in range(TRIALS):
        metric = make()
        metric.update_many(*stream(rng, n))
        found.append([(metric[key].get(), *metric[key].interval()) for key in keys.split()])
    cells = []
    for key, (values, low, high) in zip(keys.split(), np.transpose(found, (1, 2, 0)), strict=True):
        covered = np.mean((low <= whole[key].get()) & (whole[key].get() <= high))
        width = np.median(high - low) / np.ptp(np.quantile(values, [0.025, 0.975]))
        cells.append(f"{covered:.0%}, {width:.2f}x")
    return cells


def independent() -> Iterator[list[object]]:
    ranking = partial(sm.Binary, predictions="score")
    for name, make, stream, n, key in [
        ("errors grow with lognormal weights", sm.Regression, weighted_errors, 4800, "mae"),
        ("1 negative in 100 kept", ranking, downsampled, 1000, "average_precision"),
        ("0.98, with 25 positives", ranking, well_ranked, 500, "roc_auc"),
        ("a lognormal truth", sm.Regression, lognormal, 1000, "r2"),
    ]:
        yield [key, name, f"{n:,}", *coverage(make, stream, n, key)]


def in_runs() -> Iterator[list[object]]:
    for rho in (0, 0.5, 0.8, 0.95):
        binary, regression = (partial(sm.Rolling, s(), 1200) for s in (sm.Binary, sm.Regression))
        yield [
            rho,
            *coverage(binary, partial(scores, rho=rho), 1200, "accuracy f1 roc_auc log_loss"),
            *coverage(regression, partial(errors, rho=rho), 1200, "mae r2"),
        ]


def paired() -> Iterator[list[object]]:
    for name, suite, stream, keys in [
        ("independent", sm.Binary, two_scores, "f1 roc_auc average_precision ks log_loss"),
        ("independent", sm.Regression, partial(two_forecasts, rho=0), "mae r2 p95_error"),
        ("runs of 0.95", sm.Regression, partial(two_forecasts, rho=0.95), "mae r2"),
    ]:
        cells = coverage(partial(sm.Paired, suite()), stream, 5000, keys)
        yield from ([key, name, cell] for key, cell in zip(keys.split(), cells, strict=True))


def verdicts() -> Iterator[list[object]]:
    for name, metric, stream, trials in [
        ("equal MAE", sm.MAE, partial(two_forecasts, rho=0), TRIALS),
        ("equal MAE, runs of 0.95", sm.MAE, partial(two_forecasts, rho=0.95), TRIALS),
        ("equal F1", partial(sm.F1, threshold=0.5), partial(two_scores, gain=0), TRIALS),
        ("equal AUC", sm.ROCAUC, partial(two_scores, gain=0), TRIALS // 5),
        ("AUC 0.009 higher", sm.ROCAUC, two_scores, TRIALS // 5),
    ]:
        rng, named = np.random.default_rng(0), 0
        for _ in range(trials):
            (y, (a, b)), pair = stream(rng, 5000), sm.Paired(metric())
            samples = zip(y.tolist(), zip(a.tolist(), b.tolist(), strict=True), strict=True)
            named += any(pair.update(*sample) or pair.winner() for sample in samples)
        yield [name, f"{named} in {trials}"]


def main() -> None:
    result = "coverage, and width over the ideal"
    table("Hard independent streams", ["key", "stream", "samples", result], independent())
    header = ["correlation", "accuracy", "f1", "roc_auc", "log_loss", "mae", "r2"]
    table(f"A window of 1,200 whose errors come in runs: {result}", header, in_runs())
    table("Paired, on 5,000 samples", ["key", "stream", result], paired())
    table("Asked after each of 5,000 samples", ["models", "a winner is named"], verdicts())


if __name__ == "__main__":
    main()
