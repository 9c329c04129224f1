cimport cython

from streammetrics.samples.sample cimport Sample
from streammetrics.states.state cimport State

cdef class Nest(State):
    cdef readonly State template

    cpdef State current(self)
