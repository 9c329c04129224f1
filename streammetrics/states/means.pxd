cimport cython
from libc.math cimport NAN, fabs, log, log1p

from streammetrics.samples.sample cimport Batch, Sample
from streammetrics.states.state cimport State

cpdef enum Term:
    ABSOLUTE, SQUARED, SIGNED, SIZE, SQUARED_LOG, RELATIVE, SYMMETRIC, SURPRISE

cdef double term_of(Term term, double y, double p) noexcept

@cython.final
cdef class Mean(State):
    cdef readonly Term term
    cdef readonly double weight, squares, total, m2, m3, undefined

    cdef inline void join(self, double weight, double total, double m2, double m3) noexcept
    cdef void add_chunk(self, Batch batch, Py_ssize_t start, Py_ssize_t stop) noexcept


@cython.final
cdef class Peak(State):
    cdef readonly double error
