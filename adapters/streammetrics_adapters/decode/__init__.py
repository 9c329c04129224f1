"""The one field mapping that every adapter shares: where values are, and how they are written."""

from .binary import BinaryValues
from .classes import ClassValues
from .fields import Fields
from .labels import Label, Labels
from .messages import decode
from .numbers import read_number
from .paths import Path, Record
from .refusals import BadValue, Rejection, Role
from .samples import Samples
from .screening import screen
from .times import read_time
from .values import Values

__all__ = [
    "BadValue",
    "BinaryValues",
    "ClassValues",
    "Fields",
    "Label",
    "Labels",
    "Path",
    "Record",
    "Rejection",
    "Role",
    "Samples",
    "Values",
    "decode",
    "read_number",
    "read_time",
    "screen",
]
