"""Messages for the tests of a monitor."""

import numpy as np

HIT, MISS = {"y": 1, "s": 0.9}, {"y": 0, "s": 0.9}
JOINED = {"id": "id", "label_topic": "l"}
MINUTE, HOUR, DAY = 60, 3600, 86400


def predictions(ids, scores=0.9, **fields):
    scores = np.broadcast_to(scores, len(ids)).tolist()
    return [{"id": id, "s": score, **fields} for id, score in zip(ids, scores, strict=True)]


def labels(ids, truths=1):
    truths = np.broadcast_to(truths, len(ids)).astype(int).tolist()
    return [{"id": id, "y": y} for id, y in zip(ids, truths, strict=True)]


def model(n, seed=0, share=0.4):
    """The truths and the scores of a fair model."""
    rng = np.random.default_rng(seed)
    y = (rng.random(n) < share).astype(int)
    return y, (1 / (1 + np.exp(-rng.normal(2.1 * y - 1.5)))).round(4)


def reasons(view):
    return {reason.reason: reason.count for reason in view.rejections}


def everywhere(monitor, key):
    """The number of samples and a value: of the total, of the window and of the whole history."""
    view, (period,) = monitor.view(), monitor.history(step="1200mo")
    return [(v["n"], v[key]) for v in (view.total.get(), view.window.get(), period.values)]
