"""What a training loop passes: arrays of any shape, tensors, and targets to ignore."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import streammetrics as sm
from tests.catalogue import MORE_SUITES, SUITES, assert_same, each


class Tensor:
    """As PyTorch's, it becomes an array only when detached, on the CPU and of a NumPy type."""

    def __init__(self, values, steps=()):
        self.values, self.steps = np.asarray(values), steps
        self.ndim = self.values.ndim

    def then(self, step):
        return Tensor(self.values, (*self.steps, step))

    def detach(self):
        return self.then("detach")

    def cpu(self):
        return self.then("cpu")

    def float(self):
        return self.then("float")

    def is_floating_point(self):
        return self.values.dtype.kind == "f"

    def element_size(self):
        return 2

    def numpy(self):
        assert set(self.steps) == {"detach", "cpu", *["float"] * self.is_floating_point()}
        return self.values

    def __array__(self, *args, **options):
        raise RuntimeError("Can't call numpy() on Tensor that requires grad")


def fed(metric, *columns, **options):
    metric.update_many(*columns, **options)
    return metric


@each(SUITES[:2] + MORE_SUITES)
@pytest.mark.parametrize("n", [5, 400])
def test_tensors_go_in_as_they_are(case, n):
    samples = case.samples(n)
    expected = case.fed(*samples).get()
    assert_same(fed(case.make(), *map(Tensor, samples)).get(), expected)
    singles = [list(map(Tensor, column)) for column in samples]
    assert_same(case.fed(*singles).get(), expected)
    assert_same(fed(case.make(), *singles).get(), expected)


@pytest.mark.parametrize("shape", [(2, 3, 5), (4, 9, 11), (7, 60)])
def test_each_cell_is_a_sample(shape):
    rng = np.random.default_rng(0)
    y, z, w = rng.integers(0, 6, shape), rng.normal(size=(*shape, 6)), rng.random(shape)
    y[0, 1] = 255
    kept = y != 255
    expected = fed(sm.Multiclass(predictions="logit"), y[kept], z[kept], w[kept]).get()
    for truth in (y, y[:, None]):
        for logits in (z, np.moveaxis(z, -1, 1)):
            suite = fed(sm.Multiclass(predictions="logit", ignore=255), truth, logits, w)
            assert_same(suite.get(), expected)
    assert_same(fed(sm.MAE(), y, z[..., 0]).get(), np.abs(y - z[..., 0]).mean())
    images = fed(sm.GroupBy(sm.Accuracy(ignore=255)), y, z.argmax(-1), key=range(len(y)))
    assert_same(images[1].get(), (y == z.argmax(-1))[1].mean())


@pytest.mark.parametrize(
    ("y", "p", "message"),
    [
        (np.zeros((2, 3)), np.ones((2, 3, 3)), "either of two axes"),
        (np.zeros((2, 3)), np.ones((3, 2)), r"shape \(3, 2\), but the truth has shape \(2, 3\)"),
        (np.eye(3), np.full((3, 3), 1 / 3), "one-hot"),
    ],
)
def test_shapes_that_could_be_misread_are_refused(y, p, message):
    with pytest.raises(sm.InvalidSample, match=message):
        sm.LogLoss().update_many(y, p)


@pytest.mark.parametrize("repeat", [1, 200])
def test_ignored_samples_are_not_counted_and_keep_the_indexes_of_the_rest(repeat):
    y, p = np.tile([1, -100, 0], repeat), np.tile([0.9, np.nan, 0.6], repeat)
    suite = fed(sm.Binary(ignore=-100), y, p)
    suite.update(-100, 0.5)
    assert (suite.n, suite["accuracy"].get()) == (2 * repeat, 0.5)
    p[-1] = 7
    assert [error.index for error in suite.update_valid(y, p)] == [len(y) - 1]
    assert (
        fed(sm.Accuracy(ignore="pad"), np.array(["pad", "a"] * repeat), ["b", "a"] * repeat).get()
        == 1
    )


@pytest.mark.parametrize(
    "row", [[0.2, 0.7, 0.1], np.array([[0.2, 0.7, 0.1]]), pd.Series([0.7, 0.3], [1, 0])]
)
def test_update_takes_one_row(row):
    loss = sm.LogLoss()
    loss.update(1, row)
    assert_same(loss.get(), -np.log(0.7))


@pytest.mark.parametrize("make", [sm.MAE, sm.Binary, sm.Multiclass, sm.Accuracy])
@pytest.mark.parametrize("batch", [list, np.array, pd.Series, Tensor])
def test_update_points_a_batch_to_update_many(make, batch):
    with pytest.raises(sm.InvalidSample, match="call update_many"):
        make().update(batch([0, 1]), batch([0, 1]))


@pytest.mark.parametrize("n", [4, 400])
def test_keys_may_be_categorical(n):
    keys = pd.Categorical(["b", "a"] * n, categories=["unused", "a", "b"])
    for key in (keys, pd.Series(keys)):
        groups = fed(sm.GroupBy(sm.MAE()), np.zeros(2 * n), np.tile([1, 2], n), key=key)
        assert list(groups.get().items()) == [("b", 1), ("a", 2)]
    keys[3] = None
    (refused,) = groups.update_valid(np.zeros(2 * n), np.zeros(2 * n), key=keys)
    assert (refused.index, refused.argument) == (3, "key")


def test_a_time_without_a_zone_is_in_utc_on_every_machine():
    script = """
import datetime, numpy as np, pandas as pd, streammetrics as sm
t = datetime.datetime(2024, 1, 2)
days = sm.Tumbling(sm.MAE(), "1h")
for each in (t, pd.Timestamp(t), np.datetime64(t)):
    days.update(0, 0, t=each)
column = pd.Series([t] * 400)
for each in (column, column.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"), [t] * 400):
    days.update_many(np.zeros(400), np.zeros(400), t=each)
assert [(w.start, w.metric.n) for w in days.windows()] == [(1704153600, 1203)]
"""
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"TZ": "EST5"}, check=True)


def test_a_metric_formats_as_its_value():
    mae, suite = fed(sm.MAE(), [0], [2 / 3]), fed(sm.Binary(), [1], [0.9])
    assert f"{mae:.3f} {suite['recall']:.0%}" == "0.667 100%"
    assert f"{suite:.2f}".startswith("n: 1, accuracy: 1.00, ")
    assert f"{mae}" == str(mae)
