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
    cdef readonly double weight, squares, total, undefined
    cdef double pivot, square1, square2, cubes, cube1, cube2, cube3

    cdef logarithms(self, Batch batch, Py_ssize_t start, Py_ssize_t stop)
    cdef inline void fill(
        self, Term term, const double[:] logs, Batch batch, Py_ssize_t start, Py_ssize_t stop
    ) noexcept
    cdef inline (double, double, double, double, double) about(self, double pivot) noexcept
    cdef void move(self, double pivot) noexcept
    cdef void scale_powers(self, double square, double cube) noexcept


@cython.final
cdef class Peak(State):
    cdef readonly double error
