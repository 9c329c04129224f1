cimport cython

from streammetrics.samples.sample cimport Sample
from streammetrics.states.state cimport State

@cython.final
cdef class Calibration(State):
    cdef readonly Py_ssize_t bins
    cdef readonly double squares
    cdef double[::1] sums
