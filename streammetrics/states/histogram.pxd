cimport cython

from streammetrics.samples.sample cimport Batch, Sample
from streammetrics.states.bins cimport Bins
from streammetrics.states.folding cimport fold
from streammetrics.states.index cimport Index, add_batch, key_of
from streammetrics.states.packing cimport pack, unpack, unpack_version_1
from streammetrics.states.ranges cimport Key, Ranges
from streammetrics.states.ranks cimport Ranks
from streammetrics.states.state cimport State

cdef class Histogram(State):
    cdef readonly double positives, negatives, positive_squares, negative_squares
    cdef Ranges ranges
    cdef Ranks known_ranks
    cdef Bins known_bins
    cdef object cache
    cdef Py_ssize_t capacity
    cdef double light

    @cython.final
    cdef int add_score(self, double score, double y, double w) except -1
    @cython.final
    cdef int append(self, Index index, Batch batch, Py_ssize_t start, Py_ssize_t stop) except -1
    @cython.final
    cdef int settle(self, bint absorb) except -1
    cdef Ranges contents(self)
    @cython.final
    cdef Ranges ordered(self)
    @cython.final
    cdef Ranks ranks(self)
    cdef double area(self) except -1
    @cython.final
    cdef Bins spread(self)
    cpdef release(self)
