cimport cython

from streammetrics.samples.sample cimport Batch, Sample
from streammetrics.states.chunks cimport Chunks
from streammetrics.states.powers cimport Powers
from streammetrics.states.state cimport State

@cython.final
@cython.no_gc
cdef class Spread:
    cdef readonly double high, low, m2

    cdef inline double join(self, (double, double, double) other, double ours, double theirs) noexcept
    cdef inline (double, double, double) parts(self) noexcept


@cython.final
cdef class Moments(State):
    cdef readonly Spread y, p, error
    cdef readonly double weight, cross
    cdef readonly Powers powers

    cdef void add_chunk(self, Chunks chunk, Powers powers) noexcept
    cdef double norm(self) noexcept
    cdef inline void join(
        self, double weight, double cross,
        (double, double, double) y, (double, double, double) p, (double, double, double) error
    ) noexcept
