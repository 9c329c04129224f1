cimport cython
from libc.math cimport INFINITY, NAN, fabs, ldexp
from libc.string cimport memcpy

from streammetrics.samples.sample cimport Batch, Sample
from streammetrics.states.state cimport State

cdef int bucket_of(double size) noexcept
cdef double value_of(int bucket) noexcept

@cython.final
cdef class ErrorSketch(State):
    cdef readonly double weight, squares, smallest, largest
    cdef double zero
    cdef Py_ssize_t used, mask
    cdef int[::1] buckets
    cdef double[::1] weights
    cdef int cursors
    cdef double[2] levels, above
    cdef int[2] stops, passed

    cdef int cursor(self, double level, double limit) noexcept
    cdef inline Py_ssize_t slot(self, int bucket) noexcept
    cdef inline int put(self, int bucket, double w) except -1
    cdef int bucket_for(self, Sample sample) noexcept
    cdef double weight_in(self, int bucket) noexcept
    cdef void lower(self, int bucket, double w) noexcept
    cdef int resize(self, Py_ssize_t slots) except -1
    cpdef double quantile(self, double level)
