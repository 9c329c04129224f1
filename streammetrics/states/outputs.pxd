cimport cython

from streammetrics.samples.sample cimport Batch, Sample
from streammetrics.states.state cimport State

@cython.final
cdef class OutputState(State):
    cdef readonly Py_ssize_t index
    cdef readonly State inner


@cython.final
cdef class Outputs(State):
    cdef readonly State template
    cdef readonly dict states

    cdef State of(self, name)
