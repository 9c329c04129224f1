"""Which alerts nobody is to be told of, for now."""

from collections.abc import Iterable, Sequence

from ..errors import InputError, brief, nearest
from ..options import Options
from ..signals.baseline import Group
from ..signals.storage import Versioned
from .conditions import Condition, parse_condition
from .view import Mute


class KnownRules(Versioned):
    """The ways to name the rules. They are stored, so a mute can be checked with no monitor."""

    names: list[str]


def spelling(rule: str, known: Sequence[str], options: Options) -> str:
    """A rule's name as it is stored. It may be given whole, without its endings, or by its key."""
    try:
        spelled = parse_condition(rule, options).name
    except ValueError:
        spelled = rule.strip() if "(" in rule else rule.strip().lower()
    if spelled not in known:
        hint = nearest(rule, known) if known else "it has no rules"
        raise InputError(f"the monitor has no rule {brief(rule)}; {hint}")
    return spelled


class Mutes:
    """The mutes. One that is over is kept until the next is set, in case the clock was wrong."""

    def __init__(self, options: Options, conditions: Sequence[Condition], kept: Iterable[Mute]):
        self._options = options
        self.known = KnownRules([text for condition in conditions for text in _names(condition)])
        self.all = list(kept)

    def set(self, rule: str | None, group: Group, until: float, now: float) -> None:
        """Replace the mute of that rule and group. One that is over lifts those that it covers."""
        rule = None if rule is None else spelling(rule, self.known.names, self._options)

        def replaced(mute: Mute) -> bool:
            if until > now:
                return (mute.rule, mute.group) == (rule, group)
            return rule in (None, mute.rule) and group in (None, mute.group)

        kept = [mute for mute in self.active(now) if not replaced(mute)]
        self.all = [*kept, Mute(rule, group, until)] if until > now else kept

    def active(self, now: float) -> list[Mute]:
        return [mute for mute in self.all if mute.until > now]

    def until(self, condition: Condition, group: Group, now: float) -> float | None:
        """When the alert stops being muted, if it is."""
        if not self.all:
            return None
        ends = (
            mute.until
            for mute in self.active(now)
            if mute.group in (None, group) and mute.rule in (None, *_names(condition))
        )
        return max(ends, default=None)


def _names(condition: Condition) -> tuple[str, ...]:
    return condition.name, condition.body, condition.key
