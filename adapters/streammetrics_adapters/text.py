"""How names, shares and times are written for people."""

import math
import os
import re
from collections.abc import Hashable, Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo

from streammetrics.metrics.tables import amount, figure

DASH = figure(math.nan)

_CAPITALS = {"auc", "f1", "fpr", "ks", "mae", "mape", "mcc", "mse", "msle", "rmse", "rmsle"}
_CAPITALS |= {"npv", "roc", "smape", "wape"}
_SPELLINGS = {word: word.upper() for word in _CAPITALS} | {"r2": "R²"}
_UNITS = (("y", 365 * 86400.0), ("d", 86400.0), ("h", 3600.0), ("min", 60.0), ("s", 1.0))
_EPOCH = datetime.fromtimestamp(0, UTC)
_AMBIGUOUS = re.compile("[/'\"]")
# Control codes, line separators, overrides of the writing direction, and lone surrogates.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# A spreadsheet set to another separator starts a new cell there, whatever the quotes say.
_CELL_START, _FORMULA = r"(?:^|(?<=[;\t\r\n]))", r"""(?=[\s"]*[=+\-@＝＋－＠])"""  # noqa: RUF001
_UNESCAPED, _ESCAPED = (re.compile(_CELL_START + mark + _FORMULA) for mark in ("", "'"))


def printable(text: str) -> str:
    r"""`text` with a visible escape for each character that could drive a terminal.

    Joiners, spaces of any width and emoji that are newer than this Python stay as they are.

    >>> print(printable("a\x1b[2Jb"))
    a\x1b[2Jb
    """
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def group_name(parts: object) -> str:
    """The name of a group, from its value or from the tuple of its fields' values.

    Parts are joined by " / ". Those that hold a slash or a quote are quoted, so that different
    groups never share a name. A single value is its own name.

    >>> print(group_name(("x / y", "z")), group_name(("x", "y / z")), group_name(["a/b"]), sep="; ")
    'x / y' / z; x / 'y / z'; a/b
    """
    if not isinstance(parts, tuple | list):
        return str(parts)
    if len(parts) == 1:
        return str(parts[0])
    return " / ".join(repr(p) if _AMBIGUOUS.search(p) else p for p in map(str, parts))


def name(key: Hashable, longest: int = 200) -> str:
    """A label, or the key of a group, made safe to show and cut to `longest` characters."""
    text = group_name(key)
    return printable(text if len(text) <= longest else f"{text[: longest - 1]}…")


def short_names(keys: Sequence[Hashable], longest: int) -> list[str]:
    """Names of about `longest` characters that stay different from each other.

    Long names lose the beginning that they share, and then their middle.

    >>> short_names(["cat", "vehicle/road/lorry", "vehicle/road/motorcycle"], 10)
    ['cat', '…lorry', '…moto…ycle']
    """
    names = [name(key) for key in keys]
    long = [each for each in names if len(each) > longest]
    prefix = os.path.commonprefix(long) if len(long) > 1 else ""  # noqa: RUF071
    shared = len(re.sub(r"[^\W_]*$", "", prefix))  # in whole words

    def shorten(whole: str) -> str:
        rest = f"…{whole[shared:]}" if shared and len(whole) > longest else whole
        half = longest // 2
        return rest if len(rest) <= longest else f"{rest[:half]}…{rest[half + 1 - longest :]}"

    short = list(map(shorten, names))
    return [f"{each} ({i})" if short.count(each) > 1 else each for i, each in enumerate(short, 1)]


def heading(key: str) -> str:
    """A metric's key as a title.

    >>> heading("macro_roc_auc")
    'Macro ROC AUC'
    """
    text = " ".join(_SPELLINGS.get(word, word) for word in key.split("_"))
    return text[:1].upper() + text[1:]


def counted(value: float, noun: str) -> str:
    return f"{amount(value)} {noun}{'' if value == 1 else 's'}"


def percent(share: float) -> str:
    return DASH if math.isnan(share) else f"{share:.1%}"


def duration(seconds: float) -> str:
    """A length of time, in the unit that suits.

    >>> duration(0.25), duration(5400)
    ('250 ms', '1.5 h')
    """
    if math.isnan(seconds):
        return DASH
    unit, size = next((pair for pair in _UNITS if abs(seconds) >= pair[1]), ("ms", 1e-3))
    return f"{round(seconds / size, 1):g} {unit}"


def size(count: float) -> str:
    """A number of bytes.

    >>> size(512), size(2_500_000)
    ('512 B', '2.5 MB')
    """
    power = min(int(math.log10(max(count, 1))) // 3, 4)
    return f"{round(count / 1000**power, 1):g} {('B', 'kB', 'MB', 'GB', 'TB')[power]}"


def is_date(seconds: float) -> bool:
    """Whether a time is a date. A training loop may pass its step number as the time."""
    return 1e8 <= seconds < 2e11


def zone(name: str | None) -> tzinfo:
    """The time zone of that name, or else UTC, which needs no database of zones."""
    return UTC if name in (None, "UTC") else ZoneInfo(str(name))


def moment(seconds: float, zone: tzinfo | None = UTC) -> str:
    """A date and time, without the parts that are zero. With no `zone`, in this machine's.

    >>> moment(1_700_000_000), moment(1_699_920_000), moment(300)
    ('2023-11-14 22:13:20', '2023-11-14', '1970-01-01 00:05')
    """
    try:
        time = (_EPOCH + timedelta(seconds=seconds)).astimezone(zone).replace(tzinfo=None)
    except (OverflowError, ValueError):  # outside the years 1 to 9999
        return f"{seconds:.12g}"
    text = time.isoformat(" ", "milliseconds")
    return text.removesuffix(".000").removesuffix(":00").removesuffix(" 00:00")


def escape_formula(text: str) -> str:
    """With an apostrophe before whatever a spreadsheet could take for a formula."""
    return _UNESCAPED.sub("'", text.replace("\r", "\n"))


def unescape_formula(cell: str) -> str:
    """A cell as it was before `escape_formula`."""
    return _ESCAPED.sub("", cell) if "'" in cell else cell
