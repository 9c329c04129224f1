"""What the states of all windows share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from streammetrics.states.state import State


class Nest(State):
    """A state made of states like the empty `template`. Formulas see the `current` one."""

    def __init__(self, template: State) -> None:
        self.template = template
        self.clear()

    def current(self) -> State:
        raise NotImplementedError

    def plain(self) -> bool:
        return False

    def count(self) -> int:
        return self.current().count()

    def apply(self, formula: Callable[..., Any]) -> Any:
        return self.current().apply(formula)

    def pour(self, target: State) -> None:
        self.current().pour(target)

    def late(self) -> int:
        return self.current().late()
