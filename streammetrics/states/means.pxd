cimport cython
from libc.math cimport fabs

from streammetrics.samples.sample cimport Batch, Sample
from streammetrics.states.chunks cimport Chunks
from streammetrics.states.state cimport State
from streammetrics.states.terms cimport Term, sum_terms, term_of, write_terms

@cython.final
cdef class Mean(State):
    cdef readonly Term term
    cdef readonly double weight, squares, total, undefined
    cdef double pivot, square1, square2, cubes, cube1, cube2, cube3

    cdef double add_measured(self, Batch batch) except? -1
    cdef double summarise(self, Chunks chunk) except? -1
    cdef double fill(self, Term term, const double* y, Chunks chunk) noexcept
    cdef void fill_weighted(self, const double* terms, Chunks chunk) noexcept
    cdef bint proves_above(self, double low) noexcept
    cdef inline (double, double, double, double, double) about(self, double pivot) noexcept
    cdef void move(self, double pivot) noexcept
    cdef void scale_powers(self, double square, double cube) noexcept


@cython.final
cdef class Peak(State):
    cdef readonly double error
