"""The signals as the page and the API show them. All of it is read-only."""

import math

import msgspec


class ChangePoint(msgspec.Struct, frozen=True):
    """The mean `loss` moved from `before` to `after` at about `time`."""

    time: float
    loss: str
    before: float
    after: float


class FeatureReading(msgspec.Struct, frozen=True):
    drift: float | None
    missing: float | None
    """The share of predictions that have no value for the feature."""


class Point(msgspec.Struct, frozen=True):
    """What the predictions up to `time` showed, without their labels."""

    time: float
    estimate: dict[str, float | None] = {}
    drift: float | None = None
    positive_share: float | None = None
    features: dict[str, FeatureReading] = {}

    @property
    def is_blank(self) -> bool:
        readings = [self.drift, self.positive_share, *(f.missing for f in self.features.values())]
        return not self.estimate and all(reading is None for reading in readings)


class ReferenceView(msgspec.Struct, frozen=True):
    """What drift is measured from. The times are those of the `n` predictions that it holds."""

    text: str = ""
    since: float | None = None
    until: float | None = None
    n: int = 0


def defined(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
