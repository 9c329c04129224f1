"""Late labels, corrections, drops, changed options and crashes, in random orders."""

import random

import pytest

from streammetrics_adapters.monitor import filing, maintenance
from streammetrics_adapters.monitor.selection import RecordFilter
from streammetrics_adapters.records import chunks, store
from tests.monitor.streams import DAY, HOUR, JOINED

WINDOWS = ["1h", "1d", "50"]
WAIT = 5 * DAY


class Run:
    """Does things to a monitor, and keeps the truth in dicts."""

    def __init__(self, seed, start, clocks):
        self.rng, self.start, self.clocks = random.Random(seed), start, clocks
        self.options = JOINED | {"time": "t", "by": "g", "wait": f"{WAIT}s", "threshold": 0.5}
        self.options |= {"window": self.rng.choice(WINDOWS), "timezone": "Asia/Kolkata"}
        self.options |= {"default_label": "0"} if seed % 2 else {}
        self.options |= {"model": "m", "champion": "old"}
        self.fed = start(**self.options)
        self.predictions, self.rivals, self.labels, self.count = {}, set(), {}, 0

    def predict(self):
        rng, oldest = self.rng, self.rng.choice([1, 1, HOUR, 2 * DAY, 35 * DAY])
        ids = range(self.count, self.count + rng.randint(1, 60))
        for id in ids:
            time = self.clocks.wall - oldest * rng.random()
            self.predictions[id] = {"id": id, "t": time, "g": rng.choice("abc"), "s": rng.random()}
        self.fed.send([self.predictions[id] | {"m": "old"} for id in ids], "p/a", settle=False)
        self.count = ids.stop
        self.clocks.sleep(10)

    def some_ids(self):
        share, reach = self.rng.choice([0.1, 0.9]), self.rng.choice([30, 100, 10_000])
        return [id for id in list(self.predictions)[-reach:] if self.rng.random() < share]

    def challenge(self):
        self.rivals.update(ids := self.some_ids())
        self.fed.send([self.predictions[id] | {"m": "new"} for id in ids], "p/a", settle=False)

    def label(self):
        """Some labels come before their predictions."""
        ids = [*self.some_ids(), *range(self.count, self.count + self.rng.randrange(5))]
        self.labels |= {id: self.rng.randrange(2) for id in ids}
        self.fed.send([{"id": id, "y": self.labels[id]} for id in ids], "l", settle=False)

    def work_a_little(self):
        for _ in range(self.rng.randint(1, 30)):
            self.clocks.sleep(0.3)
            self.fed.step()

    def wait(self):
        self.clocks.sleep(self.rng.choice([5, 700, 6 * HOUR, 3 * DAY]))

    def save(self):
        self.fed.checkpoint()

    def crash(self):
        changes = [{}, {"threshold": self.rng.random()}, {"window": self.rng.choice(WINDOWS)}]
        self.options |= self.rng.choice(changes)
        self.fed = self.start(**self.options)

    def drop(self):
        group, since = self.rng.choice("abc"), self.clocks.wall - self.rng.random() * DAY
        self.fed.drop(RecordFilter(group=group, since=since))
        self.predictions = {
            id: p for id, p in self.predictions.items() if p["g"] != group or p["t"] < since
        }

    def samples(self, among=None):
        """The time and group of each, and whether the prediction is right; oldest first."""
        cutoff = self.clocks.wall - WAIT if "default_label" in self.options else 0
        return sorted(
            (p["t"], p["g"], (p["s"] >= self.options["threshold"]) == self.labels.get(id, 0))
            for id, p in self.predictions.items()
            if (id in self.labels or p["t"] <= cutoff) and (among is None or id in among)
        )

    def check(self):
        self.fed.settle()
        view, samples, periods = self.fed.view(), self.samples(), self.fed.history()
        assert counted(view.total) == expected(samples)
        assert sum(period.values["n"] for period in periods) == len(samples)
        for period in periods:
            assert period.values["n"] == sum(period.start <= s[0] < period.end for s in samples)
        for group in "abc":
            own = [sample for sample in samples if sample[1] == group]
            assert counted(self.fed.group(group, total=True)) == expected(own)
        start, end = self.fed.state.recent.windows.start, view.as_of or 0
        shared = [sample for sample in self.samples(self.rivals) if start <= sample[0] <= end]
        if self.options["window"] != "50":
            assert sum(pair.n for pair in self.fed.state.recent.windows.pairs.values()) == len(
                shared
            )
        recent = [sample for sample in samples if start <= sample[0] <= end]
        assert counted(view.window) == expected(
            recent[-50:] if self.options["window"] == "50" else recent
        )
        # Predictions that came after their samples were filed reach the history in ten minutes.
        self.clocks.sleep(601)
        self.fed.settle()
        assert counted(self.fed.model("new", total=True)) == expected(self.samples(self.rivals))


def counted(suite):
    return (suite.n, round(suite.n * suite.get()["accuracy"])) if suite and suite.n else (0, 0)


def expected(samples):
    return len(samples), sum(right for *_, right in samples)


@pytest.mark.parametrize("seed", range(6))
def test_the_total_window_groups_and_history_stay_true(seed, monitor, clocks, monkeypatch):
    # Jobs take the smallest steps and chunks are tiny, so that everything is interrupted.
    monkeypatch.setattr(maintenance, "_STEP_SECONDS", -1)
    monkeypatch.setattr(filing, "_FEWEST_WORTH_FILING", 10)
    for module in (chunks, store):
        monkeypatch.setattr(module, "CHUNK_CELLS", 100)
    run = Run(seed, monitor, clocks)
    usual = [run.predict, run.label, run.work_a_little] * 4
    operations = [*usual, run.wait, run.wait, run.save, run.crash, run.crash, run.drop, run.check]
    operations += [run.challenge] * 2
    for operation in run.rng.choices(operations, k=50):
        operation()
    run.check()
    assert run.samples()
