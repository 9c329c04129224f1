"""Mistakes in what a user gave, and the wording that helps to mend them."""

import difflib
import re
import reprlib
from collections.abc import Iterable
from pathlib import Path

_OPTION = re.compile(
    r"(?<!\S)(positive|classes|quantiles|f[pn]_cost|threshold|predictions|decimal|time_format"
    r"|max_classes|max_groups)="
    r"""(?:["']([\w.,-]+)["']|(\d+))?"""
)
_BRIEF = reprlib.Repr()
_BRIEF.maxstring = _BRIEF.maxother = 60
_BRIEF.maxlevel = 2


class InputError(ValueError):
    """A wrong option, file or address. The command line prints it as one line."""


def brief(value: object) -> str:
    """A user's value, short and with its control characters escaped."""
    return _BRIEF.repr(value)


def nearest(name: str, choices: Iterable[str]) -> str:
    """What to say after an unknown name: the likeliest right one, or else the choices."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if close := difflib.get_close_matches(name.casefold(), by_folded, n=1):
        return f"did you mean {brief(by_folded[close[0]])}?"
    shown = [brief(choice) for choice in list(by_folded.values())[:20]]
    return f"choose from {', '.join(shown)}{', …' if len(by_folded) > len(shown) else ''}"


def as_flags(message: str) -> str:
    """Name flags where a message names Python options: `positive=` becomes `--positive`."""
    return _OPTION.sub(
        lambda m: f"--{m[1].replace('_', '-')} {m[2] or m[3] or ''}".rstrip(), message
    )


def refuse_repeats(paths: Iterable[Path]) -> None:
    seen = set()
    for path in paths:
        if path.resolve() in seen:
            raise InputError(f"{path} is given twice, and would count twice")
        seen.add(path.resolve())
