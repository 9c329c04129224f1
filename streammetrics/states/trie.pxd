cimport cython

from streammetrics.states.histogram cimport Histogram
from streammetrics.states.index cimport key_of
from streammetrics.states.ranges cimport Key, Memory, Ranges, bit_length

cdef struct Node:
    Key key
    double positives, negatives, area
    int child[2]
    int parent, bit

@cython.final
cdef class Trie(Histogram):
    cdef Memory memory
    cdef Node* nodes
    cdef int used, room, free
    cdef bint listed, deferred

    cdef int reserve(self, int room) except -1
    cdef int grow(self, Key key, int bit, int parent) noexcept
    cdef int leaf(self, double score) except -1
    cdef void set_weights(self, int leaf, double positive, double negative) noexcept
    cdef int remove(self, int leaf) noexcept
    cdef inline void sum_children(self, int i) noexcept
    cdef void sum_subtree(self, int i) noexcept
    cdef void publish(self) noexcept
    cdef int list_leaves(self, int i) except -1
