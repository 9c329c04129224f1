"""What a record is looked up by, which depends on how its id pairs it with others."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

import msgspec

from .frame import BY, ID, Frame, as_objects

DEFAULT_WAIT = "180d"
_YEAR_2000, _YEAR_2200 = 946_684_800, 7_258_118_400


class Keying(msgspec.Struct, frozen=True):
    """How ids become keys of the index. By default an id is its own key."""

    within: float = 0.0
    """Ids match if they differ only in a time, and by at most so many seconds."""
    scope: tuple[str, ...] = ()
    """The grouping fields. A prediction that brings its label is also looked up within its group,
    because thousands of devices may each count their messages from 1."""

    def split(self, records: Frame, scoped: bool = False) -> tuple[list[str], Sequence[float]]:
        """Each id's stem, which must be equal for a match, and its time, which must be near."""
        stems: list[str] = records[ID].tolist()
        times: Sequence[float] = [0.0] * len(stems)
        if self.within and stems:
            stems, times = map(list, zip(*map(stem_and_time, stems), strict=True))
        for field in self.scope if scoped else ():
            stems = list(map("{}\0{}".format, stems, as_objects(records[BY + field]).tolist()))
        return stems, times

    def keys(self, stems: list[str], times: Sequence[float], shift: int = 0) -> list[str]:
        """Times go in buckets of `within` seconds, so a match is at most one `shift` away."""
        if not self.within:
            return stems
        buckets = (math.floor(time / self.within) + shift for time in times)
        return [f"{stem} {bucket}" for stem, bucket in zip(stems, buckets, strict=True)]


@lru_cache(maxsize=1 << 14)
def stem_and_time(id: str) -> tuple[str, float]:
    """An id of several parts is a JSON list. The last part that can be a time is taken for one."""
    parts = [id]
    with suppress(msgspec.DecodeError):
        parts = msgspec.json.decode(id, type=list[str]) if id.startswith("[") else parts
    for i, part in reversed(list(enumerate(parts))):
        with suppress(ValueError):
            for per_second in (1, 1e3, 1e6, 1e9):
                if _YEAR_2000 < (time := float(part) / per_second) < _YEAR_2200:
                    return repr(parts[:i] + parts[i + 1 :]), time
    return repr(parts) + " at no time", 0.0
