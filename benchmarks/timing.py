"""Timing, and the tables that every benchmark prints."""

import gc
import sys
import time
from collections.abc import Callable, Iterable, Sequence

QUICK = "--quick" in sys.argv
"""Small inputs and few rounds: enough to show that a benchmark runs, too few to quote."""


def best(*runs: Callable[[], object], rounds: int = 7) -> list[float]:
    """The least seconds that each of `runs` took. They take turns, so noise meets all alike."""
    least = [float("inf")] * len(runs)
    for _ in range(1 if QUICK else rounds):
        for i, run in enumerate(runs):
            gc.collect()
            start = time.perf_counter()
            run()
            least[i] = min(least[i], time.perf_counter() - start)
    return least


def duration(seconds: float) -> str:
    """Three digits, in the unit that suits."""
    rounded = float(f"{seconds:.3g}")
    units = (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6))
    unit, size = next((pair for pair in units if rounded >= pair[1]), ("ns", 1e-9))
    return f"{rounded / size:g} {unit}"


def ratio(theirs: float, ours: float) -> str:
    """How many times faster we are, from two costs."""
    times = theirs / ours
    return f"{times:,.0f}x" if times >= 20 else f"{times:.1f}x"


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is measured."""
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header)):
        print("|", " | ".join(row), "|")
    for cells in rows:
        print("|", " | ".join(map(str, cells)), "|", flush=True)
