cimport cython
from libc.math cimport floor

from streammetrics.samples.sample cimport Batch, Sample
from streammetrics.states.state cimport State
from streammetrics.windows.nest cimport Nest
from streammetrics.windows.pane cimport Pane, batch_width, is_long, width_of

@cython.final
cdef class Panes(Nest):
    cdef readonly object periods
    cdef readonly double end, width
    cdef readonly dict panes
    cdef readonly long long newest, span
    cdef readonly bint sliding
    cdef double origin, faint
    cdef long long too_late, recent_number, credit
    cdef bint clocked, nested
    cdef int few
    cdef object budget, cache
    cdef State total
    cdef Pane recent

    cdef long long number(self, double t)
    cdef int reach(self, double t) except -1
    cdef int open_pane(self, long long newest) except -1
    cdef Pane pane(self, long long number)
    cdef int spend(self, Py_ssize_t scores) except -1
