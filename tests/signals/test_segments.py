import msgspec
import numpy as np
import pytest

from streammetrics_adapters.errors import InputError
from streammetrics_adapters.records.frame import Frame, column
from streammetrics_adapters.signals.segments import LOSS, explain, labelled_sample, worst
from streammetrics_adapters.tasks import TASKS

N = 3000


def features(rng, n=N, count=20, memory=1):
    """Each feature is a moving mean of `memory` independent values."""
    walks = rng.normal(size=(count, n + memory)).cumsum(1)
    values = (walks[:, memory:] - walks[:, :-memory]) / np.sqrt(memory)
    return {f"feature:x{i}": values[i] for i in range(count)}


def samples(rng, columns, rates):
    n = len(next(iter(columns.values())))
    return Frame(columns | {LOSS: (rng.random(n) < rates).astype(float)})


@pytest.mark.parametrize("with_before", [False, True])
def test_a_fault_in_one_range_of_one_of_twenty_features_is_ranked_first(with_before):
    rng, found = np.random.default_rng(1), 0
    for trial in range(20):
        columns, low = features(rng), rng.uniform(-1, 0.7)
        faulty = (columns[f"feature:x{trial}"] > low) & (columns[f"feature:x{trial}"] < low + 0.3)
        before = samples(rng, features(rng), 0.05) if with_before else None
        for first in explain(samples(rng, columns, np.where(faulty, 0.25, 0.05)), before)[:1]:
            found += first.field == f"x{trial}" and first.low < low + 0.15 < first.high
    assert found >= 18


NO_FAULT = {
    "independent": lambda rng: samples(rng, features(rng), 0.1),
    "rare errors": lambda rng: samples(rng, features(rng), 0.005),
    "heavy tails": lambda rng: Frame(features(rng) | {LOSS: np.abs(rng.standard_t(1.5, N))}),
    "runs": lambda rng: samples(
        rng, features(rng, memory=100), np.repeat(rng.random(N // 30) < 0.1, 30)
    ),
    "many groups": lambda rng: samples(
        rng, {"group": rng.integers(200, size=N).astype(str).astype(object)}, 0.05
    ),
}


@pytest.mark.parametrize("kind", NO_FAULT)
def test_with_no_fault_the_list_is_empty(kind):
    rng = np.random.default_rng(2)
    assert sum(not explain(NO_FAULT[kind](rng)) for _ in range(20)) >= 19


def test_a_segment_that_was_always_hard_is_left_out_and_a_new_one_is_not():
    rng = np.random.default_rng(3)
    old, new = features(rng, count=3), features(rng, count=3)
    before = samples(rng, old, 0.02 + 0.4 * (old["feature:x0"] > 0))
    now = samples(rng, new, 0.02 + 0.4 * (new["feature:x0"] > 0) + 0.5 * (new["feature:x1"] > 1.3))
    assert [segment.field for segment in explain(now)] == ["x0", "x1"]
    [segment] = msgspec.to_builtins(explain(now, before))
    assert segment["column"] == "feature:x1"


def test_a_stuck_sensor_a_missing_one_and_a_site_are_named_with_their_size():
    rng = np.random.default_rng(4)
    columns = features(rng, count=3) | {"by:site": rng.choice(list("abcdefghij"), N).astype(object)}
    columns["feature:x0"][-600:] = 0.25
    columns["feature:x1"][rng.random(N) < 0.05] = np.nan
    faults = [np.arange(N) >= N - 600, columns["by:site"] == "c", np.isnan(columns["feature:x1"])]
    frame = samples(rng, columns, np.where(np.any(faults, 0), 0.6, 0.02))
    found = explain(frame)
    assert [segment.name for segment in found] == ["x0 = 0.25", "site = c", "x1 missing"]
    for segment, fault in zip(found, faults, strict=True):
        assert (segment.select(frame) == fault).all()
        assert (segment.n, segment.loss) == (fault.sum(), pytest.approx(frame[LOSS][fault].mean()))
    assert 0.7 < sum(segment.explained for segment in found) < 1


@pytest.mark.parametrize(
    "columns",
    [
        {},
        {LOSS: np.zeros(50), "feature:x": np.arange(50.0)},
        {LOSS: np.arange(50.0) % 2, "feature:x": np.full(50, np.nan)},
        {LOSS: np.arange(50.0) % 2, "feature:x": np.full(50, 1e308)},
        {LOSS: np.arange(60.0) % 2 * 1e300, "feature:x": column([1.0, "n/a", None] * 20)},
    ],
)
def test_samples_with_nothing_to_find(columns):
    assert explain(Frame(columns)) == []


def test_a_segments_worst_samples_are_found_again_by_its_key():
    rng, task = np.random.default_rng(5), TASKS["regression"]()
    x, ids = rng.random(N), np.arange(N).astype(str).astype(object)
    pred = rng.normal(size=N) * np.where(x > 0.8, 5, 1)
    label = np.where(np.arange(N) % 10, 0.0, np.nan)
    records = Frame({"id": ids, "pred": pred, "label": label, "feature:x": x})
    frames = [records.take(slice(at, at + 200)) for at in range(0, N, 200)]
    sample = labelled_sample(frames, task, limit=1000)
    assert len(set(sample["id"])) == 1000
    assert sample["id"].astype(int).mean() == pytest.approx(N / 2, rel=0.05)
    [segment] = explain(sample)
    wanted = segment.select(records) & records.has("label")
    expected = ids[wanted][np.argsort(-np.abs(pred[wanted]))[:7]]
    assert worst(frames, task, segment.key, limit=7)["id"].tolist() == expected.tolist()
    with pytest.raises(InputError, match="names no segment"):
        worst(frames, task, "[1]")
