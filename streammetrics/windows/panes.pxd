cimport cython
from libc.math cimport floor

from streammetrics.samples.sample cimport Batch, Sample
from streammetrics.states.state cimport State
from streammetrics.windows.nest cimport Nest

@cython.final
cdef class Panes(Nest):
    cdef readonly object periods
    cdef readonly double end
    cdef double width, origin
    cdef readonly dict panes
    cdef dict packed
    cdef readonly long long newest
    cdef long long span, too_late, recent_number
    cdef bint sliding, clocked, nested
    cdef State total, recent

    cdef long long number(self, double t)
    cdef reach(self, double t)
    cdef State pane(self, long long number)
