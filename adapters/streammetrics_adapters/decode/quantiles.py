"""The predictions of a model that forecasts several quantiles of a number."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from streammetrics.lazy import Array

from .containers import single, unpack
from .refusals import BadValue, Empty, Role
from .values import Values

_LEVEL = re.compile(r"(?:.*?[ _.-])??(?:p|q|quantile|percentile)?[ _-]?(\d*\.?\d+)%?")


@lru_cache(maxsize=1024)
def level_of(name: str) -> float | None:
    """The quantile that a name such as `0.1`, `p10`, `q_0.1` or `10%` stands for."""
    name = name.strip().lower()
    if name == "median":
        return 0.5
    if len(name) > 100 or not (found := _LEVEL.fullmatch(name)):
        return None
    number = float(found[1])
    level = round(number / 100, 12) if number >= 1 or name.endswith("%") else number
    return level if 0 < level < 1 else None


@dataclass
class QuantileValues(Values):
    """A truth is a number. A prediction maps the text of each of `levels` to its forecast."""

    levels: Sequence[float] = ()

    def __post_init__(self) -> None:
        self.parts = list(map(str, self.levels))

    def is_number(self, role: Role) -> bool:
        return role in ("true", "weight")

    def unwraps(self, role: Role) -> bool:
        return role != "pred"

    def prediction(self, value: Any) -> Any:
        value = single(unpack(value))
        if isinstance(value, Mapping):
            forecasts = list(value.values())
            value = [forecasts[i] for i in self._places(list(value))]
        elif not isinstance(value, list | tuple):
            value = [value] * len(self.levels)  # a point forecast, such as a naive one
        if not value:
            raise Empty
        if len(value) != len(self.levels):
            raise BadValue(
                f"does not have a value for each of the {len(self.levels)} quantiles; "
                "name a list of them, or one field for each, as in low,mid,high"
            )
        return dict(zip(self.parts, map(self.number, value), strict=True))

    def _places(self, names: Sequence[Any]) -> list[int]:
        """Where each level is among the keys of a mapping, which may have further ones."""
        places = {level_of(str(name)): i for i, name in enumerate(names)}
        if not places.keys() >= set(self.levels):
            raise BadValue("does not name each quantile; name them like 0.1 or p10, or send a list")
        return [places[level] for level in self.levels]

    def vectors(self, rows: list[list[float]]) -> list[Any] | None:
        fits = len(rows[0]) == len(self.levels)
        return [dict(zip(self.parts, row, strict=True)) for row in rows] if fits else None

    def matrix(self, scores: Array, names: Sequence[Any] | None) -> Any:
        try:
            places = range(scores.shape[1]) if names is None else self._places(names)
            return {part: scores[:, i] for part, i in zip(self.parts, places, strict=True)}
        except ValueError:
            return None
