"""The options that `watch`, `eval` and `monitors.toml` share."""

from .measuring import Options
from .structs import build, flags, option

__all__ = ["Options", "build", "flags", "option"]
