cimport cython
from libc.string cimport memcpy

cdef struct Node:
    unsigned long long key
    double positive, negative, positives, negatives, area
    int child[2]
    int bit
    bint stale

cpdef unsigned long long key_of(double score) noexcept
cpdef double score_of(unsigned long long key) noexcept

@cython.final
cdef class Trie:
    cdef bytearray memory
    cdef Node* nodes
    cdef readonly int used
    cdef int room
    cdef double per_positive, per_negative, light

    cdef inline Node* at(self, int i) noexcept
    cdef reserve(self, int room)
    cdef int grow(self, unsigned long long key, int bit) noexcept
    cdef int place(self, int i, unsigned long long key, int bit, double share) except -1
    cdef int put(self, int i, unsigned long long key, int bit, double positive, double negative) except -1
    cdef int put_score(self, int i, double score, double y, double w) except -1
    cdef void refresh(self, int i) noexcept
    cdef Node* root(self) noexcept
    cdef inline double share(self, double positive, double negative) noexcept
    cdef void approach(self, double* scores, int* found, int count) noexcept
    cdef inline double bulk(self, Node* node) noexcept
    cdef void weigh_classes(self) noexcept
    cdef int graft(self, Trie source, int i, double light) noexcept
    cdef Py_ssize_t spread(
        self, int i, double positive, double negative, (double, double) weights,
        double* cells, Py_ssize_t filled
    ) noexcept
