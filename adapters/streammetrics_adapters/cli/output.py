"""What `eval` and `merge` do with their metrics: show them, save them and judge them."""

import os
import stat
import sys
from collections.abc import Collection, Hashable, Mapping, Sequence
from contextlib import ExitStack, redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import streammetrics as sm

from ..breakdown import Breakdown
from ..errors import InputError, as_flags, brief, nearest
from ..evaluation import states
from ..evaluation.gate import GateRule, failures, parse_rule
from ..evaluation.results import Results
from ..options import option
from ..report import results
from . import say

FORMATS = ("table", "json", "csv", "html")

Format = Annotated[
    str | None,
    option("table, json, csv or html. Default: as --output ends.", "FORMAT", "Output"),
]
Target = Annotated[
    Path | None, option("Write the report to this file.", "FILE", "Output", "--output", "-o")
]
FailIf = Annotated[
    list[str] | None,
    option(
        "Exit with status 1 if it holds, as in 'f1 < 0.8' or 'verdict = worse'.", "RULE", "Output"
    ),
]
Save = Annotated[Path | None, option("Save the state, for merge.", "FILE", "Output")]


@dataclass
class Output:
    """The flags of both commands. They are checked before the work, which may be long."""

    format: str | None
    target: Path | None
    fail_if: Sequence[str]
    save: Path | None

    def __post_init__(self) -> None:
        suffix = self.target.suffix[1:].lower() if self.target else ""
        self.format = (self.format or (suffix if suffix in FORMATS else "table")).lower()
        if self.format not in FORMATS:
            raise InputError(
                f"--format cannot be {brief(self.format)}; {nearest(self.format, FORMATS)}"
            )
        if self.format == "html" and self.target is None and sys.stdout.isatty():
            raise InputError("name the report's file, as in --output report.html")

    def protect(self, inputs: Sequence[Path]) -> None:
        """Refuse to write over an input, or where nothing can be written."""
        taken = set(map(_identity, inputs))
        for path in filter(None, (self.target, self.save)):
            if _identity(path) in taken:
                raise InputError(f"{path} would be overwritten; choose another name to write to")
            if path.is_dir() or not path.parent.is_dir():
                problem = "it is a folder" if path.is_dir() else "its folder does not exist"
                raise InputError(f"cannot write {path}: {problem}")
            taken.add(_identity(path))

    def rules(self, keys: Collection[str]) -> list[GateRule]:
        return [parse_rule(text, keys) for text in self.fail_if]

    def deliver(
        self, models: Mapping[str, sm.Metric], rules: Sequence[GateRule], title: str
    ) -> None:
        found = models if isinstance(models, Results) else Results(models)
        if self.save:
            self.save.write_bytes(states.encode(found))
        notes, parts = list(map(as_flags, found.notes)), found.breakdowns()
        excerpt, contests = found.excerpt, found.contests()
        failed = list(failures(rules, parts, contests))
        shown: dict[str, Any] = {"notes": notes, "contests": contests}
        shown["samples"] = excerpt.frame() if excerpt else None
        if self.format == "table":
            self._print_table(parts, **shown)
        elif self.format == "html":
            from ..report import html_report

            points = excerpt.points() if excerpt else None
            self._write(
                html_report(parts, title=title, method=found.method, points=points, **shown)
            )
        elif self.format == "json":
            plain = found.uncorrected.breakdowns() if found.uncorrected else None
            self._write(
                results.as_json(parts, plain, excerpt.segments() if excerpt else None, contests)
            )
        else:
            self._write(results.as_csv(parts, contests))
        if self.target or self.format != "table":
            for note in notes:
                say(note)
        for failure in failed:
            say(f"failed: {failure}")
        if failed:
            sys.exit(1)

    def _write(self, document: str) -> None:
        """In UTF-8, whatever the locale: a program will read it."""
        if self.target:
            self.target.write_bytes(document.encode())
        else:
            sys.stdout.buffer.write(document.encode())
            sys.stdout.flush()

    def _print_table(self, parts: Mapping[str, Breakdown], **shown: Any) -> None:
        from ..terminal import print_report

        with ExitStack() as stack:
            if self.target:
                file = stack.enter_context(self.target.open("w", encoding="utf-8"))
                stack.enter_context(redirect_stdout(file))
            print_report(parts, **shown)


def _identity(path: Path) -> Hashable:
    """What two names of one file have in common, even through a hard link or standard input."""
    with suppress(OSError, ValueError):
        status = os.fstat(sys.stdin.fileno()) if str(path) == "-" else path.stat()
        return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else object()
    return path.resolve()
