cimport cython

from streammetrics.samples.feeding cimport Columns
from streammetrics.samples.numbers cimport Numbers
from streammetrics.samples.reader cimport Reader
from streammetrics.samples.sample cimport Batch, Sample
from streammetrics.samples.stamps cimport Stamps
from streammetrics.states.means cimport Mean
from streammetrics.states.moments cimport Moments
from streammetrics.states.state cimport State

cdef bint _added_in_one_pass(Columns columns, Reader reader, State state) except -1
cdef list _one_by_one(Columns columns, Reader reader, Stamps stamps, State state, bint skip)
