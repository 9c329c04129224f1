cimport cython

from streammetrics.samples.sample cimport Batch, Sample
from streammetrics.states.state cimport State

@cython.final
cdef class Pairs(State):
    cdef readonly dict rows
    cdef bint exact

    cdef int count_pair(self, label, predicted, double w) except -1
