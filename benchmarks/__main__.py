"""Runs every benchmark, or those named, each in a process of its own."""

import subprocess
import sys

NAMES = [
    "updates",
    "batches",
    "validation",
    "windows",
    "accuracy",
    "memory",
    "overheads",
    "iterators",
    "river_metrics",
    "intervals",
    "alerts",
    "signals",
    "files",
    "service",
    "capacity",
    "page",
    "page_views",
    "spark",
]

flags = [word for word in sys.argv[1:] if word.startswith("-")]
for name in [word for word in sys.argv[1:] if word not in flags] or NAMES:
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *flags], check=True)
