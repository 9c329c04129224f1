cimport cython
from libc.math cimport exp2, floor

from streammetrics.samples.sample cimport Sample
from streammetrics.states.state cimport State
from streammetrics.windows.nest cimport Nest

@cython.final
cdef class Faded(Nest):
    cdef State inner
    cdef readonly double half_life, now
    cdef double origin, last, lightest
    cdef bint timed, eager, clocked

    cdef rebase(self)
    cdef forget_classes(self)
