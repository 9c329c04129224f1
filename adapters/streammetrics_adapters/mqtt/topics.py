"""Topic filters: checking them, comparing them, and subscribing so that no message comes twice."""

from collections.abc import Iterable
from itertools import combinations, zip_longest

from ..errors import InputError, brief


def check_filter(text: str) -> None:
    levels = _levels(text)
    if not any(levels) or not text.isprintable() or len(text.encode()) > 65535:
        raise InputError(f"{brief(text)} is not a topic")
    if "#" in levels[:-1] or any(len(level) > 1 and {"+", "#"} & set(level) for level in levels):
        raise InputError(
            f"{brief(text)} is not a topic filter: + and # stand for whole levels, and # comes last"
        )


def covers(wide: str, narrow: str) -> bool:
    """Whether the filter `wide` matches all that `narrow`, a topic or a filter, does."""
    outer, inner = _levels(wide), _levels(narrow)
    if _hidden(outer[0], inner[0]):
        return False
    for a, b in zip_longest(outer, inner):
        if a == "#":
            return True
        if b in (None, "#") or a not in ("+", b):
            return False
    return True


def disjoint(filters: Iterable[str]) -> list[str]:
    """Filters that match all that these do, and of which no two match one topic.

    Brokers send a message once for each subscription that it matches. Filters that cross, such as
    `a/+` and `+/b`, are replaced by a wider one, so the caller must drop what it did not ask for.
    """
    kept = list(dict.fromkeys(filters))
    for first, second in combinations(kept, 2):
        if both := _union(first, second):
            return disjoint([both, *(text for text in kept if text not in (first, second))])
    return kept


def _union(first: str, second: str) -> str | None:
    """The narrowest filter that covers both, if some topic matches both."""
    if covers(first, second):
        return first
    if covers(second, first):
        return second
    levels: list[str] = []
    for a, b in zip_longest(_levels(first), _levels(second)):
        if not levels and (_hidden(a, b) or _hidden(b, a)):
            return None
        if "#" in (a, b):
            return "/".join([*levels, "#"])
        if None in (a, b) or (a != b and "+" not in (a, b)):
            return None
        levels.append(a if a == b else "+")
    return "/".join(levels)


def _hidden(wildcard: str, level: str) -> bool:
    """A leading wildcard does not match the broker's own topics, such as `$SYS`."""
    return wildcard in ("+", "#") and level.startswith("$")


def _levels(text: str) -> list[str]:
    levels = text.split("/")
    return levels[2:] if levels[0] == "$share" and len(levels) > 2 else levels
