cimport cython

from streammetrics.samples.sample cimport Batch, Sample
from streammetrics.states.state cimport State
from streammetrics.windows.pane cimport batch_width, is_long, width_of

@cython.final
cdef class Groups(State):
    cdef readonly dict groups
    cdef State template
    cdef Py_ssize_t limit
    cdef bint nested
    cdef long long credit, too_late
    cdef double reached
    cdef readonly object budget
    cdef list expiries
    cdef set fed
    cdef dict faded

    cdef State of(self, key, double t)
    cdef State open(self, key, double t)
    cdef bint evict(self, double t) except -1
    cdef int spend(self, Py_ssize_t scores) except -1
