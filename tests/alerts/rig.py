"""A monitor's alerting with its metrics, but with no broker, store or clock."""

import json

import numpy as np

from streammetrics_adapters.alerts import Alerting, AlertOptions
from streammetrics_adapters.options import build

START = 1_700_000_000.0


class Rig:
    def __init__(self, *rules, **options):
        self.given = {"task": "binary", "true": "y", "pred": "p", "window": "1m"} | options
        self.now, self.saved, self.published = START, None, []
        self.rng = np.random.default_rng(0)
        self._start(rules)
        self.total = self.options.suite()
        self.window = self.options.windowed(self.total)
        self.groups = self.options.grouped(self.window) if self.options.by else None

    def _start(self, rules):
        self.options = build(AlertOptions, self.given | {"alert": list(rules)})
        self.alerting = Alerting(
            "model",
            self.options,
            now=self.now,
            publish=lambda topic, body: self.published.append((topic, json.loads(body))),
            save=lambda data: self.save(data),
            saved=self.saved,
        )

    def save(self, data):
        self.saved = data

    def restart(self, *rules, down=0, **options):
        snapshot = self.alerting.dump()
        self.alerting.close()
        self.now += down
        self.given |= options
        self._start(rules or self.options.alert)
        self.alerting.load(snapshot)

    def predict(self, pred, group=None):
        self.alerting.predicted(self.now, list(pred), group and [group] * len(pred))
        self.alerting.heard(self.now, [f"ml/{group}"] * len(pred))

    def pairs(self, true, pred, group=None):
        self.predict(pred, group)
        self.total.update_many(true, pred)
        self.window.update_many(true, pred, t=self.now)
        if group:
            self.groups.update_many(true, pred, t=self.now, key=group)
        self.alerting.scored(self.now, list(true), list(pred))

    def accuracy(self, share, group=None, n=200):
        self.pairs([1] * n, np.where(self.rng.random(n) < share, 0.9, 0.1).tolist(), group)

    def wait(self, seconds=1):
        """Let time pass, check, and return what was told as (state, group)."""
        self.now += seconds
        events = self.alerting.check(
            self.now, total=self.total, window=self.window, groups=self.groups
        )
        return [(event.state, event.group) for event in events]

    @property
    def view(self):
        return self.alerting.view()
