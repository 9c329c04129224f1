"""How a batch reaches a state."""

from __future__ import annotations

import cython

from streammetrics.errors import InvalidSample
from streammetrics.samples.feeding import Columns
from streammetrics.samples.reader import Reader
from streammetrics.samples.sample import Sample
from streammetrics.samples.stamps import Stamps
from streammetrics.states.state import State


def feed(
    columns: Columns, reader: Reader, stamps: Stamps | None, state: State, skip: bool
) -> list[InvalidSample]:
    """Add all samples or none; with `skip`, add the good ones and return the refusals."""
    columns.align(reader)
    try:
        batch = columns.checked(reader, stamps)
        if batch is not None:
            state.add_many(batch)
            return []
        columns.unpack()
        reader.begin(not skip)
        if not skip:
            _one_by_one(columns, reader, stamps, None, False)
        return _one_by_one(columns, reader, stamps, state, skip)
    finally:
        reader.begin(False)


def _one_by_one(
    columns: Columns, reader: Reader, stamps: Stamps | None, state: State | None, skip: cython.bint
) -> list[InvalidSample]:
    """Without a `state`, only check."""
    sample: Sample = Sample()
    refused = []
    for i in range(columns.size):
        try:
            counts = columns.read(i, reader, stamps, sample)
        except InvalidSample as error:
            if not skip:
                raise error.at(i) from None
            refused.append(error.at(i))
        else:
            if counts and state is not None:
                state.add(sample)
    return refused
