"""Topic filters: checking them, comparing them, and subscribing so that no message comes twice."""

import re
from collections.abc import Iterable
from itertools import combinations, zip_longest

from ..errors import InputError, brief

_SHARED = re.compile(r"\$share/[^/+#]+/|\$queue/")


def check_filter(text: str) -> None:
    levels = _levels(text)
    if text.startswith("$share/") and not sharing(text):
        raise InputError(f"{brief(text)} is not a topic: write $share/GROUP/TOPIC")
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


def sharing(text: str) -> str:
    """The prefix that makes a subscription shared, such as `$share/group/`, or else nothing."""
    return found[0] if (found := _SHARED.match(text)) else ""


def disjoint(filters: Iterable[str]) -> list[str]:
    """Filters that match all that these do, and of which no two match one topic.

    Brokers send a message once for each subscription that it matches. Filters that cross, such as
    `a/+` and `+/b`, are replaced by a wider one, so the caller must drop what it did not ask for.
    """
    kept = list(dict.fromkeys(filters))
    for first, second in combinations(kept, 2):
        if both := _union(first, second):
            if (prefix := sharing(first)) != sharing(second):
                raise InputError(
                    f"{brief(first)} and {brief(second)} overlap but are not shared alike, so "
                    "messages would come twice; give both the same prefix, or narrow one"
                )
            both = prefix + both.removeprefix(prefix)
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
    """Without the prefix. Some brokers take `$queue/` off a topic, and others leave it on."""
    return text.removeprefix(sharing(text)).split("/")
