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

    cdef int add_score(self, double score, double y, double w) except -1
    cdef inline int add_below(self, int node, double score, double y, double w) except -1
    cdef inline int settle(self) except -1


@cython.final
cdef class ClassHistograms(State):
    cdef readonly dict classes
    cdef double weight, squares, unscored

    cdef Histogram of(self, label)
