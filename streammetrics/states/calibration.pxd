cimport cython

from streammetrics.samples.sample cimport Batch, Sample
from streammetrics.states.state cimport State

@cython.final
cdef class Calibration(State):
    cdef readonly Py_ssize_t bins
    cdef readonly double squares
    cdef double[::1] sums

    cdef inline void count_one(self, double y, double p, double w) noexcept
