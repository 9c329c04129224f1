"""A training loop in plain Python that reports a rolling F1.

A logistic regression learns from a stream whose rule changes halfway. The F1 of the last 500
samples shows the fall and the recovery; the F1 of the whole run hides both.

    python examples/training_loop.py
"""

import math
import random

import streammetrics as sm

STEPS = 6000
LEARNING_RATE = 0.02


def stream():
    rng = random.Random(0)
    for step in range(STEPS):
        x = [rng.gauss(0, 1), rng.gauss(0, 1)]
        rule = x[0] + x[1] if step < STEPS / 2 else x[0] - x[1]
        yield x, rule + rng.gauss(0, 0.3) > 0


weights = [0.0, 0.0]
recent = sm.Rolling(sm.F1(threshold=0.5), size=500)
overall = sm.F1(threshold=0.5)

print("step  recent F1  95% interval  overall F1")
for step, (x, y) in enumerate(stream(), start=1):
    # Score each sample before learning from it, so that the figures are of unseen data.
    p = 1 / (1 + math.exp(-sum(w * value for w, value in zip(weights, x, strict=True))))
    recent.update(y, p)
    overall.update(y, p)
    weights = [w + LEARNING_RATE * (y - p) * value for w, value in zip(weights, x, strict=True)]

    if step % 500 == 0:
        low, high = recent.interval()
        print(f"{step:4}  {recent.get():9.2f}  {low:.2f} to {high:.2f}  {overall.get():10.2f}")
