"""How a batch reaches a state."""

from __future__ import annotations

from math import inf

import cython

from streammetrics.errors import InvalidSample
from streammetrics.samples.columns import is_numeric
from streammetrics.samples.feeding import Columns
from streammetrics.samples.numbers import Numbers
from streammetrics.samples.reader import Reader
from streammetrics.samples.sample import Batch, Sample
from streammetrics.samples.stamps import Stamps
from streammetrics.states.means import Mean
from streammetrics.states.moments import Moments
from streammetrics.states.state import State

# Columns of another type become float64 so many samples at a time, which then stay in the cache.
CONVERTED = 32768


def feed(
    columns: Columns, reader: Reader, stamps: Stamps | None, state: State, skip: bool
) -> list[InvalidSample]:
    """Add all samples or none; with `skip`, add the good ones and return the refusals."""
    columns.align(reader)
    try:
        if stamps is None and _added_in_one_pass(columns, reader, state):
            return []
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


def _added_in_one_pass(columns: Columns, reader: Reader, state: State) -> cython.bint:
    """Sum unchecked numbers into a new state, and merge that if its sums show all to be in range.

    Checking first would read the memory twice. After a false result nothing has changed, and the
    usual checks find the bad sample, if there is one.
    """
    y, p = columns.y_true, columns.y_pred
    if type(reader) is not Numbers or type(state) not in (Mean, Moments) or columns.size < 100:
        return False
    if not (type(columns.w) is float and columns.w == 1 and is_numeric(y) and is_numeric(p)):
        return False
    if reader.ignore is not None or y.itemsize > 8 or p.itemsize > 8:
        return False
    numbers: Numbers = cython.cast(Numbers, reader)
    part: State = state.empty()
    norm = 0.0  # a bound on the square of every value, or NaN if any value is
    step: cython.Py_ssize_t = columns.size if y.dtype == p.dtype == "d" else CONVERTED
    for start in range(0, columns.size, step):
        stop = min(start + step, columns.size)
        batch: Batch = Batch(stop - start, y[start:stop], p[start:stop], 1.0)
        if type(part) is Mean:
            norm += cython.cast(Mean, part).add_measured(batch)
        else:
            part.add_many(batch)
            norm += cython.cast(Moments, part).norm()
    if not 2 * norm**0.5 <= numbers.high:
        return False
    if numbers.low > -inf and not (
        type(part) is Mean and cython.cast(Mean, part).proves_above(numbers.low)
    ):
        return False
    state.merge(part)
    return True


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
