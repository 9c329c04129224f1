cimport cython

from streammetrics.samples.sample cimport Batch, Sample
from streammetrics.states.state cimport State

@cython.final
cdef class Groups(State):
    cdef readonly dict groups
    cdef State template
    cdef Py_ssize_t limit
    cdef bint nested

    cdef State of(self, key)
