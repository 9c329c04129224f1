cimport cython

from streammetrics.samples.sample cimport Batch, Sample
from streammetrics.states.state cimport State
from streammetrics.states.trie cimport Trie

@cython.final
cdef class Histogram(State):
    cdef readonly Trie trie
    cdef readonly double positive_squares, negative_squares
    cdef int capacity
    cdef object cached

    cdef void add_score(self, double score, double y, double w) except *
    cdef inline void settle(self) except *


@cython.final
cdef class ClassHistograms(State):
    cdef readonly dict classes
    cdef double weight, squares, unscored

    cdef Histogram of(self, label)
