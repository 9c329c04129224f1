"""The base of the suites: several metrics that one update feeds."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from streammetrics.metrics import (
    formulas,
)
from streammetrics.metrics.metric import Metric
from streammetrics.metrics.reading import Member, Reading, report
from streammetrics.samples.reader import Reader
from streammetrics.states.calibration import Calibration
from streammetrics.states.counts import Tally
from streammetrics.states.outputs import Outputs, OutputState
from streammetrics.states.state import Bundle, State

T = TypeVar("T")


class Suite(Metric[dict[str, float]]):
    """Metrics that share their states. `get()` is a dict, and `suite[key]` is one of them."""

    def __init__(
        self, reader: Reader, metrics: Mapping[str, Metric], /, *extra: State, **settings: Any
    ) -> None:
        # Stored bytes list the parts by position, so those that format 1 lacked come last.
        states = [state for metric in metrics.values() for state in _parts(metric._state)]
        parts: dict[object, State] = {}
        for state in sorted([*states, *extra], key=lambda state: isinstance(state, OutputState)):
            parts.setdefault(_kind(state), state)
        position = {kind: i for i, kind in enumerate(parts)}
        self._members = {
            key: Member(metric, tuple(position[_kind(state)] for state in _parts(metric._state)))
            for key, metric in metrics.items()
        }
        formula = formulas.all_of(
            [
                (key, member.metric._formula, member.positions)
                for key, member in self._members.items()
            ]
        )
        bounds = functools.partial(_all_bounds, self._members)
        super().__init__(reader, Bundle(*parts.values()), formula, bounds, **settings)

    @property
    def members(self) -> tuple[str, ...]:
        """The keys of `get()`, but for "n"."""
        return tuple(self._members)

    def __getitem__(self, key: str) -> Reading:
        return Reading(self, self._members, key)

    def _of(self, kind: type, formula: Callable[[Any], T]) -> T:
        """A formula of the part of that kind."""
        result: T = self._read(lambda *parts: formula(part_of(parts, kind)))
        return result

    def _of_key(self, key: str, formula: Callable[[Any], T]) -> T:
        """A formula of the first part that a member reads."""
        result: T = self._read(lambda *parts: formula(parts[self._members[key].positions[0]]))
        return result

    def _notes(self) -> list[str]:
        """What the printed report says below its table."""
        return []

    def __str__(self) -> str:
        return report(self._name(), self.snapshot()).text()

    def _repr_html_(self) -> str:
        return report(self._name(), self.snapshot()).html()


def _parts(state: State) -> tuple[State, ...]:
    return state.parts if isinstance(state, Bundle) else (state,)


def _kind(state: State) -> object:
    """What is equal for two states that would hold the same, given the same samples."""
    if isinstance(state, OutputState):
        return state.index, _kind(state.inner)
    if isinstance(state, Outputs):
        return Outputs, _kind(state.template)
    return type(state), getattr(state, "term", None)


def part_of(parts: tuple[State, ...], kind: type) -> Any:
    for part in parts:
        if isinstance(part, kind):
            return part
    if kind is Tally:
        raise ValueError(
            "this needs a threshold, and scores have none of their own: pass threshold="
        )
    needed = "probabilities" if kind is Calibration else "scores"
    raise ValueError(
        f"this needs {needed}, which the suite was told it does not get (predictions=)"
    )


def _all_bounds(members: Mapping[str, Member], formula: Any, z: float, *parts: State) -> Any:
    return {key: member.bounds(None, z, *parts) for key, member in members.items()}
