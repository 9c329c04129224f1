"""What the records show besides the metrics: drift, estimates, change points and weak segments.

signals               the entry point, which schedules the rest as `jobs`
reference, files      which predictions drift is measured from, and reading them from a file
baseline, baselines   a column's distribution in the reference (see `bins`), and its upkeep
window, summary       the recent predictions, and the counts that are taken of them
figures, estimates    what rules judge: shares, distances, and quality estimated without labels
changes               change points in the loss
segments, search      the groups and ranges of features that explain the loss
points, trail, view   the signals over time, as the page shows them
reading, storage      scanning the records in steps, and storing small values
"""
