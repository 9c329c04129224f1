"""What the reader has chosen to see, which the page keeps in the query of its address."""

from collections.abc import Mapping, Sequence

from ..breakdown import Span
from .content import Dropdown

_LAST_TIME = 2e11


class Choices:
    """Reads a query, and collects a control for each choice that has several options."""

    def __init__(self, query: Mapping[str, str]) -> None:
        self.query = query
        self.is_urgent = "background" not in query
        """Whether a reader is waiting, who should get what is quick now and the rest later."""
        self.controls: list[Dropdown] = []

    def choose(
        self,
        title: str,
        options: Mapping[str, str],
        default: str | None = None,
        resets: Sequence[str] = (),
    ) -> str:
        """The query's option, if it is one of `options`, or else the default or the first."""
        name = title.lower()
        value = self.query.get(name)
        if value is None or value not in options:
            value = next(iter(options)) if default is None else default
        if len(options) > 1:
            self.controls.append(Dropdown(title, name, list(options.items()), value, resets))
        return value

    def zoom(self) -> Span | None:
        """The times `since` and `until`, if the query has two that make sense."""
        try:
            since, until = float(self.query["since"]), float(self.query["until"])
        except (KeyError, ValueError):
            return None
        return (since, until) if -_LAST_TIME < since < until < _LAST_TIME else None
