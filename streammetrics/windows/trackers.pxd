cimport cython

from streammetrics.samples.sample cimport Sample
from streammetrics.states.histogram cimport Histogram
from streammetrics.states.sketch cimport ErrorSketch
from streammetrics.states.state cimport Bundle, State
from streammetrics.states.trie cimport Trie

cdef class Tracker:
    cdef State view
    cdef list samples
    cdef long long size, start, boundary, stop

    cdef inline Sample at(self, long long position)
    cdef int follow(self, long long start, long long stop) except -1
    cdef flip(self)
    cdef int push(self, Sample sample) except -1
    cdef present(self, long long start)


@cython.final
cdef class Replay(Tracker):
    pass


@cython.final
cdef class Checkpoints(Tracker):
    cdef State back
    cdef list suffixes, positions
    cdef Py_ssize_t kept


@cython.final
cdef class Leaves(Tracker):
    cdef Trie trie
    cdef double[::1] sums, weights, before, squares
    cdef long long[::1] cells
    cdef double[2] front_squares, back_squares

    cdef make_room(self, Py_ssize_t room)
    cdef void leave(self, Py_ssize_t i) noexcept
    cdef void publish(self, long long cell) noexcept


@cython.final
cdef class Buckets(Tracker):
    cdef ErrorSketch sketch, back
    cdef int[::1] buckets
    cdef double[::1] rest
    cdef double peak


@cython.final
cdef class Together(Tracker):
    cdef list trackers
