"""Running the command line in this process."""

import io
import json
import shlex
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import pytest

from streammetrics_adapters.cli import main

BINARY = "--task binary --true y --pred p"
REGRESSION = "--task regression --true y --pred p"


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def figures(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def error(self):
        """The one line that a mistake gets."""
        assert (self.status, self.out, self.err.count("\n")) == (2, "", 1), self
        return self.err.removeprefix("error: ").rstrip()


def run(line):
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as stopped:
        main(shlex.split(line))
    out.seek(0)
    return Ran(stopped.value.code, out.read(), err.getvalue())


def write(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


def evaluate(content, flags):
    """`eval` of one file, which is named log."""
    write("log", content)
    return run(f"eval log {flags} --format json")
