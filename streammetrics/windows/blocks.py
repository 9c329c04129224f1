"""Finding the consecutive blocks of a window's samples, through any nest of wrappers."""

from collections.abc import Callable, Sequence
from typing import Any

from streammetrics.states.state import State
from streammetrics.windows.groups import Groups
from streammetrics.windows.nest import Nest
from streammetrics.windows.panes import Panes
from streammetrics.windows.ring import Ring


def map_blocks(
    function: Callable[[State, Sequence[State]], Any], state: State, blocks: Sequence[Any] = ()
) -> Any:
    """Call `function` with the plain state that formulas see, and its blocks, oldest first.

    For groups, the result is a dict with one such call for each. The innermost window decides
    the blocks, and only `Rolling` and `Sliding` have any.
    """
    while isinstance(state, Nest):
        blocks = state.blocks() if isinstance(state, Ring | Panes) else ()
        state = state.current()
    if not isinstance(state, Groups):
        return function(state, blocks)
    return {
        key: map_blocks(function, group, [b.groups[key] for b in blocks if key in b.groups])
        for key, group in state.groups.items()
    }
