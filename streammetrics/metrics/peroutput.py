"""Any metric or suite for each of several targets."""

from typing import Any, Generic

from streammetrics.metrics.metric import Metric, Value
from streammetrics.metrics.storage import MAX_NESTING, Spec
from streammetrics.samples.classes import MAX_CLASSES, ClassReader
from streammetrics.samples.outputs import OutputReader
from streammetrics.samples.sample import Label
from streammetrics.samples.settings import whole
from streammetrics.states.outputs import Outputs


class PerOutput(Metric[dict[Label, Value]], Generic[Value]):
    """A truth and a prediction are rows, whose outputs are 0, 1, 2 and so on, or mappings by name.

    >>> import streammetrics as sm
    >>> errors = PerOutput(sm.MAE())
    >>> errors.update({"heat": 20, "power": 5}, {"heat": 22, "power": 4.5})
    >>> errors.get(), errors["heat"].n
    ({'heat': 2.0, 'power': 0.5}, 1)
    """

    def __init__(self, metric: Metric[Value], *, max_outputs: int = MAX_CLASSES) -> None:
        if not isinstance(metric, Metric) or not metric._state.plain():
            raise TypeError(
                "PerOutput takes a metric or a suite, and windows and groups go around it, "
                f"as in Rolling(PerOutput(MAE()), size=100); it was given {metric!r}"
            )
        if metric._state.held():
            raise ValueError("PerOutput starts empty, but this metric has samples")
        if len(metric._spec()) > MAX_NESTING:
            raise ValueError(f"wrappers nest at most {MAX_NESTING} deep")
        self.metric = inner = metric.empty()
        self.higher_is_better, self._scale_free = metric.higher_is_better, metric._scale_free
        limit = whole(max_outputs, "max_outputs")

        def values(outputs: Outputs) -> dict[Label, Any]:
            return {name: state.apply(inner._formula) for name, state in outputs.states.items()}

        def bounds(formula: Any, z: float, outputs: Outputs) -> dict[Label, Any]:
            return {
                name: state.apply(lambda *parts: inner._bounds(inner._formula, z, *parts))
                for name, state in outputs.states.items()
            }

        reader = OutputReader(inner._reader, ClassReader(limit))
        super().__init__(reader, Outputs(inner._state), values, bounds, max_outputs=limit)

    def _spec(self) -> Spec:
        return super()._spec() + self.metric._spec()

    def __getitem__(self, name: Label) -> Any:
        """A copy of one output's metric, as it is now."""
        with self._guard:
            state = self._read(lambda outputs: outputs.states[name].copy())
            return self.metric._over(state, self._reader.holds_text())

    __iter__: Any = None  # or Python would iterate by `__getitem__`

    def __str__(self) -> str:
        each = [f"{name}: {self[name]}" for name in self._read(lambda outputs: [*outputs.states])]
        return "\n".join([repr(self), *each])
