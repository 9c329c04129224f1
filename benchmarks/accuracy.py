"""The AUC from the histogram, against scikit-learn's exact one."""

from collections.abc import Iterator

from sklearn.metrics import roc_auc_score

import streammetrics as sm
from benchmarks.shapes import shapes
from benchmarks.timing import QUICK, table

N = 10_000 if QUICK else 1_000_000


def rows() -> Iterator[list[str]]:
    for name, moving, y, p in shapes(N):
        auc = sm.ROCAUC()
        auc.update_many(y, p)
        figures = abs(auc.get() - roc_auc_score(y, p)), auc.error_bound()
        yield [("moving: " if moving else "") + name, *(f"{figure:.0e}" for figure in figures)]


def main() -> None:
    table(f"AUC of {N:,} samples", ["scores", "error", "`error_bound()`"], rows())


if __name__ == "__main__":
    main()
