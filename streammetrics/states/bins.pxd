cimport cython
from libc.math cimport fabs

from streammetrics.states.index cimport score_of
from streammetrics.states.ranges cimport Key, Ranges

@cython.final
cdef class Bins:
    cdef Ranges source, ranges
    cdef Py_ssize_t seen
    cdef bint measured
    cdef double precisions, gap

    cdef Py_ssize_t spread(self, Py_ssize_t i, double positive, double negative) except -1
    cdef int fill(self, Key low, Key high, double positive, double negative) except -1
    cdef int catch_up(self) except -1
    cdef int insert(self, Key key, double positive, double negative) except -1
    cdef void measure(self, double positives, double negatives, double unit) noexcept
    cdef rows(self)
