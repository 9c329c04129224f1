"""A supervisor with metrics and records in memory, but with no broker, disk or real clock."""

import json
import math
from unittest.mock import patch

import numpy as np

from streammetrics_adapters.alerts import AlertOptions, Subject, Supervisor
from streammetrics_adapters.options import build
from streammetrics_adapters.records.frame import Frame, column, concatenate
from streammetrics_adapters.signals import jobs

START = 1_700_000_000.0
HOUR, DAY = 3600, 86_400


class MemoryRecords:
    """Like a monitor's, they are kept in chunks, and scanned in the order of arrival."""

    def __init__(self):
        self.chunks = []

    def add(self, frame):
        if self.chunks and len(self.chunks[-1][2]) < 4096:
            frame = concatenate([self.chunks.pop()[2], frame])
        for at in range(0, len(frame), 4096):
            chunk = frame.take(slice(at, at + 4096))
            self.chunks.append((float(chunk["time"].min()), float(chunk["time"].max()), chunk))

    def keep(self, wanted):
        whole, self.chunks = concatenate([chunk for *_, chunk in self.chunks]), []
        self.add(whole.take(wanted(whole)))

    def scan(self, since=-math.inf, until=math.inf):
        for first, last, chunk in list(self.chunks):
            if first < until and last >= since:
                yield chunk.take((since <= chunk["time"]) & (chunk["time"] < until))

    def extent(self):
        firsts, lasts = [c[0] for c in self.chunks], [c[1] for c in self.chunks]
        return (min(firsts), max(lasts)) if self.chunks else None


class Harness:
    def __init__(self, *rules, **options):
        self.given = {"task": "binary", "true": "y", "pred": "p", "window": "1m"} | options
        self.now, self.stored, self.records = START, {}, MemoryRecords()
        self.rng = np.random.default_rng(0)
        self.subject = {}
        self.start(rules)
        self.total = self.options.suite()
        self.window = self.options.windowed(self.total)
        self.groups = {}

    def start(self, rules, snapshot=None):
        self.options = build(AlertOptions, self.given | {"alert": list(rules)})
        self.supervisor = Supervisor(
            "model",
            self.options,
            now=self.now,
            records=self.records,
            save=lambda name, data: self.save(name, data),
            saved=self.stored.get,
            snapshot=snapshot,
        )

    def save(self, name, data):
        self.stored[name] = data

    def restart(self, *rules, down=0, **options):
        snapshot = self.supervisor.dump()
        self.supervisor.close()
        self.now += down
        self.given |= options
        self.start(rules or self.options.alert, snapshot)

    def predict(self, pred, group=None, *, true=None, time=None, live=True, **features):
        n = len(pred)
        columns = {
            "time": np.zeros(n) + (self.now if time is None else time),
            "pred": _column(pred),
        }
        if group is not None:
            columns["group"] = np.full(n, group, object)
        if true is not None:
            columns["label"] = _column(true)
        columns |= {f"feature:{name}": _column(values) for name, values in features.items()}
        self.records.add(frame := Frame(columns))
        if live:
            self.supervisor.predicted(frame)
            self.supervisor.heard([f"ml/{group}"], 0, n, 0)
        else:
            self.supervisor.records_changed()

    def pairs(self, true, pred, group=None, **more):
        self.predict(pred, group, true=true, **more)
        self.total.update_many(true, pred)
        self.window.update_many(true, pred, t=self.now)
        if group:
            self.groups.setdefault(group, self.window.empty()).update_many(true, pred, t=self.now)

    def accuracy(self, share, group=None, n=200, **more):
        self.pairs([1] * n, np.where(self.rng.random(n) < share, 0.9, 0.1), group, **more)

    def wait(self, seconds=1):
        """Let time pass, check with no limit on work, and return (state, group) of each event."""
        events = []
        steps = max(math.ceil(seconds / 60), 1)
        with (
            patch.object(jobs, "LONGEST_TURN", 60),
            patch.object(jobs.CpuBudget, "wait", lambda _: 0),
        ):
            for _ in range(steps):
                self.now += seconds / steps
                events += self.check()
        return [(event.state, event.group) for event in events]

    def check(self):
        for window in [self.window, *self.groups.values()]:
            window.advance(self.now)
        facts = {"total": self.total, "window": self.window, "groups": self.groups}
        return self.supervisor.check(
            self.now, Subject(**facts | {"as_of": self.now} | self.subject)
        )

    def jump(self, seconds):
        """Set the clock, and let the signals settle."""
        self.now += seconds
        return self.wait(0) + self.wait() + self.wait()

    @property
    def published(self):
        return [json.loads(payload) for _, payload in self.supervisor.outbox.waiting()]

    @property
    def view(self):
        return self.supervisor.view()


def _column(values):
    return values if isinstance(values, np.ndarray) else column(list(values))
