cimport cython

from streammetrics.states.chunks cimport Chunks

@cython.final
@cython.no_gc
cdef class Powers:
    cdef double y0, e0
    cdef readonly double[15] sums

    cdef void clear(self) noexcept
    cdef void add(self, double y, double e, double w) noexcept
    cdef void fill(self, Chunks chunk, double y0, double e0) noexcept
    cdef void move(self, double y0, double e0) noexcept
    cdef void merge(self, Powers other) noexcept
    cdef void scale(self, double factor) noexcept

cdef void shift(double* sums, double dy, double de) noexcept
