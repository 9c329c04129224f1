cimport cython

from streammetrics.states.ranges cimport Key, Memory, Range, Ranges

cdef struct Rank:
    double positives_after, negatives_after, negatives_so_far, positive_cover, negative_cover
    Py_ssize_t parent

cdef int halves(Key positive, Key negative) noexcept

cdef double sum_below(double[::1] tree, Py_ssize_t place) noexcept
cdef void add_at(double[::1] tree, Py_ssize_t place, double weight) noexcept

@cython.final
cdef class Arrivals:
    cdef Ranges ranges
    cdef double[::1] positives, negatives
    cdef int[::1] latest, earlier
    cdef Py_ssize_t steps

    cdef double add(self, Py_ssize_t j, Py_ssize_t place) except -1


@cython.final
cdef class Ranks(Memory):
    cdef Ranges ranges
    cdef Rank* of
    cdef Arrivals arrivals
    cdef Py_ssize_t seen
    cdef double area, undecided

    cdef int catch_up(self) except -1
    cdef bint worn(self) noexcept
    cdef (double, double) precision_limits(self) noexcept
