cimport cython
from libc.math cimport sqrt

from streammetrics.samples.sample cimport Batch, ClassBatch, Sample
from streammetrics.states.state cimport State

cdef class Tallied(State):
    cpdef list tallies(self)


@cython.final
cdef class Tally(Tallied):
    cdef readonly double tp, fp, fn, tn
    cdef readonly double tp_squares, fp_squares, fn_squares, tn_squares

    cpdef Tally flipped(self)
    cdef inline void count_one(self, double y, double guess, double w) noexcept
    cdef inline void add_counts(self, double tp, double fp, double fn, double tn) noexcept
    cdef inline void add_squares(self, double tp, double fp, double fn, double tn) noexcept


@cython.final
cdef class ClassTallies(Tallied):
    cdef readonly dict classes

    cdef Tally of(self, label)
    cdef inline void count_pair(self, Tally true, Tally predicted, double w) noexcept

cdef double shake(double count, double squares, long bits, double step) noexcept
cdef Tally blank()
