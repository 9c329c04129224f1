"""What a monitor shows its rules at each check."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import streammetrics as sm

Coverage = tuple[float, float] | None
"""How many of the window's predictions have a label, and how many there are."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Subject:
    """Windows are advanced to their end already, and may be other objects at the next check."""

    total: sm.Metric
    window: Any
    """It is weighted where coverage is corrected."""
    groups: Mapping[str, Any] = field(default_factory=dict)
    as_of: float | None = None
    """Where the windows end. None until any labels are mature."""
    undefined: Collection[str] = ()
    """Keys whose values must not be judged."""
    ready: bool = True
    """False while the windows are being rebuilt."""
    coverage: Coverage = None
    group_coverage: Callable[[str], Coverage] = lambda group: None
    contests: Mapping[str, Any] = field(default_factory=dict)
    """A window of `sm.Paired` for each challenger."""
    mistakes: Callable[[str | None], Sequence[str]] = lambda group: ()
    """A few ids of recent mistakes, of one group or of any."""
