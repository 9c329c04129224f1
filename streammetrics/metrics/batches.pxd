cimport cython

from streammetrics.samples.feeding cimport Columns
from streammetrics.samples.reader cimport Reader
from streammetrics.samples.sample cimport Sample
from streammetrics.samples.stamps cimport Stamps
from streammetrics.states.state cimport State

cdef list _one_by_one(Columns columns, Reader reader, Stamps stamps, State state, bint skip)
