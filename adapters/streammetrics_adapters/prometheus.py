"""Collectors for prometheus-client: of metrics in your own code, and of the service's monitors.

A value that is undefined has no series, since one NaN would spoil every sum and average over it.
"""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Literal

from prometheus_client import Metric

import streammetrics as sm

from . import text
from .breakdown import groups_of, headline, layers, measure

if TYPE_CHECKING:
    from .monitor.status import View, Watched

MAX_SERIES = 5000

_SAMPLES = "Samples that the values rest on."
_VERDICTS = {"better": 1, "worse": -1, "unknown": 0}


class Collector:
    """Exports metrics, suites, windows and groups by name. They are read at each scrape.

    Groups share `max_series`; those past it are left out, newest first, and counted.

    >>> from prometheus_client import generate_latest
    >>> error = sm.MAE()
    >>> error.update(3, 5)
    >>> print(generate_latest(Collector({"eta": error})).decode().splitlines()[-1])
    streammetrics_mae{model="eta",scope="total"} 2.0
    """

    def __init__(self, models: Mapping[str, sm.Metric], *, max_series: int = MAX_SERIES) -> None:
        if not isinstance(models, Mapping) or not all(
            isinstance(name, str) and isinstance(metric, sm.Metric)
            for name, metric in models.items()
        ):
            raise TypeError("name each metric, as in Collector({'fraud': metric})")
        self._models, self._max_series = models, max_series

    def describe(self) -> Iterable[Metric]:
        """Enough for a registry to refuse a second collector, whose names would clash."""
        return [Metric("streammetrics_samples", _SAMPLES, "gauge")]

    def collect(self) -> Iterable[Metric]:
        series, models = _Series(), dict(self._models)
        grouped = {name: found for name, metric in models.items() if (found := groups_of(metric))}
        for name, metric in models.items():
            *wrappers, plain = layers(metric)
            windowed = any(not isinstance(wrapper, sm.GroupBy) for wrapper in wrappers)
            series.overall(name, "window" if windowed else "total", metric.snapshot())
            if groups := grouped.get(name):
                keys = headline(plain)
                values = (
                    (text.name(key), measure(group.snapshot(), keys, intervals=0).values)
                    for key, group in groups.items()
                )
                series.groups(name, values, len(groups), keys, self._max_series // len(grouped))
        return series.families.values()


class MonitorCollector:
    """Exports the service's monitors: their metrics, their streams and their alerts."""

    def __init__(self, monitors: Sequence["Watched"]) -> None:
        self._monitors = monitors

    def collect(self) -> Iterable[Metric]:
        series = _Series()
        room = MAX_SERIES // max(sum(bool(m.settings.by) for m in self._monitors), 1)
        for monitor in self._monitors:
            view = monitor.view()
            series.overall(view.name, "total", view.total)
            series.overall(view.name, "window", view.shown)
            _stream(series, view)
            rules = monitor.settings.conditions()
            _signals(series, view)
            _contests(series, view)
            _alerts(series, view, [rule.name for rule in rules])
            ruled = [c.key for c in rules if c.kind == "metric" and c.key != "n"]
            keys = list(dict.fromkeys(headline(view.window) + ruled))
            if groups := monitor.groups(keys):
                values = ((text.name(group.name), group.values) for group in groups)
                series.groups(view.name, values, len(groups), keys, room)
        return series.families.values()


class _Series:
    def __init__(self) -> None:
        self.families: dict[str, Metric] = {}

    def add(self, name: str, about: str, value: float | None, /, **labels: str) -> None:
        """A sample of a gauge or, if `name` ends in `_total`, of a counter."""
        if value is None or math.isnan(value):
            return
        name = f"streammetrics_{name}"
        if name not in self.families:
            kind: Literal["counter", "gauge"] = "counter" if name.endswith("_total") else "gauge"
            self.families[name] = Metric(name.removesuffix("_total"), about, kind)
        self.families[name].add_sample(name, labels, value)

    def overall(self, model: str, scope: str, metric: sm.Metric) -> None:
        values, intervals = measure(metric)
        self.add("samples", _SAMPLES, values["n"], model=model, scope=scope)
        for key, ends in intervals.items():
            title = text.heading(key)
            self.add(key, f"{title}.", values[key], model=model, scope=scope)
            for end, value in zip(("low", "high"), ends, strict=True):
                about = f"The {end} end of the 95% interval of {title}."
                self.add(f"{key}_{end}", about, value, model=model, scope=scope)

    def groups(
        self,
        model: str,
        groups: Iterable[tuple[str, Mapping[str, float]]],
        count: int,
        keys: Sequence[str],
        room: int,
    ) -> None:
        """The groups that came first: any other choice would change, and leave dead series."""
        names = {"n": ("group_samples", "Samples of one group.")}
        names |= {key: (f"group_{key}", f"{text.heading(key)} of one group.") for key in keys}
        seen = set()
        for group, values in itertools.islice(groups, room // len(names)):
            if group not in seen:  # the keys 1 and "1" are two groups, but would be one series
                seen.add(group)
                for key, (name, about) in names.items():
                    self.add(name, about, values[key], model=model, group=group)
        about = "Groups that have no series, because of the cap."
        self.add("groups_omitted", about, count - len(seen), model=model)


def _stream(series: _Series, view: "View") -> None:
    messages, labels = view.messages, view.labelling
    faulty = any(notice.fault for notice in view.notices)
    figures = [
        ("connected", "1 while subscribed and storing.", view.connection.state == "live"),
        ("messages_received_total", "Messages received.", messages.received),
        ("messages_rejected_total", "Records that could not be used.", messages.rejected),
        ("messages_duplicate_total", "Predictions and labels of a known id.", messages.duplicate),
        ("messages_expired_total", "Predictions and labels never paired.", messages.expired),
        ("messages_pending", "Predictions and labels waiting to be paired.", messages.pending),
        ("last_message_timestamp_seconds", "When the last message came.", view.last_message),
        ("working", "0 while a fault makes the figures unreliable.", not faulty),
        ("as_of_timestamp_seconds", "Where the window ends.", view.as_of),
        ("corrected", "1 while the window is weighted for coverage.", view.corrected is not None),
    ]
    if labels:
        figures += [
            ("labels_conflicting_total", "Labels that contradicted another.", messages.conflicting),
            ("label_coverage_ratio", "Share of predictions that got a label.", labels.coverage),
            ("label_delay_median_seconds", "Median wait for a label.", labels.median_delay),
            ("label_delay_p95_seconds", "95th percentile of the wait.", labels.p95_delay),
        ]
    for name, about, value in figures:
        series.add(name, about, value, model=view.name)


def _signals(series: _Series, view: "View") -> None:
    signals, model = view.alerting, view.name
    about = "Distance of recent predictions from the reference."
    series.add("drift", about, signals.drift, model=model)
    about = "Share of recent predictions that are positive."
    series.add("positive_ratio", about, signals.positive_share, model=model)
    for feature, reading in signals.features.items():
        labels = {"model": model, "feature": text.name(feature)}
        about = "Distance of a feature's recent values from the reference."
        series.add("feature_drift", about, reading.drift, **labels)
        about = "Share of recent predictions that lack a feature."
        series.add("feature_missing_ratio", about, reading.missing, **labels)
    for key, value in signals.estimate.items():
        title = text.heading(key)
        about = f"An estimate of {title} from scores alone; not a measurement."
        series.add(f"estimated_{key}", about, value, model=model)
        ends = signals.estimate_intervals.get(key, (None, None))
        for end, value in zip(("low", "high"), ends, strict=True):
            about = f"The {end} end of the 95% interval of the estimate of {title}."
            series.add(f"estimated_{key}_{end}", about, value, model=model)


def _contests(series: _Series, view: "View") -> None:
    for contest in view.contests:
        for key, verdict in contest.verdicts.items():
            labels = {"model": view.name, "challenger": text.name(contest.challenger), "key": key}
            about = "1 if the challenger is better, -1 if it is worse, and 0 if that is not known."
            series.add("verdict", about, _VERDICTS[verdict], **labels)
            about = "The challenger's value minus the champion's."
            series.add("challenger_difference", about, contest.differences.get(key), **labels)


def _alerts(series: _Series, view: "View", rules: Sequence[str]) -> None:
    alerts = [alert for alert in view.alerting.alerts if alert.state == "firing"]
    firing = Counter(alert.rule for alert in alerts)
    muted = Counter(alert.rule for alert in alerts if alert.muted_until is not None)
    for rule in rules:
        about = "Alerts of a rule that are firing, overall or for a group."
        series.add("alerts_firing", about, firing[rule], model=view.name, rule=rule)
        about = "Those of the firing alerts that are muted."
        series.add("alerts_muted", about, muted[rule], model=view.name, rule=rule)
